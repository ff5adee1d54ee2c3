"""What a classifier's answers on held-out rows add up to."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from contrasort.configuration import taxonomy
from contrasort.configuration.taxonomy import Path


@dataclass(frozen=True)
class Confusion:
    """The rows that belong at `truth` and were put at `predicted`."""

    truth: Path
    predicted: Path
    rows: list[int]


@dataclass(frozen=True)
class CutOff:
    """`rows` rows have at least this confidence, and `right` of them are right."""

    confidence: float
    rows: int
    right: int


@dataclass(frozen=True)
class Coverage:
    """For each distinct confidence, highest first: the rows that reach it, and how many are right."""

    threshold: np.ndarray
    rows: np.ndarray
    right: np.ndarray

    def cut_off(self, percent: int) -> CutOff | None:
        """The lowest cut-off that gives this accuracy, in the fewest digits that take the same rows."""
        reached = np.flatnonzero(
            (100 * self.right >= percent * self.rows) & (self.rows >= least_rows(percent))
        )
        if not len(reached):
            return None
        level, confidence = reached[-1], 0.0
        if level + 1 < len(self.threshold):
            taken, left = self.threshold[level : level + 2].tolist()
            shortened = (math.floor(taken * 10**digits) / 10**digits for digits in range(2, 12))
            confidence = next((value for value in shortened if left < value <= taken), taken)
        return CutOff(confidence, int(self.rows[level]), int(self.right[level]))


def least_rows(percent: int) -> int:
    """In fewer rows than this, that accuracy would not be expected to show one mistake."""
    return math.ceil(100 / (100 - percent))


def end_points(paths: Iterable[Path]) -> list[Path]:
    """The paths that no other one extends, sorted, so that equal answers compare equal."""
    return sorted(taxonomy.end_points(map(tuple, paths)))


def confusions(truth: Sequence[Sequence[Path]], predicted: Sequence[Sequence[Path]]) -> list[Confusion]:
    """Pair each path that a row missed with each that it wrongly got; commonest first."""
    rows = defaultdict(list)
    for row, (right, given) in enumerate(zip(truth, predicted, strict=True)):
        missed = [path for path in right if path not in given]
        for pair in product(missed, [path for path in given if path not in right]):
            rows[pair].append(row)
    return [Confusion(*pair, rows[pair]) for pair in sorted(rows, key=lambda pair: (-len(rows[pair]), pair))]


def coverage(confidence: np.ndarray, correct: np.ndarray) -> Coverage:
    # No threshold can part rows of equal confidence, so they enter together.
    negated, level, counts = np.unique(-confidence, return_inverse=True, return_counts=True)
    right = np.bincount(level, weights=correct, minlength=len(counts)).cumsum()
    return Coverage(-negated, counts.cumsum(), right)
