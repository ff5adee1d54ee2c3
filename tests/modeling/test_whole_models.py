"""A model or an encoder that is not whole is refused, and loading has no effect on the Hub."""

import json
import os
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file
from transformers import PreTrainedModel

from contrasort import InputError, SCCLModel
from contrasort.cli import main
from contrasort.inference.saving import load_model


def without_tokenizer(folder):
    (folder / "tokenizer.json").unlink()


def without_any_tokenizer_file(folder):
    for path in folder.glob("tokenizer*"):
        path.unlink()


def renamed_weights(folder):
    weights = load_file(folder / "model.safetensors")
    renamed = {name.replace("intermediate", "mlp"): tensor for name, tensor in weights.items()}
    save_file(renamed, folder / "model.safetensors", {"format": "pt"})


def changed_config(**values):
    def change(folder):
        config = json.loads((folder / "config.json").read_text())
        config.get("encoder_config", config).update(values)
        (folder / "config.json").write_text(json.dumps(config))

    return change


DAMAGE = [
    (without_tokenizer, "tokenizer"),
    (without_any_tokenizer_file, "tokenizer"),
    (renamed_weights, "do not match"),
    (changed_config(num_hidden_layers=3), "do not match"),
    (changed_config(num_hidden_layers=1), "do not match"),
]


@pytest.mark.parametrize(
    ("damage", "message"), [*DAMAGE, (changed_config(intermediate_size=8), "do not match")]
)
def test_a_damaged_encoder_is_refused(trained, text_encoder, tmp_path, capsys, damage, message):
    encoder = Path(shutil.copytree(text_encoder, tmp_path / "encoder"))
    damage(encoder)

    command = ["cluster", str(trained["sccl"].source), "--encoder", str(encoder)]
    assert main([*command, "--out", str(tmp_path / "out")]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("damage", "message"), DAMAGE)
def test_a_damaged_model_neither_predicts_nor_is_pushed(hub, trained, tmp_path, capsys, damage, message):
    model = Path(shutil.copytree(trained["sccl"].model, tmp_path / "model"))
    damage(model)

    assert main(["predict", str(model), str(trained["sccl"].source), "--out", str(tmp_path / "p.csv")]) == 2
    assert main(["push", str(model), "org/name"]) == 2
    assert capsys.readouterr().err.count("Error") == 2 and not hub.repos
    with pytest.raises(InputError, match=message):
        load_model(model)


def test_loading_asks_for_no_kernel_and_no_conversion(trained, text_encoder, monkeypatch):
    asked, load = [], PreTrainedModel.from_pretrained.__func__

    def record(cls, *arguments, **options):
        asked.append((options["use_kernels"], os.environ["DISABLE_SAFETENSORS_CONVERSION"]))
        return load(cls, *arguments, **options)

    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(PreTrainedModel, "from_pretrained", classmethod(record))
    models = [SCCLModel.from_backbone(text_encoder), load_model(trained["cc"].model)]

    assert asked == [(False, "1")] * 2 and "DISABLE_SAFETENSORS_CONVERSION" not in os.environ
    assert not any(model.use_kernels or model.encoder.use_kernels for model in models)
