"""`python -m benchmarks.device`: it passes on a CPU, finds planted faults, and needs few packages."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import device_checks
from benchmarks.device import main
from contrasort.modeling import modeling_base
from contrasort.trainers import checkpoints
from contrasort.trainers.trainer import ContrastiveTrainer

_UNNEEDED = (
    "datasets evaluate nlpaug torch_geometric kornia Stemmer chardet dateparser icu4py flask openai pandas"
)
_COMMAND = f"""
import sys
sys.modules.update(dict.fromkeys({_UNNEEDED!r}.split()))
from benchmarks.device import main
sys.exit(main(["--quick", "--cases", "SCCL", "HGCLR, full", "--checks", "bf16", "chunks", "resumed"]))
"""


def test_it_runs_with_only_torchs_and_transformers_own_stack():
    root = Path(__file__).parents[2]
    result = subprocess.run([sys.executable, "-c", _COMMAND], cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "times the release's way" in result.stdout and "0 of 7 failed" in result.stdout


def forget_dropout(monkeypatch):
    options = {"use_reentrant": False, "preserve_rng_state": False}
    monkeypatch.setattr(
        modeling_base, "recomputed", lambda *inputs: torch.utils.checkpoint.checkpoint(*inputs, **options)
    )


def forget_random_state(monkeypatch):
    monkeypatch.setattr(checkpoints, "set_random_state", lambda *_: None)


def spoil_a_small_part(monkeypatch):
    def spoiling(trainer, *arguments):
        loss = step(trainer, *arguments)
        for parameter in trainer.model.selector.parameters():
            parameter.grad *= 1.1
        return loss

    step = ContrastiveTrainer.training_step
    monkeypatch.setattr(ContrastiveTrainer, "training_step", spoiling)


@pytest.mark.parametrize(
    ("case", "check", "plant"),
    [
        ("SCCL, full", "chunks with dropout", forget_dropout),
        ("Contrastive Clustering", "resumed", forget_random_state),
        ("HGCLR", "float32", spoil_a_small_part),
    ],
)
def test_a_planted_fault_is_found(case, check, plant, monkeypatch):
    assert device_checks.run_check(case, check)[0]
    plant(monkeypatch)
    assert not device_checks.run_check(case, check)[0]


def test_an_error_fails_its_own_check_and_the_others_go_on(monkeypatch, capsys):
    monkeypatch.setitem(device_checks.CHECKS, "float32", (lambda _: 1 / 0, (1, 1)))
    assert main(["--cases", "SCCL, full", "--checks", "float32", "chunks"]) == 1
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()[1:]] == ["FAILED", "ok", "1"]
