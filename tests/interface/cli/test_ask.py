import csv
import json

import pandas as pd
import pytest
from transformers import AutoModel

from contrasort import HierarchicalClassifier, InputError
from contrasort.cli import main
from support.sheets import change, sheet
from support.tiny import TOPICS
from support.tiny_taxonomy import LABELS, labelled_texts

TEXTS, TRUTH = labelled_texts(30)


def write(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def answer(path, column="label"):
    rows = [row | {column: true} if row["ask"] else row for row, true in zip(read(path), TRUTH, strict=True)]
    write(path, list(rows[0]), [row.values() for row in rows])


def share_right(labels, truth=TRUTH):
    return sum(label == true for label, true in zip(labels, truth, strict=True)) / len(truth)


@pytest.fixture
def run(text_encoder):
    return lambda *words: main([*map(str, words), "--encoder", text_encoder])


@pytest.fixture
def source(tmp_path):
    return write(tmp_path / "rows.csv", ["id", "body"], [[f"{n:03}", text] for n, text in enumerate(TEXTS)])


def test_two_rounds_of_answers_sort_the_whole_sheet_and_new_rows(tmp_path, source, run, capsys):
    first, second, out = tmp_path / "1.csv", tmp_path / "2.csv", tmp_path / "out"
    assert run("ask", source, "--rows", 8, "--out", first) == 0
    rows = read(first)
    assert list(rows[0]) == ["id", "body", "label", "ask", "suggestion", "check"]
    assert [(row["id"], row["body"], row["label"]) for row in rows] == [
        (f"{n:03}", text, "") for n, text in enumerate(TEXTS)
    ]
    assert sorted(int(row["ask"]) for row in rows if row["ask"]) == list(range(1, 9))
    assert {true for row, true in zip(rows, TRUTH, strict=True) if row["ask"]} == set(TRUTH)

    answer(first)
    assert run("ask", first, "--rows", 6, "--out", second) == 0
    rows = read(second)
    assert list(rows[0]) == ["id", "body", "label", "ask", "suggestion", "check"]
    assert [row["label"] for row in rows] == [row["label"] for row in read(first)]
    assert [(row["label"], row["suggestion"] in TRUTH) for row in rows if row["ask"]] == [("", True)] * 6

    answer(second)
    capsys.readouterr()
    assert run("train", second, "--labels", "label", "--out", out) == 0
    said = capsys.readouterr()
    assert "14 rows are labelled, and 106 unlabelled" in said.err
    assert "That takes 8 more random checks." in said.out
    assert "8 more random checks" in (out / "report.html").read_text(encoding="utf-8")
    rows = read(out / "assignments.csv")
    assert [row["input_label"] for row in rows] == [row["label"] for row in read(second)]
    assert share_right([row["label"] for row in rows]) > 0.95
    model = AutoModel.from_pretrained(out / "model", trust_remote_code=True)
    for row, predicted in zip(rows, model.predict(TEXTS), strict=True):
        assert row["label"] == predicted["label"]
        assert float(row["confidence"]) == pytest.approx(predicted["confidence"], abs=1e-3)
    new, truth = labelled_texts(10, seed=1)
    assert share_right([found["label"] for found in model.predict(new)], truth) > 0.9
    assert not any(text.encode() in path.read_bytes() for path in (out / "model").iterdir() for text in TEXTS)


def test_descriptions_sort_a_sheet_without_labels(tmp_path, source, run, capsys):
    described = [[LABELS[topic], " ".join(words)] for topic, words in TOPICS.items()]
    taxonomy, out = write(tmp_path / "tree.csv", ["name", "description"], described), tmp_path / "out"
    assert run("train", source, "--taxonomy", taxonomy, "--out", out) == 0
    assert "Nothing tells yet" in capsys.readouterr().out
    rows = read(out / "assignments.csv")
    assert list(rows[0]) == ["id", "body", "label", "confidence", "your_answer", "row_id"]
    assert share_right([row["label"] for row in rows]) > 0.95
    assert run("ask", source, "--taxonomy", taxonomy, "--rows", 4, "--out", tmp_path / "ask.xlsx") == 0
    asked = pd.read_excel(tmp_path / "ask.xlsx", engine="openpyxl").assign(true=TRUTH).dropna(subset="ask")
    assert asked["suggestion"].tolist() == asked["true"].tolist()


def test_blank_labelled_and_repeated_texts_are_not_asked_about(tmp_path, run, capsys):
    rows = [["apple pear", "fruit"], ["apple pear", " "], ["", ""], ["saw", ""], ["saw", ""], ["=rain", ""]]
    source = write(tmp_path / "rows.csv", ["text", "topic", "n"], [[*row, n] for n, row in enumerate(rows)])
    assert run("ask", source, "--labels", "topic", "--rows", 5, "--out", tmp_path / "1.csv") == 0
    assert "only 2 distinct" in capsys.readouterr().err
    assert run("ask", tmp_path / "1.csv", "--labels", "topic", "--out", tmp_path / "2.csv") == 0
    for name in ("1.csv", "2.csv"):
        found = read(tmp_path / name)
        assert [bool(row["ask"]) for row in found] == [False, False, False, True, False, True]
        assert found[-1]["text"] == "'=rain"


def test_ask_replaces_no_answer_and_no_file_of_the_users(tmp_path, source, run, capsys):
    first, second, mine = tmp_path / "1.csv", tmp_path / "2.csv", write(tmp_path / "mine.csv", ["a"], [["b"]])
    assert run("ask", source, "--out", first) == run("ask", source, "--rows", 8, "--out", first) == 0
    answer(first)
    before = first.read_bytes(), mine.read_bytes()
    for given, out, message in [
        (source, first, "may hold answers"),
        (first, first, "is an input"),
        (source, mine, "did not write"),
    ]:
        assert run("ask", given, "--out", out) == 2
        assert message in capsys.readouterr().err
    assert run("ask", source, "--out", mine, "--overwrite") == 2
    assert (first.read_bytes(), mine.read_bytes()) == before
    assert run("ask", first, "--out", second) == run("ask", second, "--out", first) == 0
    assert sum(bool(row["label"]) for row in read(first)) == 8


@pytest.mark.parametrize(
    ("labels", "words", "message"),
    [
        (["a", "b"], ["ask", "--labels", "topic"], "nothing to ask"),
        (["", ""], ["train", "--labels", "topic"], "No row has both a text and a label"),
        (["a", ""], ["train", "--labels", "topic"], "at least two"),
        (["a", "b"], ["train", "--text", "text"], "--labels, or give the categories with --taxonomy"),
        (["", ""], ["train", "--taxonomy", "tree.txt", "--preset", "paper"], "needs labelled rows"),
        (
            ["c", ""],
            ["ask", "--labels", "topic", "--taxonomy", "tree.txt"],
            "line 2 of rows.csv is not in the",
        ),
    ],
)
def test_a_sheet_that_cannot_teach_is_refused(tmp_path, monkeypatch, run, capsys, labels, words, message):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "rows.csv", ["text", "topic"], zip(["apple", "saw"], labels, strict=True))
    (tmp_path / "tree.txt").write_text("a\nb\n")
    assert run(words[0], "rows.csv", *words[1:], "--out", "out.csv") == 2
    assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rows.csv", "tree.txt"]


