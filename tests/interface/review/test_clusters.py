import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from contrasort import InputError, TextClusterer
from contrasort.cli import main
from contrasort.review.learning import Snapshot
from support.reports import embedded_data
from support.reviews import reviewing
from support.sheets import FILES, answers, groups, read, rewrite_sheet, run, sheet, write
from support.tiny import topic_texts

RELEASED = Path(__file__).parents[2] / "formats" / "v1"


def rows_of(names, name):
    return [row for row, own in enumerate(names) if own == name]


def keys_in_report(folder):
    return {
        group["name"]: group["key"] for group in embedded_data(folder / "report.html")["sorting"]["groups"]
    }


@contextmanager
def model_held_up():
    """Nothing is learnt until the block ends."""
    may_learn, learn = threading.Event(), Snapshot.after
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Snapshot, "after", lambda *arguments: may_learn.wait() and learn(*arguments))
        try:
            yield
        finally:
            may_learn.set()


def test_what_the_page_shows_is_what_save_writes_and_the_model_predicts(clusters):
    with reviewing(clusters) as client:
        before = client.names()
        moved = rows_of(before, "fruit")[:3]
        state = client.answer(moved, "Ripe")
        changed = {
            row: [old]
            for row, (old, new) in enumerate(zip(before, client.names(), strict=True))
            if old != new
        }
        assert dict(client.get("/sorting")["moved"]) == changed
        assert state["news"].startswith(f"Put 3 rows in “Ripe”. {len(changed) - 3} other row")
        client.edit("rename", "sky", to="Weather")
        client.edit("merge", "tools", to="Weather")
        assert client.edit("split", "sport")["news"].startswith("Split “sport”: ")
        shown, keys = client.names(), client.group_keys()
        assert groups(clusters) == before
        state = client.post("/save")

    assert (state["unsaved"], state["undo"]) == (False, None)
    assert {shown[row] for row in moved} == {"Ripe"} and len(set(shown) - {""}) == 5
    assert {shown[row] for row in rows_of(before, "tools") + rows_of(before, "sky")} == {"Weather"}
    assert 2 * shown.count("sport") >= before.count("sport"), "the larger half keeps the name"
    assert groups(clusters) == shown and keys_in_report(clusters) == keys
    texts = [row["note"].removeprefix("'") for row in sheet(clusters)]
    assert TextClusterer.from_pretrained(clusters / "model").predict_columns(texts)["cluster_name"] == shown
    assert "Clusters in rows.csv" in (clusters / "report.html").read_text(encoding="utf-8")
    assert {path.name for path in clusters.iterdir()} == {*FILES, "history"}


def test_undo_and_redo_go_back_and_forth_exactly_and_no_step_lays_out_the_map_again(clusters, monkeypatch):
    monkeypatch.setattr("contrasort.review.session.KEPT_FOR_UNDO", 2)
    with reviewing(clusters) as client:
        monkeypatch.setattr("contrasort.report.layout.project", None)

        def shown():
            return client.group_keys(), client.names(), client.get("/sorting")["confidence"]

        seen = [shown()]
        for step in (
            lambda: client.answer(rows_of(client.names(), "sky")[:2], "fruit"),
            lambda: client.edit("split", "sport"),
            lambda: client.edit("merge", "sky", to="tools"),
            lambda: client.edit("rename", "tools", to="Other"),
            lambda: client.edit("remove", "sport"),
        ):
            assert step()["problem"] == "" and shown() != seen[-1]
            seen.append(shown())
        for earlier in reversed(seen[:-1]):
            assert client.undo()["news"].startswith("Undone: ") and shown() == earlier
        assert client.send("POST", "/undo", {"id": "any"})[0] == 409
        for later in seen[1:]:
            client.undo("redo")
            assert shown() == later
        client.undo()
        assert client.edit("rename", "fruit", to="Food")["redo"] is None


