"""What is written beside the clusters: the summary, findings, levels, copies and mentions."""

import csv
import json
import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from contrasort.cli import main
from support.chat import LoopbackChat
from support.sheets import as_predicted
from support.tables import save
from support.tiny import TOPICS, topic_texts
from support.tiny_taxonomy import labelled_texts


def run(*arguments):
    return main(list(map(str, arguments)))


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def analysed(tmp_path_factory, text_encoder):
    """Fruit comes late in the year, and tools are in the north. The last two rows are a copy and a blank."""
    folder, rng = tmp_path_factory.mktemp("analysed"), random.Random(0)
    rows = []
    for text, topic in zip(*topic_texts(70), strict=True):
        month = 1 + int(12 * rng.random() ** (0.2 if topic == "fruit" else 1))
        is_north = rng.random() < (0.9 if topic == "tools" else 0.2)
        region = "North" if is_north else rng.choice(["East", "West"])
        rows.append([text, f"2025-{month:02}-{rng.randint(1, 28):02}", region, topic])
    save(folder / "rows.csv", [["text", "day", "region", "topic"], *rows, rows[0], ["", *rows[0][1:]]])
    flags = [
        "--by",
        "day,region",
        "--levels",
        "--duplicates",
        "--top-k",
        2,
        "--known",
        "topic",
        "--clusters",
        4,
    ]
    assert (
        run(
            "cluster",
            folder / "rows.csv",
            "--out",
            folder / "out",
            "--encoder",
            text_encoder,
            "--preset",
            "fast",
            *flags,
        )
        == 0
    )
    return folder / "out"


def claims(folder):
    return {
        (row["cluster_name"], row["column"], row["value"], row["direction"])
        for row in rows_of(folder / "findings.csv")
    }


def test_the_planted_findings_are_found(analysed):
    assert claims(analysed) >= {("fruit", "day", "", "rising"), ("tools", "region", "North", "more")}
    assert "“fruit” rose" in (analysed / "report.html").read_text(encoding="utf-8")


def test_the_summary_counts_the_sheets_rows(analysed):
    sheet, summary = rows_of(analysed / "assignments.csv"), rows_of(analysed / "clusters.csv")
    assert {row["name"]: int(row["size"]) for row in summary} == Counter(
        row["cluster_name"] for row in sheet[:-1]
    )
    assert sum(float(row["share"]) for row in summary) == pytest.approx(1, abs=1e-3)
    for row in summary:
        assert set(row["keywords"].replace(",", "").split()) == set(TOPICS[row["name"]])
        assert set(row["examples"].split(" | ")) < {
            own["text"] for own in sheet if own["topic"] == row["name"]
        }


def test_the_sheet_marks_copies_and_has_what_the_saved_model_predicts(analysed, tmp_path):
    sheet = rows_of(analysed / "assignments.csv")
    assert [row.pop("duplicate_of") for row in sheet][-2:] == ["1", ""]
    assert len({row["fine_name"] for row in sheet}) > 10
    assert (
        run(
            "predict",
            analysed,
            analysed.parent / "rows.csv",
            "--levels",
            "--top-k",
            2,
            "--out",
            tmp_path / "p.csv",
        )
        == 0
    )
    assert rows_of(tmp_path / "p.csv") == as_predicted(sheet)
    assert all(row["cluster"] != row["cluster_2"] for row in sheet[:-1])


def test_an_edit_carries_the_analysis_on(analysed, tmp_path, capsys):
    names = [row["name"] for row in rows_of(analysed / "clusters.csv")]
    assert run("edit", analysed, "--out", tmp_path, "--rename", f"{names.index('fruit')}=Food\x1b[2J") == 0
    assert list(rows_of(tmp_path / "assignments.csv")[0]) == list(rows_of(analysed / "assignments.csv")[0])
    assert any(name.startswith("Food") and direction == "rising" for name, *_, direction in claims(tmp_path))
    shown = capsys.readouterr().out
    assert "more than chance" in shown and "25% (21% to 31%)  tools" in shown and "\x1b" not in shown


