"""Checks, shares, "none of these" and the next wave, through the commands."""

import random
from itertools import cycle

import pytest

from contrasort import HierarchicalClassifier
from support.sheets import (
    CODES,
    answers,
    change,
    coded_rows,
    facts,
    predicted,
    read,
    rewrite_sheet,
    run,
    sheet,
    write,
)
from support.tiny import topic_texts


def checks_of(rows):
    return [at for at, row in enumerate(rows) if row["check"]]


def overall(folder):
    return {row["group"]: row for row in read(folder / "shares.csv") if not row["column"]}


def answer_asked(folder, label=lambda at, row: "ok"):
    rows = sheet(folder)
    change(folder, {at: {"your_answer": label(at, row)} for at, row in enumerate(rows) if row["ask"]})


def test_checks_give_the_accuracy_and_the_shares_their_intervals(folder, capsys):
    assert {(row["low"], row["basis"]) for row in overall(folder).values()} == {("", "model's own count")}
    assert run("ask", folder, "--rows", 10) == 0
    assert len(checks_of(sheet(folder))) == 2
    answer_asked(folder)
    assert run("ask", folder, "--rows", 0, "--check", 9) == 0
    assert facts(folder)["accuracy"] is None and "8 more random checks" in capsys.readouterr().out
    answer_asked(folder)

    assert run("edit", folder, "--merge", "sky,café") == 0

    found, shares = facts(folder), overall(folder)
    assert (
        found["accuracy_rows"] == 11
        and 0.5 < found["accuracy_low"] < found["accuracy"] <= found["accuracy_high"]
    )
    assert len(shares) == 3 and sum(float(row["share"]) for row in shares.values()) == pytest.approx(
        1, abs=1e-3
    )
    assert all(float(row["low"]) < float(row["share"]) < float(row["high"]) for row in shares.values())
    assert "90% interval" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("is_next_wave", [False, True])
@pytest.mark.parametrize("is_new_group", [False, True])
def test_a_check_is_scored_by_a_model_that_has_not_learnt_it_and_is_then_learnt(
    folder, is_next_wave, is_new_group
):
    """Its answer is one that no other row foretells: a group of its own, or any of the four by turns."""
    if is_next_wave:
        source = write(folder.parent / "new.csv", coded_rows(seed=3, start=100, labelled=0))
        last, folder = folder, folder.parent / "next"
        assert run("update", last, source, "--out", folder) == 0
    assert run("ask", folder, "--rows", 12, "--check", 12) == 0
    codes = cycle(CODES.values())
    answer_asked(folder, lambda at, row: f"own {at}" if is_new_group else next(codes))

    assert run("edit", folder) == 0

    assert facts(folder)["accuracy"] <= (0 if is_new_group else 0.6) and facts(folder)["accuracy_rows"] == 12
    own = [row for row in sheet(folder) if row["your_answer"]]
    assert predicted(folder, [row["text"] for row in own]) == [row["your_answer"] for row in own]


def test_checks_that_are_answered_only_in_part_give_no_figure(folder, capsys):
    assert run("ask", folder, "--rows", 24, "--check", 24) == 0
    answer_asked(folder, lambda at, row: "ok" * (int(row["check"]) % 2 == 0))
    assert run("edit", folder) == 0
    assert facts(folder)["accuracy"] is None and "12 answered checks do not count" in capsys.readouterr().out

    assert run("ask", folder, "--rows", 12, "--check", 12) == 0
    assert all(int(row["check"]) % 2 for row in sheet(folder) if row["ask"])
    change(folder, {checks_of(sheet(folder))[0]: {"check": "ok"}})
    assert run("edit", folder) == 2 and "Move it to `your_answer`" in capsys.readouterr().err


def test_checks_count_from_a_file_that_was_asked_of_a_folder(folder):
    file = folder.parent / "asked.csv"
    assert run("ask", folder, "--rows", 10, "--check", 10, "--out", file) == 0
    write(file, [row | {"label": "ok"} if row["ask"] else row for row in read(file)][::-1])
    assert run("edit", folder, "--input", file) == 0
    assert facts(folder)["accuracy_rows"] == 10


def test_single_files_carry_their_checks_from_round_to_round(tmp_path, text_encoder):
    rows = coded_rows(20, labelled=20)
    file = write(tmp_path / "0.csv", [{"text": row["text"]} for row in rows])
    for number in (1, 2):
        words = ["--rows", 14, "--check", 6, "--encoder", text_encoder]
        last, file = file, tmp_path / f"{number}.csv"
        assert run("ask", last, *words, "--out", file) == 0
        write(
            file,
            [
                row | {"label": own["code"]} if row["ask"] else row
                for row, own in zip(read(file), rows, strict=True)
            ],
        )

    out = tmp_path / "out"
    assert run("train", file, "--encoder", text_encoder, "--out", out) == 0

    assert facts(out)["accuracy_rows"] == 12 and "check" not in sheet(out)[0]


def test_none_of_these_is_an_answer_that_the_model_keeps(folder):
    change(folder, {20: {"your_answer": "(None)"}, 21: {"your_answer": "none of these"}})
    assert run("edit", folder) == 0
    assert (answers(folder)["n20"], answers(folder)["n21"]) == ("(none)", "(none)")
    assert predicted(folder, [sheet(folder)[20]["text"]]) == ["(none)"] and "(none)" in overall(folder)


