"""`full`, for texts and images: contrasts positive pairs of `fast`'s items, and fits the head again."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import BATCH, SCHEDULE

# Trains the model that it is given on the pairs.
Train = Callable[[Any, Pairs], stages.Trained]
START_ROW = "Before fine-tuning"
_EPOCHS = 2
_MOST_STEPS = 1000


def planned_steps(items: int, *, least: int) -> int:
    return int(np.clip(_EPOCHS * items // BATCH, least, _MOST_STEPS))


def training_defaults(pairs: Pairs, *, least_steps: int, rate: float) -> dict[str, Any]:
    steps = planned_steps(len(pairs), least=least_steps)
    return SCHEDULE | {"max_steps": steps, "per_device_train_batch_size": BATCH // 2, "learning_rate": rate}


def tuned(fast: FitState, train: Train, settings: ClusteringSettings, seeding: Seeding | None) -> FitState:
    """`fast` after fine-tuning, unless the label-free check prefers it as it was."""
    refit: Callable[[FitState], FitState] = stages.refit_by_self_training
    if seeding is None:
        pairs = Pairs.of_neighbours(fast)
    else:
        pairs = Pairs.of_teaching(fast, seeding.items, seeding.labels, seed=settings.seed)
        refit = partial(stages.refit_by_teaching, seeding=seeding, seed=settings.seed)
    return stages.keep_better(
        fast.with_answers(START_ROW),
        lambda model: train(model, pairs),
        refit=refit,
        always_keep=settings.keep_trained,
    )
