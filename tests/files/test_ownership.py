"""`--overwrite` replaces what contrasort wrote, and nothing else."""

import shutil
from pathlib import Path

import pytest

from contrasort.cli import main
from contrasort.files.workspace import claim_output_folder
from support.tiny import topic_texts
from support.tiny_images import save_image_encoder, save_image_folder

RELEASED = Path(__file__).parents[1] / "formats" / "v1"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def put(path, content="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


@pytest.fixture(scope="module")
def run(text_encoder, tmp_path_factory):
    rows = "".join(f"{text},{topic}\n" for text, topic in zip(*topic_texts(8), strict=True))
    source = put(tmp_path_factory.mktemp("input") / "rows.csv", "text,topic\n" + rows)

    def command(name, out, *flags):
        labels = ["--labels", "topic"] * (name == "train")
        return main([name, str(source), "--encoder", text_encoder, "--out", str(out), *labels, *flags])

    return command


@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
@pytest.mark.parametrize(
    ("command", "name", "content"),
    [
        ("cluster", "model/train.py", "print()"),
        ("train", "model/train.py", "print()"),
        ("cluster", "model/config.json", '{"model_type": "bert"}'),
        ("cluster", "model/config.json", "3"),
        ("cluster", "model", "a file"),
        ("train", "report.html", "<title>Sales</title>"),
        ("cluster", "report.html/index.html", "a folder"),
        ("cluster", "assignments.csv", "pupil,homework\nAda,sums\n"),
        ("cluster", ".unfinished/novel.txt", "Chapter 1"),
        ("cluster", ".lock", "held by the nightly job"),
    ],
)
def test_a_users_file_with_a_results_name_stops_the_run(run, tmp_path, capsys, command, name, content, flags):
    path = put(tmp_path / name, content)
    assert run(command, tmp_path, *flags) == 2
    error = capsys.readouterr().err
    assert "contrasort did not write" in error
    assert "--overwrite" not in error
    assert "Embedding" not in error
    assert snapshot(tmp_path) == {path: content.encode()}


def test_photos_in_a_folder_called_model_survive_sorting_in_place(tmp_path, capsys):
    save_image_folder(tmp_path / "p" / "model", 3)
    before = snapshot(tmp_path / "p")
    assert main(["cluster", str(tmp_path / "p"), "--out", str(tmp_path / "p"), "--overwrite"]) == 2
    assert str(tmp_path / "p" / "model") in capsys.readouterr().err
    assert snapshot(tmp_path / "p") == before


def test_a_released_model_is_replaced_and_what_was_added_to_it_stays(run, tmp_path):
    model = Path(shutil.copytree(RELEASED / "cc", tmp_path / "model"))
    added = [put(model / name) for name in ("notes.txt", "methods.py", "tests/config.json", "onnx/bench.py")]
    put(model / "onnx" / "model.onnx")
    assert run("cluster", tmp_path, "--overwrite") == 0
    assert [path.read_text() for path in added] == ["mine"] * 4
    assert '"sccl"' in (model / "config.json").read_text()
    for stale in ("onnx/model.onnx", "modeling_cc.py", "threads.py", "preprocessor_config.json"):
        assert not (model / stale).exists()


def test_results_that_were_saved_by_a_spreadsheet_are_still_ours(run, tmp_path):
    assert run("cluster", tmp_path) == 0
    put(tmp_path / "assignments.csv", '\ufeff"text";"cluster";"cluster_name";"confidence";"checked"\r\n')
    assert run("cluster", tmp_path, "--overwrite") == 0
    assert "checked" not in (tmp_path / "assignments.csv").read_text()


def test_a_photo_that_was_put_among_the_links_stops_the_run(tmp_path, capsys):
    save_image_folder(tmp_path / "photos", 3)
    encoder, out = save_image_encoder(tmp_path / "encoder"), tmp_path / "out"
    command = ["cluster", str(tmp_path / "photos"), "--encoder", str(encoder), "--out", str(out)]
    assert main([*command, "--links"]) == 0
    photo = put(out / "clusters" / "0" / "only copy.jpg")
    for flags in (["--links"], []):
        assert main([*command, "--overwrite", *flags]) == 2
        assert str(photo) in capsys.readouterr().err
    assert photo.read_text() == "mine"


def test_a_file_that_appears_during_the_run_is_not_replaced(tmp_path):
    claim = claim_output_folder(tmp_path, "a run", overwrite=True, inputs=[], outputs=["report.html"])
    with pytest.raises(ValueError, match="did not write"), claim as workspace:
        put(workspace.results / "report.html", "new")
        put(tmp_path / "report.html")
    assert snapshot(tmp_path) == {tmp_path / "report.html": b"mine"}