def test_none_is_learnt_under_a_taxonomy_and_stands_alone(text_encoder):
    texts, topics = topic_texts(30)
    truth = [topic if topic in ("fruit", "tools") else "(none)" for topic in topics]
    classifier = HierarchicalClassifier(["fruit", "tools"], encoder=text_encoder, preset="fast")

    labels = classifier.fit(texts, [*truth[:24], *[""] * 96]).fitted_columns()["label"]

    assert sum(map(str.__eq__, labels, truth)) > 110
    with pytest.raises(ValueError, match="stands beside another"):
        classifier.fit(texts, ["fruit | (none)", *truth[1:]])


def test_a_rare_second_label_is_given_about_as_often_as_people_give_it(text_encoder):
    (texts, topics), generator = topic_texts(75), random.Random(0)
    pairs = [[row, *generator.sample(range(300), generator.random() < 0.2)] for row in range(300)]
    texts = [" ".join(texts[row] for row in own) for own in pairs]
    truth = [" | ".join(sorted({topics[row] for row in own})) for own in pairs]
    classifier = HierarchicalClassifier(encoder=text_encoder, preset="fast").fit(
        texts, [*truth[:100], *[""] * 200]
    )

    labels = classifier.predict(texts[100:]).tolist()

    assert sum("|" in own for own in labels) == pytest.approx(sum("|" in own for own in truth[100:]), rel=0.3)
    assert sum(map(str.__eq__, labels, truth[100:])) > 180
    given = [
        own.replace("sky", "(none)") if "|" not in own else own.replace("sky", "sport") for own in truth[:100]
    ]
    classifier.fit(texts, [*given, *[""] * 200]).model_.config.threshold = 0.01
    assert {own for own in classifier.predict(texts[100:]) if "(none)" in own} == {"(none)"}


def test_weights_segments_blanks_means_and_indicators(folder, capsys):
    rows = [row | {"w": 3 if at < 10 else 1, "stars": 1 + at % 2} for at, row in enumerate(sheet(folder))]
    rewrite_sheet(
        folder,
        [*rows, {**dict.fromkeys(rows[0], ""), "id": "x"}, {**dict.fromkeys(rows[0], ""), "text": "n/a"}],
    )

    assert run("edit", folder, "--weight", "W", "--by", "stars", "--indicators") == 0

    assert "Base: 40 rows, weighted by w, leaving out 1 blank and 1 non-answer." in capsys.readouterr().out
    marks = read(folder / "indicators.csv")
    inside = [at for at, row in enumerate(marks) if row["is: sky"] == "1"]
    assert inside == [
        at for at, row in enumerate(sheet(folder)) if "sky" in (row.get("label"), row.get("cluster_name"))
    ]
    assert {row["is: sky"] for row in marks[40:]} == {""}
    shares = {row["value"]: row for row in read(folder / "shares.csv") if row["group"] == "sky"}
    assert float(shares[""]["share"]) == pytest.approx(sum(rows[at]["w"] for at in inside) / 60, abs=1e-4)
    assert float(shares["2"]["share"]) == pytest.approx(
        sum(rows[at]["w"] for at in inside if at % 2) / 30, abs=1e-4
    )
    assert {row["group"] for row in read(folder / "means.csv")} == set(CODES.values())
    assert (
        run(
            "predict",
            folder,
            folder / "assignments.csv",
            "--indicators",
            "--out",
            out := folder.parent / "p.csv",
        )
        == 0
    )
    assert [row["is: sky"] for row in read(out)] == [row["is: sky"] for row in marks]

    source = write(folder.parent / "new.csv", coded_rows(seed=3))
    assert run("update", folder, source, "--out", folder.parent / "next") == 2
    assert "no column 'w' of weights" in capsys.readouterr().err


@pytest.mark.parametrize("with_old_rows", [False, True])
def test_the_next_wave_is_compared_with_the_last_also_after_a_rename(folder, started, with_old_rows, capsys):
    rows = [
        row | {"code": ""}
        for row in coded_rows(60, seed=3, start=100, labelled=60)
        if row["code"] == "sky" or row["id"][-1] == "0"
    ]
    source = write(folder.parent / "new.csv", [*read(started / "rows.csv") * with_old_rows, *rows])

    out = folder.parent / "next"
    assert run("update", folder, source, "--out", out) == 0
    assert "sky rose from 25.0%" in capsys.readouterr().out
    assert run("edit", out, "--rename", "sky=weather") == 0

    first = read(out / "changes.csv")[0]
    assert (first["group"], first["verdict"], first["last_rows"], first["base"]) == (
        "weather",
        "rose",
        "10",
        str(len(rows)),
    )
    assert "Since <bdi>results</bdi>" in (out / "report.html").read_text(encoding="utf-8")


def test_python_asks_checks_and_counts(text_encoder):
    texts, topics = topic_texts(30)
    classifier = HierarchicalClassifier(sorted(set(topics)), encoder=text_encoder, preset="fast")
    asked = classifier.ask(texts, rows=50)
    labels = [topic if place else None for topic, place in zip(topics, asked["ask"], strict=True)]

    assert classifier.fit(texts, labels).estimate_.accuracy is None
    estimate = classifier.fit(texts, labels, checks=asked["check"]).estimate_

    assert (estimate.scored, estimate.rows) == (10, 70) and estimate.accuracy > 0.8
    assert classifier.shares()["low"].lt(0.25).all() and classifier.shares()["high"].gt(0.25).all()
    assert len(classifier.report().texts) == 10
