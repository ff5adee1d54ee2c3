"""A person's answer stands, in a folder of either kind, however it was given."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

from support.reviews import reviewing
from support.sheets import (
    answers,
    change,
    coded_rows,
    facts,
    group_column,
    groups,
    next_command,
    predicted,
    read,
    run,
    sheet,
    snapshot,
    without_zeros,
    write,
)

GIVEN = {row["id"]: row["code"] for row in coded_rows() if row["code"]}
# A row without an answer, which is plainly about fruit.
ROW = next(
    at
    for at, (row, full) in enumerate(zip(coded_rows(), coded_rows(labelled=10), strict=True))
    if not row["code"] and full["code"] == "01"
)
WITH_SKY = GIVEN | {f"n{ROW}": "sky"}


def corrected(folder):
    rows = sheet(folder)
    rows[ROW][group_column(rows[0])] = "sky"
    return rows


def review_row(client, folder, name):
    return client.answer([ROW], name)


def test_a_correction_and_a_confirmation_bind_in_the_sheet_and_the_model(folder):
    other = next(at for at, row in enumerate(sheet(folder)) if at != ROW and not row["your_answer"])
    rows = change(folder, {ROW: {"your_answer": " SKY"}, other: {"your_answer": "ok"}})
    wanted = WITH_SKY | {f"n{other}": rows[other][group_column(rows[0])]}

    assert run("edit", folder) == 0

    assert answers(folder) == wanted
    assert [row["row_id"] for row in sheet(folder)] == [row["row_id"] for row in rows]
    assert predicted(folder, [row["text"] for row in rows]) == groups(folder)
    assert not any(rows[ROW]["text"].encode() in content for content in snapshot(folder / "model").values())

    change(folder, {ROW: {"your_answer": ""}})
    assert run("edit", folder) == 0
    del wanted[f"n{ROW}"]
    assert answers(folder) == wanted
    assert [(row["item"], row["your_answer"]) for row in read(folder / "history" / "answers.csv")] == [
        (rows[ROW]["text"], "sky")
    ]


def _retitled(rows):
    return [{name.replace("_", " ").title(): cell for name, cell in row.items()} for row in rows]


def _without(*names):
    return lambda rows: [{name: cell for name, cell in row.items() if name not in names} for row in rows]


def _reworded(rows):
    return [row | {"text": row["text"] + " !" * (at == ROW)} for at, row in enumerate(rows)]


def _rounded(rows):
    return [row | {"confidence": f"{float(row['confidence']):.0%}"} for row in rows]


def _misread(rows):
    return [{name: cell.encode().decode("cp1252") for name, cell in row.items()} for row in rows]


SPREADSHEETS = {
    "sorted and reworded": (lambda rows: _reworded(rows)[::-1], "assignments.csv", {}),
    "zeros dropped": (without_zeros, "assignments.csv", {"delimiter": ";", "encoding": "utf-16"}),
    "accents lost": (_rounded, "assignments.csv", {"encoding": "ascii"}),
    "accents misread": (_misread, "assignments.csv", {}),
    "headers retyped": (_retitled, "assignments.csv", {"encoding": "cp1252"}),
    "ids deleted": (lambda rows: _without("row_id", "confidence")(rows)[::-1], "assignments.csv", {}),
    "saved as xlsx beside it": (without_zeros, "assignments.xlsx", {}),
    "saved under another name": (_reworded, "fixed.csv", {}),
}


@pytest.mark.parametrize(("alter", "name", "options"), SPREADSHEETS.values(), ids=SPREADSHEETS)
def test_an_answer_survives_a_spreadsheet_and_no_guess_becomes_one(folder, alter, name, options):
    write(folder / name, alter(corrected(folder)), **options)

    assert run("edit", folder) == 0

    rows = [{name.lower(): cell for name, cell in row.items()} for row in sheet(folder)]
    assert {row["id"]: row["your_answer"] for row in rows if row["your_answer"]} == WITH_SKY
    assert set(groups(folder)) == set(GIVEN.values())


def test_a_copy_elsewhere_gives_its_answers_to_edit_and_to_train(folder, tmp_path):
    copy, before = write(tmp_path / "mine.xlsx", corrected(folder)[ROW:]), snapshot(folder)

    assert run("edit", folder, "--input", copy, "--out", "edited") == 0
    assert run("train", copy, "--text", "text", "--out", "trained") == 0

    assert answers(tmp_path / "edited") == answers(tmp_path / "trained") == WITH_SKY
    assert len(sheet(tmp_path / "edited")) == 40 and snapshot(folder) == before


def test_a_copy_without_its_folder_is_refused_with_a_remedy_that_works(
    folder, tmp_path, text_encoder, capsys
):
    copy = write(tmp_path / "mine.csv", corrected(folder))
    shutil.rmtree(folder)
    flags = ["--encoder", text_encoder, "--out", "new"]

    assert (
        run("train", copy, *flags) == run("train", copy, "--labels", group_column(read(copy)[0]), *flags) == 2
    )
    assert "--labels your_answer" in capsys.readouterr().err
    assert run("train", copy, "--labels", "your_answer", *flags) == 0
    assert answers(tmp_path / "new") == GIVEN


def test_a_sheet_that_stayed_open_in_a_spreadsheet_gives_only_its_new_answers(folder):
    still_open = corrected(folder)
    write(folder / "assignments.csv", still_open)
    assert run("edit", folder, "--rename", "sky=Weather") == 0
    change(folder, {ROW: {"your_answer": "02"}})
    assert run("edit", folder) == 0
    other = next(row for at, row in enumerate(still_open) if at != ROW and not row["your_answer"])
    other["your_answer"] = "sky"
    write(folder / "assignments.csv", still_open)

    assert run("edit", folder) == 0

    renamed = {key: name.replace("sky", "Weather") for key, name in GIVEN.items()}
    assert answers(folder) == renamed | {f"n{ROW}": "02", other["id"]: "Weather"}


def test_copies_of_a_text_each_keep_their_own_answer(folder):
    rows = sheet(folder)
    copies = [rows[ROW] | {"id": f"copy {name}", "your_answer": name} for name in ("02", "sky", "sky")]
    write(folder / "assignments.csv", [*rows, *copies])

    assert run("edit", folder) == run("edit", folder) == 0

    assert answers(folder) == GIVEN | {"copy 02": "02", "copy sky": "sky"}
    assert len({row["row_id"] for row in sheet(folder)}) == 43
    assert predicted(folder, [rows[ROW]["text"]]) == ["sky"]


def test_a_deleted_row_keeps_its_answer_in_the_model(folder):
    text = write(folder / "assignments.csv", corrected(folder)) and sheet(folder)[ROW]["text"]
    assert run("edit", folder) == 0
    rows = sheet(folder)
    rows[0]["your_answer"] = "02"
    write(folder / "assignments.csv", rows[:ROW] + rows[ROW + 1 :])

    assert run("edit", folder) == run("train", folder, "--out", "anew") == 0

    assert len(sheet(folder)) == 39 and predicted(folder, [text]) == predicted("anew", [text]) == ["sky"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"your_answer": "02", "cluster_name": "sky", "label": "sky"}, "Make them agree"),
        ({"your_answer": "#N/A"}, "a spreadsheet's error"),
        ({"your_answer": "wrong"}, "names no group"),
    ],
)
def test_an_ambiguous_cell_is_named_and_nothing_changes(folder, capsys, cells, message):
    change(folder, {ROW: {name: cell for name, cell in cells.items() if name in sheet(folder)[0]}})
    before = snapshot(folder)

    assert run("edit", folder) == 2

    error = capsys.readouterr().err
    assert message in error and f"line {ROW + 2} of assignments.csv" in error and snapshot(folder) == before


def test_a_renamed_column_of_answers_and_a_half_sorted_sheet_are_refused(folder, capsys):
    rows = sheet(folder)
    write(
        folder / "assignments.csv",
        [{name.replace("your_answer", "mine"): cell for name, cell in row.items()} for row in rows],
    )
    assert run("edit", folder) == 2
    assert "call it `your_answer` again" in capsys.readouterr().err

    write(
        folder / "assignments.csv",
        [row | {"row_id": other["row_id"]} for row, other in zip(rows, rows[::-1], strict=True)],
    )
    assert run("edit", folder) == 2
    assert "only some columns had been sorted" in capsys.readouterr().err


def test_the_guesses_of_another_run_are_not_taken_for_corrections(folder, tmp_path, capsys):
    shutil.copytree(folder, "other")
    change(
        tmp_path / "other",
        {at: {"your_answer": "sky"} for at, name in list(enumerate(groups(folder)))[:25] if name == "01"},
    )
    assert run("edit", "other") == 0
    capsys.readouterr()

    assert run("edit", folder, "--input", "other/assignments.csv") == 2
    assert "may be a model's guess" in capsys.readouterr().err


def test_asking_marks_the_folders_own_sheet_and_each_printed_command_works(folder, capsys):
    assert run("edit", folder) == 0
    assert run(*next_command(capsys.readouterr().out), "--rows", 4) == 0
    printed, rows = capsys.readouterr().out, sheet(folder)
    first, second, *_ = asked = [at for at, row in enumerate(rows) if row["ask"]]
    assert sorted(rows[at]["ask"] for at in asked) == list("1234") and answers(folder) == GIVEN
    assert [rows[at]["suggestion"] for at in asked] == [groups(folder)[at] for at in asked]

    change(folder, {first: {"ask": "done", "your_answer": "New"}, second: {"suggestion": "New"}})
    assert run(*next_command(printed)) == 0

    assert answers(folder) == GIVEN | {f"n{first}": "New", f"n{second}": "New"}
    assert "ask" not in sheet(folder)[0]


def test_a_file_that_was_asked_from_a_folder_leads_back_to_it(folder, tmp_path, capsys):
    before = snapshot(folder)
    assert run("ask", folder / "assignments.csv", "--rows", 2, "--out", "round.csv") == 0
    rows = [row | {"label": "sky"} if row["ask"] else row for row in read(tmp_path / "round.csv")]
    write(tmp_path / "round.csv", rows)
    assert snapshot(folder) == before

    assert run(*next_command(capsys.readouterr().out)) == 0

    assert answers(folder) == GIVEN | {row["id"]: "sky" for row in rows if row["ask"]}


@pytest.mark.parametrize("sheet_is_later", [True, False])
def test_of_an_unsaved_review_and_the_sheet_the_later_answer_wins(folder, sheet_is_later):
    if not sheet_is_later:
        write(folder / "assignments.csv", corrected(folder))
    with reviewing(folder) as client:
        review_row(client, folder, "02")
    write(folder / "assignments.csv", corrected(folder))

    assert run("edit", folder) == 0

    assert answers(folder)[f"n{ROW}"] == ("sky" if sheet_is_later else "02")
    assert not (folder / ".review.jsonl").exists()


def test_a_folder_under_review_is_not_written_by_a_command(folder, capsys):
    with reviewing(folder):
        assert run("edit", folder) == 2
    assert "under review" in capsys.readouterr().err


def test_settings_carry_on_and_the_card_says_where_the_model_came_from(folder, tmp_path, text_encoder):
    more = write(tmp_path / "week 2.csv", coded_rows(5, seed=1, start=100, labelled=0))
    assert run("edit", folder, "--top-k", 2, "--flag-outliers") == 0
    assert run("update", folder, more, "--out", "next") == 0
    assert run("train", "next", "--no-flag-outliers", "--out", "anew") == 0

    updated, anew = facts(tmp_path / "next"), facts(tmp_path / "anew")
    assert (updated["seed"], updated["top_k"], updated["flag_outliers"]) == (5, 2, True)
    assert (anew["seed"], anew["top_k"], anew["flag_outliers"], anew["encoder"]) == (
        5,
        2,
        False,
        text_encoder,
    )
    assert (anew["answers"], anew["earlier_answers"], anew["accuracy"]) == (0, 12, None)
    assert {"outlier", "confidence_2"} <= set(sheet(tmp_path / "next")[0])
    assert set(groups(tmp_path / "anew")) == set(GIVEN.values())
    card = (tmp_path / "next" / "model" / "README.md").read_text(encoding="utf-8")
    first, second = updated["sources"]
    assert (first["name"], first["rows"], second["name"], second["rows"]) == (
        "rows.csv",
        40,
        "week 2.csv",
        20,
    )
    assert second["sha256"] == hashlib.sha256(more.read_bytes()).hexdigest() and second["sha256"] in card
    assert hashlib.sha256((folder / "model" / "model.safetensors").read_bytes()).hexdigest() in card
    assert "| Answers from a person | 12 |" in card and str(tmp_path) not in card


def test_starting_again_in_a_folder_keeps_its_answers_and_changed_files(
    folder, started, text_encoder, capsys
):
    rows = write(folder / "assignments.csv", corrected(folder)).read_bytes()
    with (folder / "model" / "README.md").open("a", encoding="utf-8") as card:
        card.write("My note.")

    assert (
        run("cluster", started / "rows.csv", "--encoder", text_encoder, "--out", folder, "--overwrite") == 0
    )

    [kept] = folder.glob("history/*-kept")
    assert (kept / "assignments.csv").read_bytes() == rows and "My note." in (kept / "README.md").read_text(
        "utf-8"
    )
    assert len(read(folder / "history" / "answers.csv")) == 12 and str(kept) in capsys.readouterr().err


def test_a_sheet_that_excel_has_locked_stops_the_whole_write(folder, monkeypatch, capsys):
    write(folder / "assignments.csv", corrected(folder))
    before, rename = snapshot(folder), os.replace

    def refuse(source, target):
        if folder / "assignments.csv" in (Path(source), Path(target)):
            raise PermissionError(13, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    assert run("edit", folder) == 2
    assert "open in Excel" in capsys.readouterr().err and snapshot(folder) == before


def test_predict_keeps_a_file_that_was_corrected_and_spares_a_folders_sheet(
    folder, started, tmp_path, capsys
):
    predict = ["predict", folder, started / "rows.csv", "--out"]
    assert run(*predict, "sorted.csv") == run(*predict, "sorted.csv") == 0
    assert not (tmp_path / "history").exists()
    changed = write(tmp_path / "sorted.csv", read(tmp_path / "sorted.csv")[::-1]).read_bytes()

    assert run(*predict, folder / "assignments.csv") == 2
    assert run(*predict, "sorted.csv") == 0

    assert list(snapshot(tmp_path / "history").values()) == [changed]
    assert run(*next_command(capsys.readouterr().out)) == 0
    assert answers(tmp_path / "sorted") == GIVEN


def test_a_folder_that_has_lost_its_hidden_record_still_gives_its_answers(folder):
    write(folder / "assignments.csv", corrected(folder))
    (folder / ".record.json").unlink()

    assert run("edit", folder) == 0

    assert answers(folder) == WITH_SKY


@pytest.mark.parametrize("column", ["confidence", "your_answer"])
def test_new_rows_that_look_like_a_sheet_are_no_copy_of_it(folder, tmp_path, column):
    rows = [row | {column: "0.5"} for row in coded_rows(seed=7, start=100)]

    assert run("update", folder, write(tmp_path / "week.csv", rows), "--out", "week") == 0

    assert [row["id"] for row in sheet(tmp_path / "week")] == [row["id"] for row in rows]
    assert not answers(tmp_path / "week")


def test_only_a_new_fit_changes_the_encoder_and_only_a_change_makes_a_parent(folder):
    before = facts(folder)
    assert run("edit", folder, "--encoder", folder / "absent") == 2
    assert run("ask", folder) == 0
    assert facts(folder) == before


def test_a_non_answer_is_in_no_group_unless_a_person_puts_it_in_one(tmp_path, text_encoder):
    rows = coded_rows(12)
    rows += [
        rows[0] | {"id": f"n{n}", "text": text, "code": code}
        for n, (text, code) in enumerate([("N/A", "-1"), ("?", "unclear")])
    ]
    source, out = write(tmp_path / "rows.csv", rows), tmp_path / "out"

    assert run("train", source, "--labels", "code", "--encoder", text_encoder, "--out", out) == 0
    assert [row["label"] for row in sheet(out)[-2:]] == predicted(out, ["N/A", "?"]) == ["", "unclear"]
    assert run("update", out, source, "--out", tmp_path / "next") == 0
    assert [row["label"] for row in sheet(tmp_path / "next")[-2:]] == ["", "unclear"]
