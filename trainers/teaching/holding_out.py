"""Holds answers out of fine-tuning, and compares accuracy on them before and after."""

import logging
import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

logger = logging.getLogger(__name__)

_ONE_IN = 3
_MOST = 300
LEAST_HELD = 10  # Fewer rows than this cannot tell two models apart.
NO_GAIN = "Fine-tuning did not gain on held-out answers, so it was undone."


def hold_out(targets: np.ndarray, seed: int, *, first: np.ndarray | None = None) -> np.ndarray:
    """Which of the (answers, classes) `targets` to hold out: a third, but never the last of a class.

    Args:
        first: A mask of those to hold out in any case.
    """
    first = np.zeros(len(targets), bool) if first is None else first
    left, held = targets[~first].sum(axis=0), first.copy()
    wanted = max(0, min(len(targets) // _ONE_IN, _MOST) - int(first.sum()))
    for row in np.random.default_rng(seed).permutation(len(targets)):
        if wanted and not held[row] and (left[own := targets[row] > 0] > 1).all():
            held[row], wanted = True, wanted - 1
            left[own] -= 1
    return held if held.sum() >= LEAST_HELD else first


@dataclass(frozen=True)
class Comparison:
    """A paired comparison on held-out `rows`: how many were right before fine-tuning, and after.

    Attributes:
        gain, error: The weighted count of rows fixed minus rows broken, and its standard error.
    """

    rows: int
    right: int
    right_after: int
    gain: float
    error: float

    @classmethod
    def of(cls, before: np.ndarray, after: np.ndarray, weights: np.ndarray | float = 1.0) -> Self:
        """`before` and `after` say whether each row was right."""
        changes = (after.astype(float) - before) * weights
        error = math.sqrt(changes @ changes)
        return cls(len(before), int(before.sum()), int(after.sum()), float(changes.sum()), error)

    @property
    def log_odds(self) -> float:
        """The gain in the log-odds of accuracy, which transfers to easier rows better than a difference."""
        before, after = (special.logit((own + 1) / (self.rows + 2)) for own in (self.right, self.right_after))
        return float(after - before)

    def keeps(self, *, must_gain: bool) -> bool:
        """The gain must exceed its standard error. Without `must_gain`, a loss up to that is accepted."""
        kept = self.gain > self.error if must_gain else -self.gain <= self.error
        figures = (f"{own:,}" for own in (self.rows, self.right, self.right_after))
        weighed = (
            "" if self.gain == self.right_after - self.right else ", weighing them by their groups' sizes"
        )
        message = "Of %s held-out answers, %s are right before fine-tuning and %s after: %s%s."
        logger.info(message, *figures, "kept" if kept else "undone", weighed)
        return kept
