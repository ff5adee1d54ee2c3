"""Only what contrasort wrote is replaced or deleted, and never an input."""

import hashlib
import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import pytest

from contrasort.cli import main
from contrasort.configuration.errors import InputError
from contrasort.files.ownership import PREDICTIONS, require_replaceable
from contrasort.files.tables import RowWriter, Table, read_table
from contrasort.files.workspace import fingerprint
from contrasort.inference.saving import load_model
from contrasort.results.writer import Destination, claim_folder
from contrasort.trainers import train_sccl
from contrasort.trainers.resumable import ResumableTrainer
from support.formats import EXPORT
from support.sheets import snapshot
from support.tables import save
from support.tiny import topic_texts
from support.tiny_images import save_image_encoder, save_image_folder
from support.tiny_taxonomy import labelled_texts

RELEASED = Path(__file__).parents[1] / "formats" / "v1"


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
    put(model / "onnx" / "model.onnx", EXPORT)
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
    claim = claim_folder(Destination(tmp_path, overwrite=True), inputs=[], extras=[])
    with pytest.raises(ValueError, match="did not write"), claim as workspace:
        put(workspace.results / "report.html", "new")
        put(tmp_path / "report.html")
    assert snapshot(tmp_path) == {tmp_path / "report.html": b"mine"}


@pytest.mark.parametrize(
    "name", ["README.md", "losses.py", "errors.py", "config.json", "special_tokens_map.json"]
)
def test_a_model_is_not_saved_over_a_projects_files(fitted, tmp_path, name):
    path = put(tmp_path / name)
    with pytest.raises(InputError, match=f"did not write .*{name}"):
        fitted[0].save_pretrained(tmp_path)
    assert snapshot(tmp_path) == {path: b"mine"} and len(list(tmp_path.iterdir())) == 1


def test_a_model_is_saved_beside_other_files_and_over_a_released_one(fitted, tmp_path):
    folder = Path(shutil.copytree(RELEASED / "cc", tmp_path / "model"))
    notes = put(folder / "train.py")

    fitted[0].save_pretrained(folder)

    assert notes.read_text() == "mine" and not (folder / "modeling_cc.py").exists()
    assert load_model(folder).config.model_type == "sccl"


def test_a_killed_save_can_be_repeated(fitted, tmp_path):
    fitted[0].save_pretrained(tmp_path)
    put(tmp_path / "model.safetensors", "other weights")
    (tmp_path / ".partial-x").mkdir()
    (tmp_path / "config.json").rename(tmp_path / ".partial-x" / "config.json")

    fitted[0].save_pretrained(tmp_path)

    assert load_model(tmp_path).config.num_clusters == 4


def test_a_card_of_the_users_own_is_not_overwritten(run, tmp_path, capsys):
    assert run("cluster", tmp_path) == 0
    card = put(tmp_path / "model" / "README.md")

    assert run("cluster", tmp_path, "--overwrite") == 2
    assert str(card) in capsys.readouterr().err and card.read_text() == "mine"


def test_an_export_goes_when_its_model_changes(without_sky, tmp_path):
    clusterer = without_sky[0]
    clusterer.save_pretrained(tmp_path)
    ours, theirs = put(tmp_path / "onnx" / "model.onnx", EXPORT), put(tmp_path / "onnx" / "small.onnx")
    clusterer.save_pretrained(tmp_path)
    assert ours.exists()

    clusterer.edit(merge=[[0, 1]]).save_pretrained(tmp_path)

    assert not ours.exists() and theirs.exists()


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "jsonl", "json"])
def test_predict_replaces_only_predictions(trained, tmp_path, capsys, kind):
    theirs = save(tmp_path / f"budget.{kind}", [["item", "cost"], ["label confidence", "3"]])
    before = snapshot(tmp_path)
    command = ["predict", str(trained["sccl"].out), str(trained["sccl"].source), "--out"]

    assert main([*command, str(theirs)]) == 2
    assert "did not write" in capsys.readouterr().err and snapshot(tmp_path) == before
    for method in ("sccl", "hgclr", "sccl"):
        assert main(["predict", str(trained[method].out), *command[2:], str(tmp_path / f"p.{kind}")]) == 0


def test_predict_replaces_its_own_output_even_if_every_confidence_is_1(trained, tmp_path, capsys):
    """A person's sheet could look the same, so the file is recognised by its hash."""
    source = save(tmp_path / "answered.csv", [["text"], *([text] for text in labelled_texts(20)[0][:3])])
    out = tmp_path / "p.csv"
    command = ["predict", str(trained["hgclr"].out), str(source), "--out", str(out)]

    assert main(command) == 0
    assert [float(cell) for cell in read_table(out).column("confidence")] == [1, 1, 1]
    assert main(command) == 0

    out.write_bytes(out.read_bytes() + b"my own row,mine,1.0\r\n")
    assert main(command) == 2 and "did not write" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "jsonl", "json", "parquet"])