def test_a_mostly_labelled_sheet_is_validated_and_its_other_rows_are_sorted(text_encoder):
    given = [None if row % 5 == 0 else label for row, label in enumerate(TRUTH)]
    classifier = HierarchicalClassifier(encoder=text_encoder, preset="fast").fit([*TEXTS, ""], [*given, ""])
    assert classifier.scores_
    assert classifier.estimate_.rows == 24
    assert classifier.estimate_.low <= classifier.estimate_.accuracy <= classifier.estimate_.high
    assert share_right(classifier.fitted_columns()["label"], [*TRUTH, ""]) > 0.95


def test_python_takes_gaps_in_numbers_and_in_level_columns(text_encoder):
    classifier = HierarchicalClassifier(encoder=text_encoder)
    asked = pd.Series(classifier.ask(TEXTS, rows=12)["ask"]).notna()
    numbers = pd.Series(TRUTH).map(sorted(set(TRUTH)).index)
    assert share_right(classifier.fit(TEXTS, numbers.where(asked)).predict(TEXTS), numbers) > 0.95
    levels = pd.Series(TRUTH).str.split(" > ", expand=True).where(asked)
    assert share_right(classifier.fit(TEXTS, levels).predict(TEXTS)) > 0.95
    with pytest.raises(InputError, match="at least 1"):
        classifier.ask(TEXTS, rows=0)


