"""Facts about a run, kept in the model's config for its card. They never include a user's rows."""

import os
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import torch

from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.processes import default_device, process_count

if TYPE_CHECKING:
    from contrasort.trainers.trainer import ContrastiveTrainer

_LIBRARIES = ("contrasort", "torch", "transformers", "accelerate")
_SETTINGS = ("learning_rate", "warmup_steps", "weight_decay", "bf16", "fp16")


def describe_hardware() -> str:
    device = default_device()
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    else:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        name = "Apple GPU" if device.type == "mps" else f"{cores} CPU cores ({platform.machine()})"
    return name if process_count() == 1 else f"{process_count()} processes, {name}"


def trainer_settings(trainer: "ContrastiveTrainer") -> dict[str, Any]:
    """The settings of a finished training stage that someone would need to repeat it."""
    batch_size = trainer.args.per_device_train_batch_size * trainer.args.world_size
    settings = {name: getattr(trainer.args, name) for name in _SETTINGS if getattr(trainer.args, name)}
    return {"steps": trainer.state.global_step, "batch_size": batch_size, **settings}


def describe_losses(history: Sequence[Mapping[str, float]], how: str) -> tuple[str, ...]:
    """Each loss term in a Trainer's `history`, in words."""
    terms = dict.fromkeys(name for row in history for name in row if name.endswith("_loss"))
    return tuple(f"{name.replace('_', ' ')}, {how}" for name in terms)


def record_run(
    model: ContrasortModel,
    *,
    preset: str,
    seed: int,
    items: int,
    losses: Sequence[str],
    settings: Mapping[str, Any],
) -> None:
    """Fill `model.config.training_run`.

    Callers that know more add `dataset` (a name) and `scores`: a row's label, then metric, then a
    fraction. The row of the saved model itself is `MODEL_ROW`. `test_scores` is one such row.

    Args:
        items: How many distinct items were trained on.
        losses: In words, the losses that shaped the saved weights. A stage that was undone adds none.
    """
    model.config.training_run = {
        "preset": preset,
        "seed": seed,
        "items": items,
        "losses": list(losses),
        "settings": dict(settings),
        "hardware": describe_hardware(),
        "versions": {name: version(name) for name in _LIBRARIES},
        "scores": {},
    }
