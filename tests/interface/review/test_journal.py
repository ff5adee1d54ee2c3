import errno
import os
import shutil
from pathlib import Path

import pytest

from contrasort import InputError
from contrasort.files.ownership import JOURNAL
from contrasort.files.tables import Table
from contrasort.results.journal import Journal, answers_in
from contrasort.results.rows import Rows
from support.reviews import reviewing
from support.sheets import sheet

ITEMS = ["a", "b", "c"]


def journal_of(folder, items=ITEMS):
    return Journal(folder, Rows(Table(["text"], [[item] for item in items]), items, items), {}, {})


def rows_in(folder, items=ITEMS):
    return [entry["rows"] for entry in journal_of(folder, items).entries]


def filled(folder):
    journal = journal_of(folder)
    for row in range(3):
        journal.add({"do": "skip", "rows": [row]})
    return journal


def test_a_line_torn_anywhere_costs_only_itself(tmp_path):
    filled(tmp_path)
    whole = (tmp_path / JOURNAL).read_bytes()
    for length in range(whole[:-1].rindex(b"\n") + 1, len(whole), 7):
        (tmp_path / JOURNAL).write_bytes(whole[:length])
        journal_of(tmp_path).add({"do": "skip", "rows": [0, 2]})
        assert rows_in(tmp_path) == [[0], [1], [0, 2]]


def test_an_undo_lasts_and_a_damaged_line_is_told(tmp_path, caplog):
    journal = filled(tmp_path)
    with (tmp_path / JOURNAL).open("ab") as file:
        file.write(b"\0\0\0\n[1]\n")
    journal.withdraw(journal.entries[-1]["id"])
    assert rows_in(tmp_path) == [[0], [1]] and caplog.text.count("is damaged") == 2


def test_rows_are_found_again_in_a_sheet_that_was_sorted_or_cut(tmp_path, caplog):
    filled(tmp_path)
    assert rows_in(tmp_path, ["c", "a"]) == [[1], [0]] and "no longer has" in caplog.text


def test_each_row_keeps_its_own_label_when_some_of_a_step_are_gone(tmp_path):
    journal_of(tmp_path).add({"do": "answer", "rows": [0, 1, 2], "labels": [["A"], ["B"], ["C"]]})
    assert answers_in(journal_of(tmp_path, ["c", "a"]).entries) == {0: ("C",), 1: ("A",)}


def test_another_file_of_that_name_is_left_alone(tmp_path):
    (tmp_path / JOURNAL).write_text("my notes")
    with pytest.raises(InputError, match="Move it away"):
        journal_of(tmp_path)
    assert (tmp_path / JOURNAL).read_text() == "my notes"


def test_an_answer_that_does_not_reach_the_disk_is_not_taken(clusters, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with reviewing(clusters) as client:
        client.edit("rename", "sky", to="Weather")
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", full)
            for path in ("/step", "/save"):
                status, reply = client.send("POST", path, {"do": "split", "groups": [0]})
                assert status == 500 and "No space left" in reply["error"]
        assert client.settled()["steps"] == len(journal_of(clusters).entries) == 1
        client.post("/save")


def test_a_kill_at_any_step_of_save_neither_loses_an_answer_nor_repeats_it(clusters, tmp_path, monkeypatch):
    moments = []

    def watched(move):
        def moved(source, target):
            result = move(source, target)
            if Path(target).parent == clusters:
                moments.append(shutil.copytree(clusters, tmp_path / f"killed {len(moments)}"))
            return result

        return moved

    with reviewing(clusters) as client:
        client.edit("split", "fruit")
        shown = client.names()
        with monkeypatch.context() as patch:
            for name in ("replace", "rename"):
                patch.setattr(Path, name, watched(getattr(Path, name)))
            patch.setattr(
                "contrasort.results.writer.keep_added_files",
                lambda *folders: moments.append(shutil.copytree(clusters, tmp_path / "killed early")),
            )
            client.post("/save")

    assert len(moments) >= 7
    for folder in moments:
        with reviewing(folder) as client:
            assert client.names() == shown
            assert client.settled()["steps"] == (folder is moments[0])
            assert ([row["cluster_name"] for row in sheet(folder)] == shown) == (folder is not moments[0])
            if folder is moments[0]:
                client.post("/save")
        assert not [*folder.glob(".unfinished"), *folder.glob("*.partial")]


def test_a_save_that_fails_halfway_changes_nothing_and_can_be_repeated(clusters, monkeypatch):
    before, move = sheet(clusters), Path.replace

    def refuse(source, target):
        if source == clusters / "model":
            raise PermissionError(errno.EACCES, "Permission denied")
        return move(source, target)

    with reviewing(clusters) as client:
        client.edit("rename", "sky", to="Weather")
        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", refuse)
            assert "cannot be replaced" in client.send("POST", "/save", {})[1]["error"]
        assert sheet(clusters) == before
        client.post("/save")
    assert "Weather" in {row["cluster_name"] for row in sheet(clusters)}