def test_a_few_rows_with_several_labels_teach_several(text_encoder):
    pairs = list(zip(*labelled_texts(30, seed=2), TEXTS, TRUTH, strict=True))
    texts = [*TEXTS, *(f"{first} {second}" for first, _, second, _ in pairs)]
    truth = [*TRUTH, *(" | ".join(sorted({first, second})) for _, first, _, second in pairs)]
    given = [label if row % 4 == 0 else "" for row, label in enumerate(truth)]
    found = HierarchicalClassifier(encoder=text_encoder).fit(texts, given).predict(texts)
    assert share_right(found, truth) > 0.8


@pytest.mark.parametrize("columns", [["label"], ["top", "below"]])
def test_a_label_typed_in_the_users_own_columns_is_an_answer(tmp_path, run, columns):
    paths = [("all", label.split(" > ")[-1]) if row < 12 else () for row, label in enumerate(TRUTH)]
    cells = [["/".join(path)] if len(columns) == 1 else path or ("", "") for path in paths]
    source = write(
        tmp_path / "rows.csv", ["text", *columns], [[t, *c] for t, c in zip(TEXTS, cells, strict=True)]
    )
    flags = ["--level-separator", "/"] * (len(columns) == 1)
    assert run("train", source, "--labels", ",".join(columns), *flags, "--out", tmp_path / "a") == 0
    assert [row["your_answer"] for row in sheet(tmp_path / "a")] == [" > ".join(path) for path in paths]

    change(tmp_path / "a", {20: {"input_label": "new/one"} if flags else {"top": "new", "below": "one"}})
    assert main(["edit", str(tmp_path / "a")]) == 0

    assert sheet(tmp_path / "a")[20]["label"] == sheet(tmp_path / "a")[20]["your_answer"] == "new > one"
    assert ["new", "one"] in json.loads((tmp_path / "a/model/config.json").read_text())["taxonomy"]


def test_a_users_own_ask_and_suggestion_columns_are_kept(tmp_path, run):
    rows = [[text, "Can you?", "Do it"] for text in TEXTS]
    source = write(tmp_path / "rows.csv", ["text", "ask", "suggestion", "check"], rows)

    assert run("ask", source, "--rows", 3, "--out", tmp_path / "1.csv") == 0

    assert {(row["input_ask"], row["input_suggestion"]) for row in read(tmp_path / "1.csv")} == {
        tuple(rows[0][1:])
    }


def test_unused_labels_a_typo_and_an_answer_typed_over_a_suggestion_are_told(tmp_path, run, capsys):
    labels = [*["weather"] * 3, "wheather", "fruit", *[""] * 115]
    source = write(tmp_path / "rows.csv", ["text", "Label"], zip(TEXTS, labels, strict=True))
    (tmp_path / "tree.txt").write_text("sky\nfruit\n")

    assert run("train", source, "--taxonomy", tmp_path / "tree.txt", "--out", tmp_path / "out") == 0
    assert "add --labels Label" in capsys.readouterr().err
    assert run("ask", source, "--labels", "Label", "--out", tmp_path / "1.csv") == 0
    assert "'wheather' beside 'weather'" in capsys.readouterr().err
    rows = read(tmp_path / "1.csv")
    next(row for row in rows if row["ask"])["suggestion"] = "mine"
    write(tmp_path / "1.csv", list(rows[0]), [row.values() for row in rows])
    assert run("train", tmp_path / "1.csv", "--labels", "Label", "--out", tmp_path / "2") == 2
    assert "If it is your answer, copy it to `Label`" in capsys.readouterr().err


def test_ok_confirms_a_suggestion(tmp_path, source, run):
    (tmp_path / "tree.txt").write_text("\n".join(LABELS.values()))
    path = tmp_path / "1.csv"
    assert run("ask", source, "--taxonomy", tmp_path / "tree.txt", "--out", path) == 0
    rows = [row | {"label": "OK" * bool(row["ask"])} for row in read(path)]
    write(path, list(rows[0]), [row.values() for row in rows])

    assert run("train", path, "--taxonomy", tmp_path / "tree.txt", "--out", tmp_path / "out") == 0

    assert [row["your_answer"] for row in sheet(tmp_path / "out")] == [row["suggestion"] for row in rows]