def test_new_rows_without_the_columns_leave_no_stale_findings(analysed, tmp_path, capsys):
    new = save(tmp_path / "new.csv", [["text"], *([text] for text in topic_texts(5, seed=1)[0])])
    (out := tmp_path / "out").mkdir()
    (out / "findings.csv").write_bytes((analysed / "findings.csv").read_bytes())
    assert run("update", analysed, new, "--out", out, "--overwrite") == 0
    assert "Nothing is compared by 'day'" in capsys.readouterr().err
    assert not (out / "findings.csv").exists()


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [("clusters.csv", [], 2), ("findings.csv", ["--by", "region"], 2), ("findings.csv", [], 0)],
)
def test_a_users_file_of_the_same_name_is_kept(analysed, text_encoder, tmp_path, name, flags, status):
    (tmp_path / name).write_text("cluster,note\n1,mine\n")
    source = analysed.parent / "rows.csv"
    assert (
        run("cluster", source, "--encoder", text_encoder, "--out", tmp_path, "--overwrite", *flags) == status
    )
    assert (tmp_path / name).read_text() == "cluster,note\n1,mine\n"


@pytest.mark.parametrize(("by", "message"), [("when", "--date-format"), ("nowhere", "Choose with --by")])
def test_a_bad_column_is_refused_before_the_encoder_loads(tmp_path, capsys, by, message):
    rows = [[text, f"0{1 + row % 9}/0{1 + row % 7}/2025"] for row, text in enumerate(topic_texts(9)[0])]
    source = save(tmp_path / "rows.csv", [["text", "when"], *rows])
    assert (
        run("cluster", source, "--by", by, "--encoder", tmp_path / "absent", "--out", tmp_path / "out") == 2
    )
    assert message in capsys.readouterr().err


