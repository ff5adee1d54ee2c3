"""How `full` trains: its batches, its length, and its phases."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from transformers import TrainerCallback

from contrasort.files.examples import Examples
from contrasort.files.workspace import SECOND_PHASE
from contrasort.inference.text_embedding import TokenIds
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.hgclr import finetuning
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.trainer import ContrastiveTrainer

logger = logging.getLogger(__name__)

BATCH = 64
# Of a longer text, each step reads a run of this many tokens.
WINDOW = 64
_EPOCHS = 4
_STEP_RANGE = (120, 3000)
_RATE_BY_WIDTH = 0.1  # Wider encoders need lower rates.
_ID_RATE_MULTIPLIER = 100.0
_LAYER_RATE_MULTIPLIER = 5.0
_PATIENCE = 2
_TIMED_STEPS = 4


def planned_steps(rows: int) -> int:
    return int(np.clip(_EPOCHS * rows // BATCH, *_STEP_RANGE))


@dataclass(frozen=True)
class Rows:
    """What a phase trains on.

    Attributes:
        targets: (rows, k): each row's chance of being at or under each node.
        order: The rows of an epoch, in which some may come several times.
    """

    token_ids: TokenIds
    targets: sparse.csr_matrix
    order: np.ndarray

    def collate(self, places: list[int], model: Model) -> dict[str, Tensor]:
        """The windows depend only on `places`, so a resumed run meets the same."""
        rows, generator = self.order[places], np.random.default_rng(places)
        batch = model.training_batch([_window(self.token_ids[row], generator) for row in rows])
        return batch | {"labels": torch.from_numpy(self.targets[rows].toarray())}


def _window(ids: Any, generator: np.random.Generator) -> list[int]:
    """Half of the time the opening, which says most."""
    if len(ids) <= WINDOW:
        return ids
    start = generator.integers(len(ids) - WINDOW + 1) * generator.integers(2)
    return [ids[0], *ids[start + 1 : start + WINDOW - 1], ids[-1]]


def train_phase(
    model: Model,
    rows: Rows,
    settings: HGCLRSettings,
    *,
    steps: int,
    part: tuple[float, float] = (0.0, 1.0),
    validation: Examples | None = None,
) -> ContrastiveTrainer | None:
    """Train for a `part` of the run, if that holds a step. Each phase warms up and decays on its own.

    Args:
        steps: Those of the whole run, unless the user gave steps or epochs.
        validation: Scored along the way only if the user asks, by `patience` or the Trainer's flags.
    """
    overrides = dict(settings.training)
    defaults: dict[str, Any] = {
        "seed": settings.seed,
        "max_steps": steps,
        "per_device_train_batch_size": max(1, BATCH // process_count()),
        "learning_rate": _RATE_BY_WIDTH / model.config.embedding_size,
        "lr_scheduler_type": "linear",
        "warmup_steps": 0.08,
        "save_steps": 100,
    }
    if not validation:
        overrides |= {"eval_strategy": "no", "load_best_model_at_end": False}
    elif settings.patience or {"eval_steps", "eval_strategy"} & set(overrides):
        defaults |= finetuning.schedule(overrides, validated=True)
    is_second = part[0] > 0
    named = overrides.get("resume_from_checkpoint")
    if isinstance(named, str) and (Path(named).parent.name == SECOND_PHASE) != is_second:
        del overrides["resume_from_checkpoint"]  # It belongs to the other phase.
    multipliers = dict.fromkeys(("vector_head", "selector"), _LAYER_RATE_MULTIPLIER)
    multipliers["vector_head.label_encoder.ids"] = settings.head_rate_multiplier or _ID_RATE_MULTIPLIER
    with stage_arguments(defaults, overrides, cpu_bf16=True) as arguments, _economising(model):
        arguments.num_train_epochs *= part[1] - part[0]
        if (whole := arguments.max_steps) > 0:
            arguments.max_steps = int(np.ceil(whole * part[1]) - np.ceil(whole * part[0]))
            if not arguments.max_steps:
                return None
        if is_second:
            arguments.output_dir = str(Path(arguments.output_dir) / SECOND_PHASE)
        return finetuning.fine_tune(
            model,
            arguments,
            len(rows.order),
            lambda places: rows.collate(places, model),
            validation or Examples(),
            rate_multipliers=multipliers,
            patience=settings.patience or _PATIENCE,
            callbacks=[] if is_second else [_ExpectedTime(1 / part[1], len(rows.token_ids))],
        )


@contextmanager
def _economising(model: Model) -> Iterator[None]:
    """Freeze the word embeddings, and leave out the encoder's dropout: a third of a step's time on a CPU."""
    layers = [] if model.config.positives == "dropout" else list(model.encoder.modules())
    rates = {layer: layer.p for layer in layers if isinstance(layer, nn.Dropout)}
    model.encoder.get_input_embeddings().requires_grad_(False)
    for layer in rates:
        layer.p = 0.0
    try:
        yield
    finally:
        model.requires_grad_(True)
        for layer, rate in rates.items():
            layer.p = rate


class _ExpectedTime(TrainerCallback):
    """Says how long fine-tuning will take, once a few steps have been timed.

    Args:
        phases: The whole run's length, as a multiple of this phase's.
        rows: How many are embedded afterwards, up to twice. That costs a third of training on them.
    """

    def __init__(self, phases: float, rows: int) -> None:
        self.phases, self.rows = phases, rows
        self.times: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.times.append(time.monotonic())
        if len(self.times) == _TIMED_STEPS:
            steps = self.phases * state.max_steps - state.global_step + self.rows / BATCH
            minutes = steps * (self.times[-1] - self.times[0]) / (_TIMED_STEPS - 1) / 60
            rounded = max(1, round(minutes))
            logger.info("Fine-tuning should take about %s minute%s.", rounded, "s" * (rounded > 1))