def test_steps_that_come_before_the_model_is_ready_show_at_once_and_are_all_learnt(clusters):
    with reviewing(clusters) as client:
        first, sky = client.group_keys(), rows_of(client.names(), "sky")
        with model_held_up():
            client.edit("merge", "fruit", to="sport", wait=False)
            client.edit("rename", "sky", to="fruit", wait=False)
            client.edit("split", "tools", wait=False)
            client.answer(sky[:1], "Mine", wait=False)
            client.edit("rename", "Mine", to="Ours", wait=False)
            assert client.send("POST", "/step", {"do": "split", "groups": [first["tools"]]})[0] == 409
            assert client.send("POST", "/step", {"do": "split", "groups": [first["fruit"]]})[0] == 409
            early = client.group_keys()
            assert [client.names()[row] for row in sky[:2]] == ["Ours", "fruit"]
        state = client.settled()
        assert (state["steps"], state["problem"]) == (5, "") and client.names()[sky[0]] == "Ours"
        assert early.items() < client.group_keys().items() and early["fruit"] == first["sky"]


def test_a_stale_tab_neither_overwrites_nor_undoes_what_it_has_not_seen(clusters):
    with reviewing(clusters) as client:
        seen = client.settled()["version"]
        first = client.answer([0], "sport", tab="one", seen=seen)["undo"]["id"]
        now = client.answer([0], "sky", tab="one", seen=seen)["version"]
        status, reply = client.send(
            "POST", "/step", {"do": "answer", "rows": [0], "labels": [["fruit"]], "tab": "two", "seen": seen}
        )
        assert status == 409 and "Another tab has just put row 1 in “sky”" in reply["error"]
        assert client.send("POST", "/undo", {"id": first})[0] == 409
        assert client.answer([0], "fruit", tab="two", seen=now)["steps"] == 3


def test_only_the_step_that_the_model_refuses_is_withdrawn(clusters, monkeypatch):
    edit = TextClusterer.edit

    def refuse(self, *, move, **edits):
        if 12 in move:
            raise InputError("No.")
        return edit(self, move=move, **edits)

    with reviewing(clusters) as client:
        monkeypatch.setattr(TextClusterer, "edit", refuse)
        with model_held_up():
            for row in range(10, 15):
                client.answer([row], "sky", wait=False)
        state = client.settled()
    assert (state["problem"], state["steps"]) == ("Could not put row 13 in “sky”. No.", 4)


def test_an_answer_is_taken_back_and_unsaved_steps_reach_the_next_command_however_often_it_runs(clusters):
    with reviewing(clusters) as client:
        known = answers(clusters)
        client.answer([100, 101], "(none)")
        client.answer([100])
        client.edit("remove", "tools")
    assert run("edit", clusters) == run("edit", clusters) == 0
    assert answers(clusters) == {key: name for key, name in known.items() if name != "tools"} | {
        "101": "(none)"
    }
    assert "tools" not in groups(clusters)


def test_checks_whose_answers_go_with_a_removed_cluster_are_asked_again_first(clusters):
    with reviewing(clusters) as client:
        checked = []
        for name in ("sky", "fruit", "sky"):
            checked.append(client.settled("checks")["question"]["row"])
            client.answer(checked[-1:], name, asked="check")
        client.post("/save")
    with reviewing(clusters) as client:
        assert client.edit("remove", "sky")["checks"] == 1
        for row in checked[::2]:
            assert client.settled("checks")["question"]["row"] == row
            state = client.answer([row], "tools", asked="check")
    assert state["checks"] == 3


def test_keys_outlast_commands_and_an_update_marks_its_new_clusters(clusters, tmp_path):
    first = keys_in_report(clusters)
    assert run("edit", clusters, "--remove", "sky", "--rename", "fruit=Food") == 0
    assert keys_in_report(clusters) == {
        "Food": first["fruit"],
        "tools": first["tools"],
        "sport": first["sport"],
    }

    source = write(tmp_path / "next.csv", [{"note": text} for text in topic_texts(40, seed=1)[0]])
    assert run("update", clusters, source, "--out", tmp_path / "next") == 0
    shown = embedded_data(tmp_path / "next" / "report.html")["sorting"]["groups"]
    [new] = [group for group in shown if group["isNew"]]
    assert new["key"] not in first.values()
    assert [row["name"] for row in read(tmp_path / "next" / "clusters.csv") if row["new"]] == [new["name"]]


