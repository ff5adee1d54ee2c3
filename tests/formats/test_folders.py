"""Results folders that the releases wrote, with corrections waiting in their sheets and journals.

`folders/1` is of commit 8103b5e, and `folders/2` of 9ea3398. They are never rewritten.
"""

import shutil
from pathlib import Path

import pytest

from support.reviews import reviewing
from support.sheets import answers, change, facts, groups, predicted, read, run, sheet, write

FOLDERS, IMAGES = Path(__file__).parent / "folders", Path(__file__).parent / "v2" / "images"


def released(tmp_path, version, name):
    return shutil.copytree(FOLDERS / str(version) / name, tmp_path / name)


@pytest.mark.parametrize("version", [1, 2])
def test_clusters_open_with_their_corrections_and_journal(tmp_path, version):
    folder = released(tmp_path, version, "clusters")
    rows, content = sheet(folder), (folder / "assignments.csv").read_bytes()
    names = {row["cluster"]: row["cluster_name"] for row in rows[:30]}
    write(folder / "assignments.csv", rows[::-1]) if version == 2 else None

    assert run("edit", folder) == 0

    wanted = {
        "030": "Mine",
        "031": names[rows[31]["cluster"]],
        **({"020": "Reviewed"} if version == 2 else {}),
    }
    sky = "Weather" if version == 2 else "sky"
    assert answers(folder) == {key: name.replace("sky", sky) for key, name in wanted.items()}
    assert set(groups(folder)) | {sky} == {"fruit", "tools", "sport", sky, *answers(folder).values()}
    assert predicted(folder, [row["text"] for row in sheet(folder)]) == groups(folder)
    settings = facts(folder)
    assert (settings["seed"], settings["by"], settings["top_k"]) == (
        (3, ["shop"], 2) if version == 2 else (3, [], 1)
    )
    [earlier] = folder.glob("history/*/assignments.csv")
    assert earlier.read_bytes() == content or read(earlier) == rows[::-1]


def test_corrections_that_the_model_already_held_become_answers(tmp_path):
    folder, old = tmp_path / "old", FOLDERS.parent / "v2"
    shutil.copytree(old / "cc", folder / "model")
    assert run("predict", folder / "model", IMAGES, "--out", folder / "assignments.csv") == 0

    assert run("edit", folder, "--input", IMAGES) == 0

    assert [(row["path"], row["your_answer"]) for row in sheet(folder) if row["your_answer"]] == [
        ("1.png", "Corrected")
    ]


@pytest.mark.parametrize("version", [1, 2])
def test_images_open_once_they_are_found(tmp_path, capsys, version):
    folder = released(tmp_path, version, "photo-clusters")
    assert run("edit", folder) == 2
    assert "--input" in capsys.readouterr().err

    assert run("edit", folder, "--input", IMAGES) == run("edit", folder) == 0

    assert [row["your_answer"] for row in sheet(folder)] == ["Mine", *[""] * 5]


def test_categories_open_with_their_labels_corrections_journal_and_settings(tmp_path, text_encoder):
    folder = released(tmp_path, 2, "categories")
    rows = change(folder, {35: {"text": "my fog, reworded"}})

    assert run("edit", folder, "--encoder", text_encoder) == 0

    given = {row["id"]: row["category"] for row in rows[:12]}
    assert answers(folder) == given | {"020": "things > reviewed", "030": "things > toys"}
    assert [facts(folder)[name] for name in ("seed", "prompt", "labels")] == [7, "about ", ["category"]]


def test_a_review_takes_up_a_released_journal(tmp_path):
    with reviewing(released(tmp_path, 2, "clusters")) as client:
        assert client.settled()["steps"] == 2 and {"Mine", "Reviewed", "Weather"} <= set(client.names())


def test_a_taxonomy_of_format_1_had_no_rows_and_gets_a_whole_folder(tmp_path):
    folder = released(tmp_path, 1, "categories")
    source = write(
        tmp_path / "new.csv",
        [{"id": row["id"], "text": row["text"]} for row in sheet(FOLDERS / "1" / "clusters")],
    )
    before = predicted(folder, [row["text"] for row in read(source)])

    assert run("update", folder, source, "--out", tmp_path / "new") == 0
    assert run("edit", tmp_path / "new", "--rename", "sport=games") == 0

    assert groups(tmp_path / "new") == [name.replace("sport", "games") for name in before]


def test_a_folder_of_a_later_format_is_refused(tmp_path, capsys):
    folder = released(tmp_path, 2, "clusters")
    (folder / ".record.json").write_text('{"contrasort": 99}')
    assert run("edit", folder) == 2
    assert "Upgrade contrasort" in capsys.readouterr().err
