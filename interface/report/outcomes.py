"""What a classifier's answers on held-out rows add up to."""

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
class Coverage:
    """For each distinct confidence, highest first: the share of rows that reach it, and their accuracy."""

    threshold: np.ndarray
    share: np.ndarray
    accuracy: np.ndarray

    def at(self, threshold: float) -> tuple[float, float | None]:
        """The share of rows with at least this confidence, and their accuracy if there are any."""
        reached = int((self.threshold >= threshold).sum())
        return (float(self.share[reached - 1]), float(self.accuracy[reached - 1])) if reached else (0.0, None)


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
    answered = counts.cumsum()
    right = np.bincount(level, weights=correct, minlength=len(counts)).cumsum()
    return Coverage(-negated, answered / max(len(confidence), 1), right / answered)
