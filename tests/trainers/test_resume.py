import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from contrasort import SCCLModel
from contrasort.cli import main
from contrasort.files.ownership import own_checkpoints
from contrasort.trainers import train_sccl
from contrasort.trainers.launch import example
from support.isolated import Python
from support.sheets import FILES


def assert_same_weights(first, second):
    torch.testing.assert_close(
        *(load_file(folder / "model.safetensors") for folder in (first, second)), atol=0, rtol=0
    )


def flags(encoder, folder, *more):
    settings = (
        "--max_steps 40 --save_steps 3 --per_device_train_batch_size 32 --max_length 8 --learning_rate 1e-4"
    )
    return [*settings.split(), "--keep_trained", "--encoder", encoder, "--output_dir", str(folder), *more]


def test_a_killed_run_resumes_to_the_weights_of_an_uninterrupted_one(text_encoder, tmp_path, capsys):
    killed = tmp_path / "killed"
    with Python(train_sccl.__file__, *flags(text_encoder, killed), folder=tmp_path) as python:
        while not any(int(path.name.split("-")[1]) > 9 for path in own_checkpoints(killed)):
            assert python.process.is_alive()
            time.sleep(0.01)
        python.process.kill()
    assert not (killed / "config.json").exists()
    for checkpoint in own_checkpoints(killed):
        assert SCCLModel.from_pretrained(checkpoint).predict(["my card"])[0]["cluster"] >= 0
        assert not [path for path in checkpoint.iterdir() if path.suffix in (".bin", ".pt", ".pth", ".pkl")]
    assert (
        train_sccl.main(flags(text_encoder, killed, "--seed", "1")) == 2
    )  # Another run may not take them up.
    assert train_sccl.main(flags(text_encoder, killed)) == 0
    assert "Resuming from" in capsys.readouterr().err
    assert train_sccl.main(flags(text_encoder, tmp_path / "whole")) == 0
    assert_same_weights(killed, tmp_path / "whole")


def fail_at(patch, target, call):
    """Make the `call`-th call of `target` act like Ctrl-C."""
    module, _, name = target.rpartition(".")
    original, calls = getattr(sys.modules[module], name), []

    def wrapper(*args, **kwargs):
        calls.append(None)
        if len(calls) == call:
            raise KeyboardInterrupt
        return original(*args, **kwargs)

    patch.setattr(target, wrapper)


@pytest.mark.parametrize(
    ("objective", "target", "call"),
    [
        ("joint", "contrasort.trainers.checkpoints.save_state", 2),  # Half-way through a checkpoint.
        ("joint", "contrasort.trainers.clustering.stages.finish", 1),  # After the last step.
        ("sequential", "contrasort.trainers.checkpoints.save_state", 4),  # In the second phase.
    ],
)
def test_resuming_is_exact_wherever_the_run_died(
    text_encoder, tmp_path, monkeypatch, objective, target, call
):
    more = "--max_steps", "10", "--objective", objective, "--clusters", "4"
    with monkeypatch.context() as patch:
        fail_at(patch, target, call)
        assert train_sccl.main(flags(text_encoder, tmp_path / "killed", *more)) == 130
    for name in ("killed", "whole"):
        assert train_sccl.main(flags(text_encoder, tmp_path / name, *more)) == 0
    assert_same_weights(tmp_path / "killed", tmp_path / "whole")


def test_the_cluster_command_goes_on_from_its_checkpoint(text_encoder, tmp_path, monkeypatch, capsys):
    command = [
        "cluster",
        example("tickets.csv"),
        "--encoder",
        text_encoder,
        "--preset",
        "full",
        "--max-steps",
        "2",
    ]
    with monkeypatch.context() as patch:
        fail_at(patch, "contrasort.trainers.clustering.stages.finish", 1)
        assert main([*command, "--out", str(tmp_path)]) == 130
    assert main([*command, "--out", str(tmp_path)]) == 0
    assert "Resuming from" in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == FILES
