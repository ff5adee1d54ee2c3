import json
import shutil

import pytest
from PIL import Image

from contrasort import ImageClusterer, TextClusterer
from support.isolated import run_without_contrasort
from support.reviews import reviewing
from support.sheets import change, run, sheet
from support.tiny import topic_texts
from support.trained import write_csv

KNOWN = 8


@pytest.fixture
def old(clustered, tmp_path):
    """The clusters fruit, tools, sport and sky, free to change. The last row is blank, and 8 are known."""
    return shutil.copytree(clustered, tmp_path / "old")


def rows_in(folder, name):
    """The last first, as the first rows have answers."""
    return [at for at, row in enumerate(sheet(folder)) if row["cluster_name"] == name and at < 120][::-1]


def ids(folder):
    return {row["cluster_name"]: row["cluster"] for row in sheet(folder)}


def config_of(folder):
    return json.loads((folder / "model" / "config.json").read_text())


def test_an_id_a_name_or_a_new_name_moves_a_row_and_the_saved_model_agrees(old, tmp_path):
    before, known, (first, second, third, *_) = sheet(old), ids(old), rows_in(old, "fruit")
    wanted = {first: "sky", second: "tools", third: "Odd ones"}
    cells = [{"cluster": known["sky"]}, {"cluster_name": " TOOLS "}, {"cluster_name": "Odd ones"}]
    change(old, dict(zip(wanted, cells, strict=True)))

    assert run("edit", old, "--out", tmp_path / "new") == 0

    after = sheet(tmp_path / "new")
    assert {row: after[row]["cluster_name"] for row in wanted} == wanted
    assert ids(tmp_path / "new") == known | {"Odd ones": "4"}
    moved = [a["cluster_name"] for a, b in zip(before, after, strict=True) if a["cluster"] != b["cluster"]]
    assert set(moved) == {"fruit"} and len(rows_in(tmp_path / "new", "fruit")) >= 15
    texts = [row["note"] for row in after[:120]]
    code = (
        "import json; from transformers import AutoModel\n"
        "model = AutoModel.from_pretrained('new/model', trust_remote_code=True)\n"
        f"print(json.dumps([model.predict([text])[0]['cluster_name'] for text in {texts!r}]))"
    )
    assert run_without_contrasort(code, tmp_path) == [row["cluster_name"] for row in after[:120]]
    saved = b"".join(path.read_bytes() for path in (tmp_path / "new" / "model").iterdir())
    assert not any(texts[row].encode() in saved for row in wanted)
    assert [config_of(folder)["num_corrections"] for folder in (old, tmp_path / "new")] == [KNOWN, KNOWN + 3]


def test_a_correction_survives_a_merge_a_split_and_an_update_and_can_be_taken_back(old, tmp_path):
    row, known = rows_in(old, "fruit")[0], ids(old)
    text = change(old, {row: {"cluster_name": "sky"}})[row]["note"]
    more = write_csv(tmp_path / "more.csv", [["note"], *zip(topic_texts(10, seed=3)[0])])
    changes = ["--merge", f"{known['tools']},{known['sport']}", "--split", known["fruit"]]

    assert run("edit", old, "--out", tmp_path / "a") == 0
    assert run("edit", tmp_path / "a", "--out", tmp_path / "b", *changes) == 0
    assert run("update", tmp_path / "b", more, "--out", tmp_path / "c") == 0
    assert TextClusterer.from_pretrained(tmp_path / "c").predict_columns([text])["cluster_name"] == ["sky"]

    change(tmp_path / "a", {row: {"cluster_name": "fruit"}})
    assert run("edit", tmp_path / "a", "--out", tmp_path / "d") == 0
    assert sheet(tmp_path / "d")[row]["cluster_name"] == "fruit"
    assert config_of(tmp_path / "d")["num_corrections"] == KNOWN + 1


@pytest.mark.parametrize("command", ["update", "edit"])
def test_changed_cells_are_taken_beside_another_change(old, tmp_path, command):
    row = rows_in(old, "fruit")[0]
    text = change(old, {row: {"cluster_name": "sky"}})[row]["note"]
    more = write_csv(tmp_path / "more.csv", [["note"], ["rain fog snow"]])
    other = [more] if command == "update" else ["--rename", f"{ids(old)['sport']}=Games"]

    assert run(command, old, *other, "--out", tmp_path / "new") == 0

    assert TextClusterer.from_pretrained(tmp_path / "new").predict_columns([text])["cluster_name"] == ["sky"]


