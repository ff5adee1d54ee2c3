"""Checks a training step on the default device against plain float32 on the CPU, with no Trainer."""

import os
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor
from transformers import TrainerCallback

from benchmarks import random_models
from benchmarks.random_models import Case
from contrasort.modeling import modeling_base, positive_samplers
from contrasort.runtime.processes import default_device

Build = Callable[..., Case]
Step = tuple[float, dict[str, Tensor]]  # A loss, and the gradients of each part of the model.
CASES: dict[str, Build] = {
    "SCCL": random_models.sccl,
    "SCCL, full": partial(random_models.sccl, full=True),
    "HGCLR": random_models.hgclr,
    "HGCLR, full": partial(random_models.hgclr, full=True),
    "Contrastive Clustering": random_models.cc,
}
_BATCH, _CHUNK, _DROPOUT = 16, 8, 0.1
_EXACT: dict[str, Any] = {"bf16": False, "tf32": False}
_ONE_STEP = {"max_steps": 1, "per_device_train_batch_size": _BATCH, "train_sampling_strategy": "sequential"}
_FOUR_STEPS: dict[str, Any] = {
    "max_steps": 4,
    "per_device_train_batch_size": _BATCH,
    "learning_rate": 1e-3,
    "adam_epsilon": 1e-3,  # The usual value would turn rounding in a zero gradient into a whole step.
    "logging_steps": 1,
    "save_strategy": "steps",
    "save_steps": 2,
}
# Rounding that flips a ReLU changes some gradients outright, so they get more room than the loss.
_FLOAT32, _BFLOAT16 = (1e-4, 1e-2), (2e-2, 0.5)


def _fixed_noise(like: Tensor) -> Tensor:
    """Gumbel noise that is the same on every device, and for every text of a batch."""
    cells = torch.arange(1, 1 + like[0].numel(), device=like.device).view_as(like[0])
    return -(-((cells * 37 % 101 + 0.5) / 101).log()).log().expand_as(like)


def _keeping_activations() -> AbstractContextManager[Any]:
    return patch.object(modeling_base, "recomputed", lambda encode, *chunk: encode(*chunk))


def _by_part(model: torch.nn.Module, pick: Callable[[Tensor], Tensor | None]) -> dict[str, Tensor]:
    """A small head's faults would vanish in one vector with the encoder's."""
    parts: dict[str, list[Tensor]] = {}
    for name, parameter in model.named_parameters():
        if (values := pick(parameter)) is not None:
            parts.setdefault(name.partition(".")[0], []).append(values.detach().flatten().float().cpu())
    return {part: torch.cat(own) for part, own in parts.items()}


def _gradients(model: torch.nn.Module) -> dict[str, Tensor]:
    return _by_part(model, lambda parameter: parameter.grad)


def _on_cpu(case: Case, chunk: int | None) -> Step:
    case.model.train().chunk_size = chunk  # Batch normalisation sees one chunk at a time.
    with _keeping_activations():
        loss = case.model(**case.collate(list(range(_BATCH)))).loss
    loss.backward()
    return loss.item(), _gradients(case.model)


def _in_trainer(case: Case, **training: Any) -> Step:
    kept = []

    class Keep(TrainerCallback):
        def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
            kept.append(_gradients(case.model))

    trainer = case.train([Keep()], **_ONE_STEP | _EXACT | training)
    return trainer.history[-1]["loss"], kept[0]


def _errors(found: Step, wanted: Step) -> tuple[float, float]:
    errors = [(found[1][part] - own).norm() / own.norm().clamp(min=1e-20) for part, own in wanted[1].items()]
    return abs(found[0] / wanted[0] - 1), float(torch.stack(errors).max())


def _against_cpu(build: Build, **training: Any) -> tuple[float, float]:
    with patch.object(positive_samplers, "gumbel_noise", _fixed_noise):
        wanted = _on_cpu(build("tiny", 0.0), training.get("chunk_size"))
        return _errors(_in_trainer(build("tiny", 0.0), **training), wanted)


def _compiled(build: Build) -> tuple[float, float]:
    """On a CPU the graph is only traced, as generating its kernels takes minutes and a C++ compiler."""
    torch.compiler.reset()
    backend = "inductor" if default_device().type == "cuda" else "aot_eager"
    return _against_cpu(build, torch_compile=True, torch_compile_backend=backend)


def _replayed(build: Build) -> tuple[float, float]:
    """A chunk that is encoded again for the backward pass must meet the same dropout."""
    with _keeping_activations():
        wanted = _in_trainer(build("tiny", _DROPOUT), chunk_size=_CHUNK)
    return _errors(_in_trainer(build("tiny", _DROPOUT), chunk_size=_CHUNK), wanted)


def _resumed(build: Build) -> tuple[float, float]:
    """The last loss and the weights' changes in four steps, without and with a restart after two."""

    def run(folder: str, **more: Any) -> Step:
        case = build("tiny", _DROPOUT)
        before = _by_part(case.model, lambda parameter: parameter)
        loss = case.train(output_dir=folder, **_FOUR_STEPS, **_EXACT, **more).history[-1]["loss"]
        after = _by_part(case.model, lambda parameter: parameter)
        return loss, {part: after[part] - before[part] for part in before}

    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        wanted = run(first)
        return _errors(run(second, resume_from_checkpoint=f"{first}/checkpoint-2"), wanted)


# Each gives the relative errors of the loss and of the gradients, and is listed with their limits.
CHECKS: dict[str, tuple[Callable[[Build], tuple[float, float]], tuple[float, float]]] = {
    "float32": (_against_cpu, _FLOAT32),
    "bf16": (partial(_against_cpu, bf16=True), _BFLOAT16),
    "chunks": (partial(_against_cpu, chunk_size=_CHUNK), _FLOAT32),
    "chunks with dropout": (_replayed, _FLOAT32),
    "resumed": (_resumed, _FLOAT32),
    "compiled": (_compiled, _FLOAT32),
}


def run_check(case: str, name: str) -> tuple[bool, str]:
    """Whether it passes, and its errors in words."""
    check, limits = CHECKS[name]
    # A GPU would round float32 to TF32, and the Trainer's settings for that and for compiling outlive it.
    with torch.backends.flags(fp32_precision="ieee"), patch.dict(os.environ):
        loss, gradients = check(CASES[case])
    passed = loss <= limits[0] and gradients <= limits[1]
    return passed, f"loss off by {loss:.0e}, gradients by {gradients:.0e}"