def test_a_taxonomys_categories_are_compared_too(text_encoder, tmp_path):
    texts, labels = labelled_texts()
    rows = [
        [text, label, "web" if label == labels[0] or row % 9 == 0 else "shop"]
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    source = save(tmp_path / "rows.csv", [["text", "kind", "channel"], *rows])
    options = ["--encoder", text_encoder, "--preset", "fast"]
    assert run("train", source, "--labels", "kind", "--by", "channel", "--out", tmp_path / "a", *options) == 0
    assert run("train", tmp_path / "a" / "assignments.csv", "--out", tmp_path / "b", *options) == 0
    for folder in "ab":
        found = {
            (row["label"], row["value"], row["direction"])
            for row in rows_of(tmp_path / folder / "findings.csv")
        }
        assert (labels[0], "web", "more") in found


def test_each_sentence_is_sorted_and_counted_through_edit_and_predict(text_encoder, tmp_path):
    texts, topics = topic_texts(20)
    answers = [
        f"{one}! {other.capitalize()}.\n\nKind regards,\nNight Porter"
        for one, other in zip(texts[::2], texts[1::2], strict=True)
    ]
    source, out = (
        save(tmp_path / "rows.csv", [["answer"], *([answer] for answer in answers)]),
        tmp_path / "out",
    )
    assert (
        run("cluster", source, "--per", "sentence", "--clusters", 4, "--encoder", text_encoder, "--out", out)
        == 0
    )
    sheet = rows_of(out / "assignments.csv")
    assert [(row["source_row"], row["mention"].lower()[:-1]) for row in sheet] == [
        (str(1 + row // 2), text) for row, text in enumerate(texts)
    ]
    assert len({(row["cluster"], topic) for row, topic in zip(sheet, topics, strict=True)}) == 4
    for row in rows_of(out / "clusters.csv"):
        mentioning = len({own["source_row"] for own in sheet if own["cluster"] == row["cluster"]})
        assert (row["size"], int(row["source_rows"]), float(row["source_share"])) == (
            "20",
            mentioning,
            mentioning / 40,
        )

    assert run("cluster", out / "assignments.csv", "--per", "clause", "--out", tmp_path / "again") == 2
    assert run("edit", out, "--merge", "0,1", "--out", tmp_path / "new") == 0
    assert run("predict", tmp_path / "new", source, "--out", tmp_path / "p.csv") == 0
    assert rows_of(tmp_path / "p.csv") == as_predicted(rows_of(tmp_path / "new" / "assignments.csv"))


def test_an_endpoint_names_and_describes_and_a_new_name_keeps_the_description(
    analysed, text_encoder, tmp_path
):
    with LoopbackChat() as chat:
        flags = [
            "--namer",
            chat.url,
            "--namer-model",
            "small",
            "--namer-instruction",
            "Be brief",
            "--clusters",
            2,
        ]
        assert (
            run(
                "cluster",
                analysed.parent / "rows.csv",
                "--encoder",
                text_encoder,
                "--out",
                tmp_path / "a",
                *flags,
            )
            == 0
        )
    assert [(body["model"], "Be brief" in json.dumps(body)) for *_, body in chat.requests] == [
        ("small", True)
    ] * 2
    assert run("edit", tmp_path / "a", "--rename", "0=Mine", "--out", tmp_path / "b") == 0
    assert [(row["name"], row["description"]) for row in rows_of(tmp_path / "b" / "clusters.csv")] == [
        (name, "People list what they eat.") for name in ("Mine", "Fresh fruit (2)")
    ]


def test_one_regions_rows_are_still_compared_by_date_until_that_is_dropped(analysed, tmp_path, capsys):
    rows = [[row["text"], row["day"], "North"] for row in rows_of(analysed / "assignments.csv")]
    source = save(tmp_path / "north.csv", [["text", "day", "region"], *rows])
    assert run("update", analysed, source, "--out", tmp_path / "a") == 0
    assert "Nothing is compared by 'region'" in capsys.readouterr().err
    assert ("fruit", "day", "", "rising") in claims(tmp_path / "a")
    assert run("update", analysed, source, "--by", "", "--out", tmp_path / "b") == 0
    assert not (tmp_path / "b" / "findings.csv").exists()


def test_an_earlier_sheets_columns_do_not_pass_for_new_ones(analysed, tmp_path):
    assert run("predict", analysed, analysed / "assignments.csv", "--out", tmp_path / "p.csv") == 0
    columns = set(rows_of(tmp_path / "p.csv")[0])
    assert {"input_cluster_2", "input_fine_name"} <= columns and not {"cluster_2", "fine_name"} & columns


def test_a_text_column_with_one_of_our_names_survives_an_edit(text_encoder, tmp_path):
    source = save(tmp_path / "rows.csv", [["id", "fine_name"], *enumerate(topic_texts(9)[0])])
    assert run("cluster", source, "--levels", "--encoder", text_encoder, "--out", tmp_path / "a") == 0
    assert run("edit", tmp_path / "a", "--rename", "0=Mine", "--out", tmp_path / "b") == 0
    assert run("predict", tmp_path / "b", source, "--levels", "--out", tmp_path / "p.csv") == 0
    assert rows_of(tmp_path / "p.csv") == as_predicted(rows_of(tmp_path / "b" / "assignments.csv"))


def test_vectors_that_may_not_be_the_rows_own_are_pointed_out(tmp_path, capsys):
    np.save(file := tmp_path / "v.npy", np.random.default_rng(0).normal(size=(30, 4)))
    assert run("cluster", file, "--out", tmp_path / "a") == 0
    reordered = save(tmp_path / "r.csv", [["vector_row"], *([30 - row] for row in range(30))])
    assert run("predict", tmp_path / "a", reordered, "--vectors", file, "--out", tmp_path / "p.csv") == 0
    assert "delete that column" in capsys.readouterr().err
    np.save(file, np.random.default_rng(1).normal(size=(30, 4)))
    assert run("edit", tmp_path / "a", "--rename", "0=Mine", "--out", tmp_path / "b") == 2
    assert "no longer holds the vectors" in capsys.readouterr().err


def test_parquet_holds_outliers_as_booleans(analysed, tmp_path):
    out = tmp_path / "p.parquet"
    assert run("predict", analysed, analysed.parent / "rows.csv", "--flag-outliers", "--out", out) == 0
    assert 0 < pd.read_parquet(out)["outlier"].mean() < 0.1
