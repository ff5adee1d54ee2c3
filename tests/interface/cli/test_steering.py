import csv
import json
import shutil

import pytest
from PIL import Image

from contrasort import HierarchicalClassifier, ImageClusterer, TextClusterer
from contrasort.cli import main
from support.isolated import run_without_contrasort
from support.tiny import topic_texts
from support.tiny_images import save_image_folder


def run(*arguments):
    return main(list(map(str, arguments)))


def rows_of(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def config_of(folder):
    return json.loads((folder / "model" / "config.json").read_text())


def test_known_rows_name_their_clusters(clustered):
    assert all(row["cluster_name"] == row["topic"] for row in rows_of(clustered / "assignments.csv"))


def test_update_then_edit_write_what_the_saved_model_predicts_without_contrasort(
    without_sky, tmp_path, capsys
):
    without_sky[0].save_pretrained(tmp_path / "old")
    texts, untouched = topic_texts(40)[0], contents(tmp_path / "old")
    (tmp_path / "more.txt").write_text("\n".join(texts))

    assert run("update", tmp_path / "old", tmp_path / "more.txt", "--out", tmp_path / "new") == 0
    assert "Opened 3 " in capsys.readouterr().out
    changes = ["--merge", "0,1", "--split", "3", "--split", "2", "--rename", "1=Two = one"]
    assert run("edit", tmp_path / "new", "--out", tmp_path / "edited", *changes) == 0

    assert contents(tmp_path / "old") == untouched
    assert (tmp_path / "new" / "report.html").is_file() and (tmp_path / "edited" / "report.html").is_file()
    code = (
        "import json; from transformers import AutoModel\n"
        "model = AutoModel.from_pretrained('edited/model', trust_remote_code=True)\n"
        f"print(json.dumps(model.predict({texts!r})))"
    )
    written = rows_of(tmp_path / "edited" / "assignments.csv")
    for row, answer in zip(written, run_without_contrasort(code, tmp_path), strict=True):
        assert (int(row["cluster"]), row["cluster_name"]) == (answer["cluster"], answer["cluster_name"])
        assert float(row["confidence"]) == pytest.approx(answer["confidence"], abs=0.002)
    assert {row["cluster"] for row in written} == set("01234")
    assert config_of(tmp_path / "edited")["cluster_names"][0] == "Two = one"
    saved = b"".join(contents(tmp_path / "edited" / "model").values())
    assert not any(text.encode() in saved for text in texts if len(text.split()) > 5)


def test_an_edit_rewrites_the_assignments_beside_the_model_cell_for_cell(clustered, tmp_path):
    assert run("edit", clustered / "model", "--out", tmp_path, "--rename", "0==SUM(A1)") == 0

    before, after = rows_of(clustered / "assignments.csv"), rows_of(tmp_path / "assignments.csv")
    for row in (row for row in before if row["cluster"] == "0"):
        row |= {"cluster_name": "'=SUM(A1)", "your_answer": row["your_answer"] and "'=SUM(A1)"}
    assert after == before


def test_a_bare_model_is_merged_without_rows_and_loses_its_old_scores(clustered, tmp_path, capsys):
    shutil.copytree(clustered / "model", tmp_path / "bare")

    assert run("edit", tmp_path / "bare", "--out", tmp_path / "a", "--split", "0") == 2
    assert "--input" in capsys.readouterr().err
    assert run("edit", tmp_path / "bare", "--out", tmp_path / "a", "--merge", "2,3") == 0

    assert [path.name for path in (tmp_path / "a").iterdir()] == ["model"]
    assert TextClusterer.from_pretrained(tmp_path / "a").n_clusters_ == 3
    assert config_of(clustered)["training_run"]["scores"]
    assert not config_of(tmp_path / "a")["training_run"]["scores"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("edit {0} --out {0}/model/inner --merge 0,1", "inside the model"),
        ("edit {0} --out {1} --merge 0,9", "no cluster 9"),
        ("edit {0} --out {1} --rename 0=a --rename 0=b", "renamed twice"),
        ("update {0} {1}/absent.csv --out {1}", "absent.csv"),
        ("tree {0} --out {0}/assignments.csv --overwrite", "would replace an input"),
        ("tree {0} --out {0}/report.html", "did not write"),
        ("tree {0} --out {1}/tree.csv --groups 4", "1 to 3 groups"),
        ("cluster {0}/assignments.csv --text note --out {1} --known nothing", "--known"),
        ("cluster {0}/assignments.csv --text note --out {1} --known known --clusters 2", "4 clusters are"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(clustered, tmp_path, capsys, arguments, message):
    untouched = contents(clustered)

    assert run(*(word.format(clustered, tmp_path) for word in arguments.split())) == 2

    assert message in capsys.readouterr().err
    assert contents(clustered) == untouched and not contents(tmp_path)


def test_a_corrected_tree_trains_a_classifier(clustered, text_encoder, tmp_path, capsys):
    assert run("tree", clustered, "--out", tmp_path / "tree.csv") == 0
    assert run("tree", clustered, "--out", tmp_path / "tree.csv") == 2
    assert "--overwrite" in capsys.readouterr().err
    tree = rows_of(tmp_path / "tree.csv")
    assert list(tree[0]) == ["cluster", "level_1", "level_2", "rows", "examples"]
    assert {row["level_2"]: row["rows"] for row in tree} == {"fruit": "31"} | dict.fromkeys(
        ["tools", "sport", "sky"], "30"
    )

    corrections = {"fruit": ("Things", "Food"), "tools": ("Things", "Kit"), "sky": ("Weather", "")}
    with (tmp_path / "tree.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["cluster", "level_1", "level_2"])
        writer.writerows([row["cluster"], *corrections.get(row["level_2"], ("", ""))] for row in tree)
    options = ["--taxonomy", tmp_path / "tree.csv", "--out", tmp_path / "out", "--encoder", text_encoder]
    assert run("train", clustered / "assignments.csv", "--labels", "cluster", *options) == 0

    assert "Left out the labels of 31 rows" in capsys.readouterr().err
    answers = HierarchicalClassifier.from_pretrained(tmp_path / "out").predict(
        ["pear plum", "saw clamp", "fog hail"]
    )
    assert list(answers) == ["Things > Food", "Things > Kit", "Weather"]


@pytest.mark.parametrize("change", [["--merge", "0,1"], ["--merge", "2,3"], ["--split", "1"]])
def test_a_tree_from_before_a_merge_or_split_is_refused(clustered, tmp_path, capsys, change):
    assert run("tree", clustered, "--out", tmp_path / "tree.csv") == 0
    assert run("edit", clustered, *change, "--out", tmp_path / "new") == 0
    options = ["--labels", "cluster", "--taxonomy", tmp_path / "tree.csv", "--out", tmp_path / "out"]

    assert run("train", tmp_path / "new" / "assignments.csv", *options) == 2
    assert "Run `contrasort tree` on the newer folder" in capsys.readouterr().err


def test_images_are_seeded_updated_and_edited(image_encoder, tmp_path):
    paths = save_image_folder(tmp_path / "all")
    for number, path in enumerate(paths[:24]):  # Red and green; only two of each are in a named folder.
        copy = tmp_path / "first" / (path.parent.name if number % 12 < 2 else "") / path.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    (tmp_path / "all" / "broken.png").write_bytes(b"no image")
    options = ["--known", "folder", "--clusters", "2", "--encoder", image_encoder]

    assert run("cluster", tmp_path / "first", "--out", tmp_path / "a", *options) == 0
    assert run("update", tmp_path / "a", tmp_path / "all", "--out", tmp_path / "b", "--links") == 0

    named = {
        (row["path"].split("/")[0], row["cluster_name"]) for row in rows_of(tmp_path / "b/assignments.csv")
    }
    assert named == {("red", "red"), ("green", "green"), ("blue", "cluster 2"), ("broken.png", "")}
    assert len(list((tmp_path / "b" / "clusters" / "2").iterdir())) == 12

    changes = ["--merge", "0,1", "--split", "2", "--input", tmp_path / "all"]
    assert run("edit", tmp_path / "b", "--out", tmp_path / "c", *changes) == 0
    written = {row["path"]: int(row["cluster"]) for row in rows_of(tmp_path / "c" / "assignments.csv")}
    reloaded = ImageClusterer.from_pretrained(tmp_path / "c")
    clusters = reloaded.predict([Image.open(path) for path in paths]).tolist()
    assert clusters == [written[f"{path.parent.name}/{path.name}"] for path in paths]
    assert set(clusters[:24]) == {0} and set(clusters[24:]) == {1, 2}
    assert reloaded.cluster_names_[1:] == ["cluster 1", "cluster 2"]
    assert reloaded.edit(merge=[1, 2]).model_.cluster_projector[2].weight.shape[0] == 2


def test_the_papers_cluster_head_can_only_be_renamed(clustered, tmp_path, capsys):
    config = config_of(clustered) | {"model_type": "contrastive-clustering", "assignment": "cluster_head"}
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper" / "config.json").write_text(json.dumps(config))

    assert run("edit", tmp_path / "paper", "--out", tmp_path / "out", "--merge", "0,1") == 2
    assert "can only be renamed" in capsys.readouterr().err
