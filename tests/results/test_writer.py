"""A write is all or nothing, and the history is bounded, but never at the cost of an answer."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from contrasort import InputError
from contrasort.files.disk import digest
from contrasort.results.answers import Answer
from contrasort.results.history import MOST_ENTRIES
from contrasort.results.record import Record
from contrasort.results.writer import Destination, claim_folder, settle
from support.sheets import read, snapshot

FILES = ("assignments.csv", "report.html", "run.json")


def write_round(out, number, *, answer="a", meanwhile=lambda: None):
    with claim_folder(out, inputs=[], extras=[]) as space:
        (space.results / "assignments.csv").write_text(f"your_answer,row_id\n{number}")
        (space.results / "report.html").write_text(f"<title>{number} · contrasort</title>", encoding="utf-8")
        (space.results / "run.json").write_text(f'{{"contrasort": 3, "round": {number}}}')
        digests = {name: digest(space.results / name) for name in FILES}
        Record(answers={"row": Answer((answer,), "=text")}, digests=digests).write(space.results)
        meanwhile()


def rounds_in(folder):
    return {"2" in (folder / name).read_text(encoding="utf-8") for name in FILES}


@pytest.fixture
def out(tmp_path):
    write_round(out := Destination(tmp_path / "out", overwrite=True), 1)
    (out.path / "assignments.csv").write_text("your_answer,row_id\nmine")
    return out


def test_a_kill_after_any_rename_is_finished_later_and_keeps_the_changed_sheet(out, tmp_path, monkeypatch):
    moments, rename = [], os.replace

    def watched(source, target):
        rename(source, target)
        moments.append(shutil.copytree(out.path, tmp_path / f"killed {len(moments)}"))

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", watched)
        write_round(out, 2)

    assert len(moments) >= 9
    for folder in moments:
        settle(folder)
        assert rounds_in(folder) == {True} and not (folder / ".unfinished").exists()
        assert b"your_answer,row_id\nmine" in snapshot(folder / "history").values()


@pytest.mark.parametrize("name", [*FILES, ".record.json"])
def test_a_file_that_cannot_be_replaced_undoes_the_others(out, monkeypatch, name):
    before, rename = snapshot(out.path), os.replace

    def refuse(source, target):
        if Path(source) == out.path / name:
            raise PermissionError(13, "Permission denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(InputError, match=f"{name} cannot be replaced"):
        write_round(out, 2)
    assert snapshot(out.path) == before


def test_a_sheet_that_is_saved_during_the_run_is_not_replaced(out):
    sheet = out.path / "assignments.csv"
    with pytest.raises(InputError, match="has changed meanwhile"):
        write_round(
            replace(out, read={sheet.name: digest(sheet)}), 2, meanwhile=lambda: sheet.write_text("later")
        )
    assert sheet.read_text() == "later" and rounds_in(out.path) == {False}


def test_sheets_that_were_learnt_expire_but_no_answer_and_no_unread_sheet_does(out):
    write_round(out, 0)
    for number in range(2 * MOST_ENTRIES):
        (out.path / "assignments.csv").write_text(f"change {number}")
        write_round(replace(out, taken_in=["assignments.csv"]), number, answer=f"answer {number % 15}")

    sheets = [path.read_text() for path in sorted(out.path.glob("history/*/assignments.csv"))]
    assert sheets == ["your_answer,row_id\nmine", *(f"change {number}" for number in range(10, 20))]
    earlier = read(out.path / "history" / "answers.csv")
    assert [row["your_answer"] for row in earlier] == ["a", *(f"answer {number}" for number in range(15))]
    assert earlier[0]["item"] == "'=text"