@pytest.mark.parametrize(
    ("confidences", "ours"),
    [
        (["high", "low"], False),
        ([0.9, 0.75], False),
        ([1.0, 1.0], False),
        ([87.125, 0.125], False),
        (["", ""], False),
        ([0.9997742747193495, 1.0], True),
    ],
)
def test_a_persons_labels_and_confidences_are_no_predictions(tmp_path, kind, confidences, ours):
    path = tmp_path / f"labelled.{kind}"
    with RowWriter(path) as writer:
        writer.write(Table(["text"], [["late"], ["lost"]]), {"label": ["a", "b"], "confidence": confidences})

    with nullcontext() if ours else pytest.raises(InputError, match="did not write"):
        require_replaceable(path, PREDICTIONS)


@pytest.mark.parametrize(
    "content",
    [
        "text,label,confidence\n",
        "text,label,confidence\n,,0.0\n",
        "text,cluster,cluster_name,confidence\nlate,0,card,1.0\n",
        '\ufeff"text";"label";"confidence";"seen"\r\n"late; lost";"a";0,99977;"yes"\r\n',
        "text,input_label,input_confidence,label,confidence,label_2,confidence_2\nx,a,high,a,0.8125,b,0.1\n",
    ],
)
def test_predictions_stay_replaceable_when_plain_or_saved_by_a_spreadsheet(tmp_path, content):
    (tmp_path / "p.csv").write_bytes(content.encode())

    require_replaceable(tmp_path / "p.csv", PREDICTIONS)


def test_a_tree_an_export_and_a_report_replace_only_their_own_kind(clustered, fitted, tmp_path, capsys):
    table, graph, page = (put(tmp_path / name) for name in ("a.csv", "a.onnx", "a.html"))

    assert main(["tree", str(clustered), "--out", str(table), "--overwrite"]) == 2
    assert main(["export", str(clustered), "--onnx", "--out", str(graph), "--overwrite"]) == 2
    with pytest.raises(InputError, match="did not write"):
        fitted[0].write_report(page)

    assert capsys.readouterr().err.count("did not write") == 2 and {*snapshot(tmp_path).values()} == {b"mine"}
    for _ in range(2):
        assert main(["tree", str(clustered), "--out", str(tmp_path / "tree.xlsx"), "--overwrite"]) == 0
        fitted[0].write_report(tmp_path / "report.html")


@pytest.fixture(params=["command", "script"])
def interrupted(request, text_encoder, tmp_path, monkeypatch):
    """Runs a fine-tuning again, which was stopped after its first checkpoint; and that checkpoint."""
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "rows.csv", "text\n" + "\n".join(topic_texts(8)[0]))
    save_checkpoint = ResumableTrainer._save_checkpoint

    def again(data="rows.csv", encoder=text_encoder, *flags):
        common = ["--encoder", encoder, "--preset", "full", "--clusters", "4", *flags]
        if request.param == "command":
            return main(["cluster", data, "--out", "out", "--max-steps", "2", *common])
        return train_sccl.main(["--data", data, "--output_dir", "out", "--max_steps", "2", *common])

    def save_then_stop(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResumableTrainer, "_save_checkpoint", save_then_stop)
        assert again() == 130
    [checkpoint] = tmp_path.rglob("checkpoint-*")
    return again, checkpoint


def test_checkpoints_outlive_a_mistyped_run_and_serve_another_spelling(interrupted, text_encoder, capsys):
    again, checkpoint = interrupted
    before = snapshot(checkpoint)

    assert again("rows.csv", text_encoder + "-typo", "--overwrite") == 2
    assert again("rows.csv", str(checkpoint), "--overwrite") == 2
    assert snapshot(checkpoint) == before and "would replace the input" in capsys.readouterr().err
    assert again("./rows.csv") == 0
    assert "Resuming from" in capsys.readouterr().err


def test_a_run_that_the_release_began_is_known_again(tmp_path):
    rows = put(tmp_path / "rows.csv")
    settings, stamp = {"input": str(rows), "seed": 0}, (str(rows), 4, rows.stat().st_mtime_ns)
    released = hashlib.sha256(json.dumps([settings, [stamp]], sort_keys=True).encode()).hexdigest()

    assert released in fingerprint(settings | {"header": None}, ignore=tmp_path / "out").split()
    assert released not in fingerprint(settings | {"header": 2}, ignore=tmp_path / "out").split()


@pytest.mark.parametrize("name", ["checkpoint-500/trainer_state.json", "losses.py", "README.md"])
def test_a_script_refuses_another_programs_files_before_training(tmp_path, monkeypatch, capsys, name):
    path = put(tmp_path / name)
    monkeypatch.setattr(train_sccl, "train", lambda *_: pytest.fail("Training began."))

    assert train_sccl.main(["--output_dir", str(tmp_path), "--overwrite"]) == 2
    assert "did not write" in capsys.readouterr().err and snapshot(tmp_path) == {path: b"mine"}
