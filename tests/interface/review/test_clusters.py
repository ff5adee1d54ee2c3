import shutil
from pathlib import Path

import pytest

from contrasort import InputError, TextClusterer
from contrasort.cli import main
from contrasort.review import clusters as cluster_review
from support.reports import embedded_data
from support.reviews import reviewing
from support.sheets import FILES, rewrite_sheet, sheet

RELEASED = Path(__file__).parents[2] / "formats" / "v1"


def rows_of(names, name):
    return [row for row, own in enumerate(names) if own == name]


def test_what_the_page_shows_is_what_save_writes_and_the_model_predicts(clusters):
    with reviewing(clusters) as client:
        before = client.names()
        moved = rows_of(before, "fruit")[:3]
        state = client.answer("move", rows=moved, to="Ripe", new=True)
        changed = sum(old != new for old, new in zip(before, client.names(), strict=True))
        assert (state["moved"], state["followed"]) == (3, changed - 3)
        assert state["news"].startswith("Moved 3 rows to “Ripe”, and ")
        client.answer("rename", cluster="sky", to="Weather")
        client.answer("merge", cluster="tools", to="Weather")
        assert client.answer("split", cluster="sport")["news"].startswith("Split “sport” into")
        shown = client.names()
        assert [row["cluster_name"] for row in sheet(clusters)] == before
        state = client.post("/save")

    assert (state["unsaved"], state["undo"]) == (False, None)
    assert {shown[row] for row in moved} == {"Ripe"} and len(set(shown) - {""}) == 5
    assert {shown[row] for row in rows_of(before, "tools") + rows_of(before, "sky")} == {"Weather"}
    assert [row["cluster_name"] for row in sheet(clusters)] == shown
    texts = [row["note"].removeprefix("'") for row in sheet(clusters)]
    assert TextClusterer.from_pretrained(clusters / "model").predict_columns(texts)["cluster_name"] == shown
    assert "Ripe" in embedded_data(clusters / "report.html")["names"]
    assert "Clusters in rows.csv" in (clusters / "report.html").read_text(encoding="utf-8")
    assert {path.name for path in clusters.iterdir()} == {*FILES, "history"}


def test_undo_goes_back_exactly_and_no_action_lays_out_the_map_again(clusters, monkeypatch):
    monkeypatch.setattr(cluster_review, "KEPT_FOR_UNDO", 2)
    with reviewing(clusters) as client:
        monkeypatch.setattr("contrasort.report.clusters.project", None)

        def shown():
            changes = client.get("/changes")
            return [changes[key] for key in ("names", "cluster", "confidence", "anchors")]

        seen = []
        for do, fields in [
            ("move", {"rows": rows_of(client.names(), "sky")[:2], "to": "fruit"}),
            ("split", {"cluster": "sport"}),
            ("merge", {"cluster": "sky", "to": "tools"}),
            ("rename", {"cluster": "tools", "to": "Other"}),
        ]:
            seen.append(shown())
            assert client.answer(do, **fields)["problem"] == ""
            assert shown() != seen[-1]
        for earlier in reversed(seen):
            assert client.undo()["news"].startswith("Undone: ")
            assert shown() == earlier
        assert client.send("POST", "/undo", {"id": "any"})[0] == 409


def test_a_stale_tab_neither_opens_a_cluster_nor_undoes_what_it_has_not_seen(clusters):
    with reviewing(clusters) as client:
        first = client.answer("rename", cluster="sky", to="Weather")["undo"]["id"]
        client.answer("rename", cluster="fruit", to="sky")
        for path, body in [
            ("/answer", {"do": "move", "rows": [0], "to": "fruit"}),
            ("/answer", {"do": "move", "rows": [0], "to": "sky", "naming": 0}),
            ("/undo", {"id": first}),
        ]:
            assert client.send("POST", path, body)[0] == 409
        assert client.settled()["answers"] == 2


def test_an_answer_that_the_model_refuses_is_withdrawn_with_the_reason(clusters):
    with reviewing(clusters) as client:
        client.answer("move", rows=[0], to="Alone", new=True)
        others = rows_of(client.names(), "Alone")[1:]
        if others:
            client.answer("move", rows=others, to="sport")
        status, reply = client.send("POST", "/answer", {"do": "split", "cluster": "Alone"})
        assert (status, reply) == (400, {"error": "“Alone” is too small to split."})

        with pytest.MonkeyPatch.context() as patch:

            def refuse(*arguments, **options):
                raise InputError("No.")

            patch.setattr(TextClusterer, "edit", refuse)
            state = client.answer("split", cluster="sky")
        assert (state["problem"], state["answers"]) == ("Could not split “sky”. No.", 1 + bool(others))


def test_a_sheet_changed_meanwhile_is_not_overwritten_and_a_restart_takes_in_both(clusters):
    rows = sheet(clusters)
    mine, theirs = (
        rows[rows_of([row["cluster_name"] for row in rows], name)[0]] for name in ("sky", "tools")
    )
    with reviewing(clusters) as client:
        client.answer("move", rows=[rows.index(mine)], to="fruit")
        theirs["cluster_name"] = "sport"
        rewrite_sheet(clusters, rows[::-1])
        status, reply = client.send("POST", "/save")
        assert status == 400 and "assignments.csv has changed" in reply["error"]
        assert sheet(clusters) == rows[::-1]
    with reviewing(clusters) as client:
        client.post("/save")

    saved = {row["id"]: row["cluster_name"] for row in sheet(clusters)}
    assert (saved[mine["id"]], saved[theirs["id"]]) == ("fruit", "sport")


def test_images_are_moved_and_their_links_follow(photos, image_encoder, tmp_path):
    out = tmp_path / "out"
    flags = ["--clusters", "3", "--links", "--encoder", str(image_encoder), "--out", str(out)]
    assert main(["cluster", str(photos), *flags]) == 0
    with reviewing(out) as client:
        assert client.get("/thumbnail/35").startswith(b"\xff\xd8")
        assert client.send("GET", "/thumbnail/36")[0] == 404
        assert "Moved 1 image to “Best”" in client.answer("move", rows=[0], to="Best", new=True)["news"]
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
        client.answer("move", rows=[0], to="Mine", new=True)
        client.post("/save")
    assert sheet(folder)[0]["cluster_name"] == "Mine"


def test_a_released_folder_of_images_needs_to_be_told_where_they_are(tmp_path, capsys):
    folder = released("cc-paper", RELEASED / "images", tmp_path / "old")
    assert main(["review", str(folder), "--no-browser"]) == 2
    assert "Give them with --input" in capsys.readouterr().err
    with reviewing(folder, images=str(RELEASED / "images")) as client:
        status, reply = client.send("POST", "/answer", {"do": "move", "rows": [0], "to": "New", "new": True})
        assert status == 400 and "can only be renamed" in reply["error"]
        client.answer("rename", cluster=client.names()[0], to="Mine")
        client.post("/save")
    assert sheet(folder)[0]["cluster_name"] == "Mine"