def test_a_review_has_the_columns_that_identify_people_and_the_report_does_not(clusters):
    rewrite_sheet(clusters, [row | {"Email": "someone@example.org"} for row in sheet(clusters)])
    with reviewing(clusters) as client:
        assert b'["Email",' in client.get("/")
        client.post("/save")
    page = embedded_data(clusters / "report.html")["page"]
    assert ([name for name, _ in page["cells"]], page["private"]) == (
        ["id", "note", "topic", "known"],
        ["Email"],
    )


def test_a_sheet_changed_meanwhile_is_not_overwritten_and_a_restart_takes_in_both(clusters):
    rows = sheet(clusters)
    mine, theirs = (
        rows[rows_of([row["cluster_name"] for row in rows], name)[0]] for name in ("sky", "tools")
    )
    with reviewing(clusters) as client:
        client.answer([rows.index(mine)], "fruit")
        theirs["cluster_name"] = "sport"
        rewrite_sheet(clusters, rows[::-1])
        status, reply = client.send("POST", "/save", {})
        assert status == 400 and "assignments.csv has changed" in reply["error"]
        assert sheet(clusters) == rows[::-1]
    with reviewing(clusters) as client:
        client.post("/save")

    saved = {row["id"]: row["cluster_name"] for row in sheet(clusters)}
    assert (saved[mine["id"]], saved[theirs["id"]]) == ("fruit", "sport")


def test_images_are_moved_their_links_follow_and_numbered_names_stay(photos, image_encoder, tmp_path):
    out = tmp_path / "out"
    flags = ["--clusters", "3", "--links", "--encoder", str(image_encoder), "--out", str(out)]
    assert main(["cluster", str(photos), *flags]) == 0
    with reviewing(out) as client:
        assert client.get("/image/small/35").startswith(b"\xff\xd8")
        assert client.send("GET", "/image/large/36")[0] == 404
        before = client.names()
        client.edit("merge", "cluster 0", to="cluster 1")
        assert client.names() == [name.replace("0", "1") for name in before]
        client.edit("split", "cluster 1")
        assert len(client.group_keys()) == 3 and rows_of(client.names(), "cluster 2") == rows_of(
            before, "cluster 2"
        )
        assert "Put image 1 in “Best”" in client.answer([0], "Best")["news"]
        client.post("/save")
    assert sheet(out)[0]["cluster_name"] == "Best" and any((out / "clusters").glob("* Best/*"))


def released(method, source, folder):
    """A folder as the first release left it: a model, and a sheet without a record."""
    shutil.copytree(RELEASED / method, folder / "model")
    assert (
        main(["predict", str(folder / "model"), str(source), "--out", str(folder / "assignments.csv")]) == 0
    )
    return folder


def test_a_released_folder_of_texts_opens(tmp_path, trained):
    folder = released("sccl", trained["sccl"].source, tmp_path / "old")
    with reviewing(folder) as client:
        client.answer([0], "Mine")
        client.post("/save")
    assert sheet(folder)[0]["cluster_name"] == "Mine"


def test_a_released_folder_of_images_needs_to_be_told_where_they_are(tmp_path, capsys):
    folder = released("cc-paper", RELEASED / "images", tmp_path / "old")
    assert main(["review", str(folder), "--no-browser"]) == 2
    assert "Give them with --input" in capsys.readouterr().err
    with reviewing(folder, images=str(RELEASED / "images")) as client:
        status, reply = client.send("POST", "/step", {"do": "answer", "rows": [0], "labels": [["New"]]})
        assert status == 400 and "can only be renamed" in reply["error"]
        client.edit("rename", client.names()[0], to="Mine")
        client.post("/save")
    assert sheet(folder)[0]["cluster_name"] == "Mine"
