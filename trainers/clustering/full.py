"""`full`, for texts and images: contrasts positive pairs of `fast`'s items, and fits the head again."""

import copy
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from contrasort.inference.cluster_answers import head_answers
from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import BATCH, SCHEDULE
from contrasort.trainers.teaching.holding_out import NO_GAIN, Comparison, hold_out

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


def tuned_if_it_gains(
    fast: FitState, train: Train, settings: ClusteringSettings, seeding: Seeding
) -> FitState:
    """As `tuned`, but the encoder sees only some known items, and must get more of the others right."""
    held = hold_out(seeding.labels[:, None] == np.arange(len(seeding.names)), settings.seed)
    if not held.any():
        return fast
    shown = replace(seeding, items=seeding.items[~held], labels=seeding.labels[~held])
    copied = copy.deepcopy(
        fast.model, {id(own): own for own in (fast.model.encoder, fast.model.preprocessor)}
    )
    start = stages.refit_by_teaching(replace(fast, model=copied), seeding=shown, seed=settings.seed)
    end, items = tuned(start, train, settings, shown), seeding.items[held]
    before, after = (
        head_answers(own.model, own.embeddings[items], None if own.words is None else own.words[items])[0]
        == seeding.labels[held]
        for own in (start, end)
    )
    # People give about as many examples of each group, so each stands for its share of the group's items.
    answers = fast.with_answers(START_ROW).log.answers
    groups, found = seeding.labels[held], answers[START_ROW]
    weights = np.bincount(found, minlength=len(seeding.names))[groups] / np.bincount(groups)[groups]
    if end.model is start.model or not Comparison.of(before, after, weights).keeps(must_gain=True):
        return fast.with_warning(NO_GAIN)
    end = end.with_log(TrainingLog(answers=answers))
    return stages.refit_by_teaching(end, seeding=seeding, seed=settings.seed)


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
