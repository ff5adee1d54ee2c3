"""Every later release must pass these on the models that earlier ones committed."""

import json
import shutil
from pathlib import Path

import pytest
from transformers import AutoConfig, AutoModel, pipeline

import contrasort
from contrasort.cli import main
from contrasort.configuration.errors import InputError
from contrasort.configuration.formats import FORMAT_VERSION
from contrasort.inference.saving import load_model
from support.formats import answers_of, roughly, train_briefly
from support.sheets import rewrite_sheet, sheet

SETS = sorted(Path(__file__).parent.glob("v[0-9]*"))
METHODS = ("sccl", "hgclr", "cc")
each_set = pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)


def expected(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


def test_every_format_has_a_set():
    assert {folder.name for folder in SETS} == {f"v{number + 1}" for number in range(FORMAT_VERSION)}


@each_set
@pytest.mark.parametrize("method", [*METHODS, "hgclr-paper", "cc-paper"])
def test_a_committed_model_answers_as_it_did_also_once_saved_again(folder, method, tmp_path):
    case, model = expected(folder, method), load_model(folder / method)
    assert answers_of(model, case["items"], folder) == roughly(case["answers"])
    assert len({tuple(row) for row in case["answers"]["logits"]}) == 3

    model.save_pretrained(tmp_path)
    assert answers_of(load_model(tmp_path), case["items"], folder) == roughly(case["answers"])


@each_set
def test_the_committed_models_hold_the_optional_parts(folder):
    sccl, hgclr, cc = (load_model(folder / method) for method in METHODS)
    assert sccl.words.idf.any()
    assert hgclr.words.idf.any()
    assert hgclr.path_head.branch is not None
    assert sccl.adapter.output_weight.any()
    assert cc.adapter.output_weight.any()


@pytest.mark.parametrize("folder", SETS[1:], ids=lambda folder: folder.name)
def test_committed_corrections_hold_and_a_committed_sheet_takes_more(folder, tmp_path):
    for method in ("sccl", "cc"):
        assert load_model(folder / method).config.num_corrections == 1
        assert expected(folder, method)["answers"]["predictions"][1]["cluster_name"] == "Corrected"

    rows = sheet(shutil.copytree(folder / "results", tmp_path / "old"))
    rows[3]["cluster_name"] = "Mine"
    rewrite_sheet(tmp_path / "old", rows)
    assert main(["edit", str(tmp_path / "old"), "--out", str(tmp_path / "new")]) == 0
    assert sheet(tmp_path / "new")[3]["cluster_name"] == "Mine"


@pytest.mark.parametrize("folder", SETS[2:], ids=lambda folder: folder.name)
def test_a_committed_classifier_holds_its_answers(folder):
    case = expected(folder, "hgclr")
    assert load_model(folder / "hgclr").config.num_answers > 1
    assert case["answers"]["predictions"][1]["label"] == "Corrected"


@pytest.mark.parametrize("folder", SETS[1:], ids=lambda folder: folder.name)
def test_committed_mentions_are_read_as_they_were_and_their_analysis_carries_on(folder, tmp_path):
    config, old = load_model(folder / "mentions").config, sheet(folder / "mentions")
    assert config.answer_boilerplate and config.prompt and config.reads_chunks and config.levels
    predict = ["predict", str(folder / "mentions"), str(folder / "answers.csv"), "--levels"]
    assert main([*predict, "--out", str(tmp_path / "assignments.csv")]) == 0
    assert main(["edit", str(folder / "mentions"), "--rename", "0=Mine", "--out", str(tmp_path / "new")]) == 0
    assert (tmp_path / "new" / "findings.csv").is_file()
    for new in (sheet(tmp_path), sheet(tmp_path / "new")):
        for name in ("mention", "cluster"):
            assert [row[name] for row in new] == [row[name] for row in old]
    assert [row["fine_name"] for row in sheet(tmp_path)] == [row["fine_name"] for row in old]
    confidences = [[float(row["confidence"]) for row in rows] for rows in (sheet(tmp_path), old)]
    assert confidences[0] == roughly(confidences[1])


@each_set
def test_a_committed_checkpoint_resumes_to_the_same_losses(folder, tmp_path):
    history = train_briefly(load_model(folder / "sccl"), tmp_path, folder / "checkpoint-2")
    # The fourth loss follows from a step that needs the saved moments of the optimiser.
    assert history == pytest.approx(expected(folder, "checkpoint-2")["history"], rel=1e-3)
    assert not (tmp_path / "checkpoint-2").exists()


def altered(method, folder, **values):
    config = Path(shutil.copytree(SETS[0] / method, folder / "model")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | values))
    return str(config.parent)


@pytest.mark.parametrize("method", METHODS)
def test_a_newer_format_is_refused_by_every_route(method, tmp_path, capsys):
    folder = altered(method, tmp_path, format_version=FORMAT_VERSION + 1)
    message = f"format {FORMAT_VERSION + 1}.* up to {FORMAT_VERSION}. Upgrade contrasort"
    for route in (
        AutoConfig.from_pretrained,
        AutoModel.from_pretrained,
        type(load_model(SETS[0] / method)).from_pretrained,
        contrasort.TextClusterer.from_pretrained,
        lambda source: pipeline(model=source, trust_remote_code=True),
    ):
        with pytest.raises(InputError, match=message):
            route(folder)
    for command in (["predict", "in.csv", "--out", "out.csv"], ["push", "org/name"], ["export", "--onnx"]):
        assert main([command[0], folder, *command[1:]]) == 2
        assert "Upgrade contrasort" in capsys.readouterr().err


@pytest.mark.parametrize(
    "values",
    [
        {"format_version": 99, "taxonomy": {"another": "layout"}},
        {"format_version": 99, "model_type": "a-later-method"},
        {"format_version": "2.0"},
    ],
)
def test_the_version_is_checked_before_anything_else_is_read(values, tmp_path):
    with pytest.raises(InputError, match="Upgrade contrasort"):
        load_model(altered("hgclr", tmp_path, **values))
