"""How `full` trains: its batches, its length, and its phases."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from contrasort.files.examples import Examples
from contrasort.files.workspace import SECOND_PHASE
from contrasort.inference.text_embedding import TokenIds
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.economy import BATCH, RATE_BY_WIDTH, SCHEDULE, ExpectedTime, economising, window
from contrasort.trainers.hgclr import finetuning
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.trainer import ContrastiveTrainer

_EPOCHS = 4
_STEP_RANGE = (120, 3000)
_ID_RATE_MULTIPLIER = 100.0
_LAYER_RATE_MULTIPLIER = 5.0
_PATIENCE = 2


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
        """Random crops are seeded by `places`, so a resumed run gets the same batches."""
        rows, generator = self.order[places], np.random.default_rng(places)
        batch = model.training_batch([window(self.token_ids[row], generator) for row in rows])
        return batch | {"labels": torch.from_numpy(self.targets[rows].toarray())}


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
        steps: The length of the whole run, unless the user gave steps or epochs.
        validation: Scored along the way only if the user asks, by `patience` or the Trainer's flags.
    """
    overrides = dict(settings.training)
    defaults: dict[str, Any] = {
        "seed": settings.seed,
        "max_steps": steps,
        "per_device_train_batch_size": max(1, BATCH // process_count()),
        "learning_rate": RATE_BY_WIDTH / model.config.embedding_size,
        **SCHEDULE,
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
    with (
        stage_arguments(defaults, overrides, cpu_bf16=True) as arguments,
        economising(model, rows.token_ids, keep_dropout=model.config.positives == "dropout"),
    ):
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
            # The estimate includes embedding the rows up to twice, each at a third of an epoch's cost.
            callbacks=[] if is_second else [ExpectedTime(len(rows.token_ids) / BATCH, phases=1 / part[1])],
        )
