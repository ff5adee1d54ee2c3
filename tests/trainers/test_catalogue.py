import json
from importlib import import_module

import pytest
import yaml

from contrasort.cli import main
from contrasort.dataset_scripts import BENCHMARKS
from contrasort.trainers import train_cc, train_hgclr
from contrasort.trainers.sharing import catalogue
from support.tiny import topic_texts

ENTRIES = catalogue.catalogue()


def test_every_benchmark_has_settings_that_its_script_takes():
    assert sorted(entry.benchmark for entry in ENTRIES.values()) == sorted(BENCHMARKS)
    for entry in ENTRIES.values():
        script = import_module(f"contrasort.trainers.train_{entry.method}")
        options = script.SCRIPT.parse([str(entry.settings)])
        assert options["dataset"] == entry.benchmark
        assert entry.method == "hgclr" or options["clusters"] == BENCHMARKS[entry.benchmark].num_classes


def test_the_settings_agree_with_what_the_scripts_assume_for_a_data_set():
    for method, known in (("hgclr", train_hgclr.PAPER_SETTINGS), ("cc", train_cc._PAPER_VIEWS)):
        for name, values in known.items():
            assert values.items() <= yaml.safe_load(ENTRIES[f"{method}-{name}"].settings.read_text()).items()


def test_sets_without_data_are_left_out_with_a_warning(tmp_path, capsys):
    (tmp_path / "hierarchical" / "wos").mkdir(parents=True)
    assert catalogue.main(["org", "--dry_run", "--data_dir", str(tmp_path)]) == 0
    lines = {line.partition(":")[0]: line for line in capsys.readouterr().err.splitlines()}
    assert "--data_dir" in lines["org/hgclr-wos"]
    assert "--data_dir" not in lines["org/sccl-agnews"]
    assert "org/hgclr-nyt" not in lines
    assert "Leaving out" in lines["Warning"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sccl-news"], "Choose from"),
        (["hgclr-nyt"], "cannot be downloaded"),
        (["sccl-tweet", "--", "--output_dir", "x"], "sets --output_dir itself"),
        (["sccl-tweet"], "needs a Hugging Face token"),
    ],
)
def test_the_catalogue_refuses_before_training(hub, arguments, message, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", "")
    monkeypatch.setattr(catalogue, "_python", lambda *command: pytest.fail("Training began."))
    assert catalogue.main(["org", *arguments]) == 2
    assert message in capsys.readouterr().err


def in_this_process(module, *arguments):
    if module == "contrasort":
        return main(arguments) == 0
    assert (module, arguments[0]) == ("accelerate.commands.launch", "--module")
    return import_module(arguments[1]).main(arguments[2:]) == 0


def test_a_model_whose_push_failed_is_pushed_without_training_again(
    hub, text_encoder, tmp_path, capfd, monkeypatch
):
    monkeypatch.setattr(catalogue, "_python", in_this_process)
    texts, topics = topic_texts(10)
    rows = (
        f"{sorted(set(topics)).index(topic)}\t{text}\n" for text, topic in zip(texts, topics, strict=True)
    )
    (tmp_path / "agnewsdataraw-8000").write_text("".join(rows))
    command = [
        "org",
        "sccl-agnews",
        f"--data_dir={tmp_path}",
        f"--output_dir={tmp_path / 'out'}",
    ]
    command += ["--", "--encoder", text_encoder, "--augmentation", "dropout", "--max_steps", "2"]

    hub.drop = "/commit/"
    assert catalogue.main(command) == 2
    assert "Not pushed: sccl-agnews" in capfd.readouterr().err
    hub.drop = None
    assert catalogue.main(command) == 0
    assert "already holds this model" in capfd.readouterr().err

    files = hub.files("org/sccl-agnews")
    assert json.loads(files["config.json"])["training_run"]["dataset"] == "agnews"
    assert b"- name: sccl-agnews" in files["README.md"]
    assert hub.repos["model", "org/sccl-agnews"].private
