"""Groups' shares that allow for coding errors: the model's count, plus its mean error on random checks.

That is the difference estimator of survey sampling, also called prediction-powered inference.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from contrasort.algorithms.differences import Z, wilson
from contrasort.algorithms.geometry import multi_hot
from contrasort.results.answers import Label, with_parents
from contrasort.results.counts import Counts, Pair

_WORTH_OF_COUNT = 100  # The raw count's weight, in checks: this many apply half of the correction.
_PSEUDO_ERRORS = 0.5  # Added false positives and negatives, so that a group without errors has variance.


class Membership:
    """Which groups a label puts its row in.

    Args:
        nested: Whether the names are paths, so that a row is in its categories' ancestors too.
    """

    def __init__(self, names: Sequence[str], *, nested: bool) -> None:
        self.names, self.nested = list(names), nested
        place = {name: at for at, name in enumerate(names)}

        @cache
        def groups(label: Label) -> list[int]:
            own = with_parents(label) if nested else label
            return [place[name] for name in own if name in place]

        self._groups = groups

    def __call__(self, labels: Iterable[Label]) -> sparse.csr_matrix:
        """The 0/1 membership matrix, shaped (labels, groups)."""
        return multi_hot(list(map(self._groups, labels)), len(self.names)).astype(float)


@dataclass(frozen=True, eq=False)
class Shares:
    """Estimated shares. Each array has one entry per group.

    Attributes:
        rows, count: The group's number of rows in the sheet, and their uncorrected weighted share.
        share: Corrected for the errors that the checks show.
        low, high: The 95% interval for sampling and coding error. NaN unless it `is_supported`.
        size: The effective sample size.
        coding_variance: The variance of the correction.
        answered: The weighted share of the rows that have a person's answer.
        is_supported: Whether there are checks, or every row has an answer.
    """

    rows: np.ndarray
    count: np.ndarray
    share: np.ndarray
    low: np.ndarray
    high: np.ndarray
    size: np.ndarray
    coding_variance: np.ndarray
    answered: float
    is_supported: bool


def mean_error(pairs: Sequence[Pair], members: Membership) -> tuple[np.ndarray, np.ndarray]:
    """Each group's true share minus its predicted share, and the variance of that difference.

    Uses Agresti and Min's adjustment for paired proportions, with Kish's effective number of pairs.
    """
    truths, guesses, given = zip(*pairs, strict=True)
    errors, weights = members(truths) - members(guesses), np.array(given)
    weights = weights * weights.sum() / (weights @ weights)
    size = weights.sum() + 2 * _PSEUDO_ERRORS
    mean = weights @ errors / size
    squares = weights**2 @ abs(errors) - 2 * mean * (weights**2 @ errors) + mean**2 * size
    return mean, (squares + 2 * _PSEUDO_ERRORS) / size**2


def estimate_shares(counts: Counts, members: Membership) -> Shares:
    """Corrected shares with 95% intervals. `counts` must have a positive total weight."""
    labels, *columns = zip(*counts.totals, strict=True)
    rows, answered, guessed, copied, squares, drift = map(np.array, columns)
    inside, whole = members(labels), answered.sum() + guessed.sum()
    count = share = centre = ((answered + guessed) @ inside / whole).clip(0, 1)
    coding_variance = np.zeros(len(count))
    checks = [own for own in counts.checks if own.weight] if guessed.any() else []
    if checks:
        error, variance = mean_error(checks, members)
        correction = (guessed.sum() * error + drift @ inside) / whole
        # Copies of answered rows get no correction, but add variance: a person might label them otherwise.
        centre, coding_variance = (
            (count + correction).clip(0, 1),
            variance * ((guessed + copied).sum() / whole) ** 2,
        )
        trust = _trust(checks, correction, coding_variance)
        share = ((answered + _corrected(labels, guessed, drift, checks, trust)) @ inside / whole).clip(0, 1)

    # Kish's effective size, or less where a group's own rows have the larger weights.
    within, kish = squares @ inside, whole**2 / squares.sum()
    variance = (within * (1 - count) ** 2 + (squares.sum() - within) * count**2) / whole**2
    size = np.divide(count * (1 - count), variance, out=np.full(len(count), kish), where=variance > 1e-15)
    size = np.minimum(size, kish) / counts.pieces
    # Sampling and coding errors are independent, so they add in quadrature.
    below, above = (
        np.hypot(own - centre, Z * np.sqrt(coding_variance)) for own in wilson(centre * size, size)
    )
    certain = (answered - copied) @ inside / whole  # No coding error can take these rows away.
    low = np.minimum(np.maximum(centre - below, wilson(certain.clip(0, 1) * size, size)[0]), share)
    high = np.maximum(centre + above, share).clip(max=1)
    if not (is_supported := bool(checks) or not guessed.any()):
        low = high = np.full(len(count), np.nan)
    sizes = (rows @ inside).astype(int)
    return Shares(
        sizes, count, share, low, high, size, coding_variance, (answered - copied).sum() / whole, is_supported
    )


def _trust(checks: Sequence[Pair], correction: np.ndarray, variance: np.ndarray) -> float:
    """A shrinkage factor for the correction, which with few checks adds more noise than it removes bias.

    It grows with the number of checks and, as in James-Stein, with the correction's signal-to-noise ratio.
    """
    noise = variance[correction != 0].sum() / max(correction @ correction, 1e-30)
    return max(len(checks) / (len(checks) + _WORTH_OF_COUNT), 1 - float(noise) if correction.any() else 0.0)


def _corrected(
    labels: Sequence[Label], guessed: np.ndarray, drift: np.ndarray, checks: Sequence[Pair], trust: float
) -> np.ndarray:
    """Each label's predicted weight after the correction, clipped at 0 and rescaled to the same total."""
    place, moves = {label: at for at, label in enumerate(labels)}, drift.copy()
    step = guessed.sum() / sum(own.weight for own in checks)
    for truth, guess, weight in checks:
        moves[place[truth]] += step * weight
        moves[place[guess]] -= step * weight
    corrected = (guessed + trust * moves).clip(0)
    return corrected * guessed.sum() / corrected.sum()
