"""Whether `auto` goes on from `fast` to fine-tune: where that is likely to gain, and is soon done."""

import numpy as np

from contrasort.trainers.economy import LEAST_GUESSED_RIGHT, is_soon_done
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.tuning import planned_steps

_LEAST_LABELS = 300


def is_worth_tuning(fast: HGCLRRun, *, taught: bool, unlabelled: int) -> bool:
    """Whether to fine-tune after `fast`, which leaves so many `unlabelled` rows to embed again."""
    labelled = fast.train if taught else fast.train + fast.validation
    if len(labelled) < _LEAST_LABELS:
        return False
    if taught and (fast.estimate is None or fast.estimate.accuracy < LEAST_GUESSED_RIGHT):
        return False
    if not taught and fast.to_beat is None:
        return False
    return is_soon_done(
        fast.model,
        length=float(np.mean([len(row) for row in labelled.tokens])),
        steps=planned_steps(len(labelled) * (1 + taught)),
        embedded=2 * len(labelled) + unlabelled,
    )