def test_an_id_in_the_name_cell_is_no_new_name_and_an_emptied_cluster_goes(old, tmp_path, capsys):
    known = ids(old)
    change(old, {row: {"cluster_name": known["sport"]} for row in rows_in(old, "sky")})

    assert run("edit", old, "--out", tmp_path / "new") == 0

    assert "has no rows left" in capsys.readouterr().out
    assert set(config_of(tmp_path / "new")["cluster_names"]) == {"fruit", "tools", "sport"}
    assert (
        rows_in(tmp_path / "new", "sport")
        == sorted(rows_in(old, "sport") + rows_in(old, known["sport"]))[::-1]
    )


def test_an_edit_takes_in_what_a_review_has_not_saved(old):
    with reviewing(old) as client:
        client.edit("rename", "sky", to="Weather")

    assert run("edit", old, "--rename", "fruit=First") == 0

    assert set(ids(old)) == {"First", "Weather", "tools", "sport", ""}


def test_a_new_name_on_every_row_of_a_cluster_renames_it(old, tmp_path):
    known = ids(old)
    change(old, {row: {"cluster_name": "Weather"} for row in rows_in(old, "sky")})

    assert run("edit", old, "--out", tmp_path / "new") == 0

    assert ids(tmp_path / "new") == {name.replace("sky", "Weather"): key for name, key in known.items()}
    assert config_of(tmp_path / "new")["num_corrections"] == KNOWN


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({0: {"cluster": "9"}}, "There is no cluster 9, which line 2"),
        ({0: {"cluster": "-1"}}, "only blank rows have"),
        ({121: {"cluster_name": "sky"}}, "line 123"),
        ({120: {"cluster": "1", "cluster_name": "Other"}}, "Make them agree"),
    ],
)
def test_a_cell_that_cannot_be_followed_gets_one_message(old, tmp_path, capsys, cells, message):
    change(old, cells)

    assert run("edit", old, "--out", tmp_path / "new") == 2

    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_an_image_is_corrected_without_naming_the_images_again(photos, image_encoder, tmp_path, capsys):
    assert run("cluster", photos, "--clusters", 3, "--encoder", image_encoder, "--out", tmp_path / "a") == 0
    path = change(tmp_path / "a", {0: {"cluster_name": "Blurred"}})[0]["path"]

    assert run("edit", tmp_path / "a", "--out", tmp_path / "b") == 0
    answer = ImageClusterer.from_pretrained(tmp_path / "b").predict_columns([Image.open(photos / path)])
    assert answer["cluster_name"] == [sheet(tmp_path / "b")[0]["cluster_name"]] == ["Blurred"]

    moved = photos.rename(tmp_path / "moved")
    assert run("edit", tmp_path / "a", "--out", tmp_path / "c") == 2
    assert "--input" in capsys.readouterr().err
    assert run("edit", tmp_path / "a", "--out", tmp_path / "c", "--input", moved) == 0
    assert sheet(tmp_path / "c") == sheet(tmp_path / "b")


def test_fine_tuning_needs_a_correction_and_keeps_it(old, trained, tmp_path, capsys):
    assert run("edit", trained["sccl"].out, "--fine-tune", "--out", tmp_path / "new") == 2
    assert "No row has been corrected" in capsys.readouterr().err
    row = rows_in(old, "fruit")[0]
    change(old, {row: {"cluster_name": "sky"}})

    assert run("edit", old, "--fine-tune", "--out", tmp_path / "new") == 0

    said = capsys.readouterr().out
    assert "Corrected 1 row" in said and "Fine-tuned on the corrections" in said
    assert row in rows_in(tmp_path / "new", "sky")
    assert config_of(tmp_path / "new")["cluster_names"] == config_of(old)["cluster_names"]
    assert run("edit", tmp_path / "new" / "model", "--fine-tune", "--out", tmp_path / "again") == 0
    assert row in rows_in(tmp_path / "again", "sky")
