"""Chooses the rows whose labels would teach most: each stands for many others that are in doubt."""

import numpy as np

from contrasort.algorithms.pool import Pool

_COMPARED = 4000
_MOST_COVERING = 1000
_CENTRING_ROUNDS = 5


def doubt(probabilities: np.ndarray) -> np.ndarray:
    """From (rows, classes): 1 where the two likeliest classes tie, and 0 where one is certain."""
    if probabilities.shape[1] < 2:
        return np.ones(len(probabilities), np.float32)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - first + second


def choose_rows(pool: Pool, count: int, *, known: np.ndarray, worth: np.ndarray, seed: int) -> np.ndarray:
    """Up to `count` rows, the most useful first.

    Greedy facility location: each adds most to how well the rows, weighted by `worth`, are stood for by
    one that is `known` or chosen. A row of no worth is never chosen.
    """
    worth = worth.astype(np.float32)
    worth[known] = 0
    rows = np.flatnonzero(worth)
    # Sampling in proportion to worth. The rows that it takes then count at least its threshold.
    priority = worth[rows] / (1 - np.random.default_rng(seed).random(len(rows)))
    order = np.argsort(-priority, kind="stable")
    compared = np.sort(rows[order[:_COMPARED]])
    weights = np.maximum(worth[compared], np.float32(priority[order[_COMPARED:]].max(initial=0)))
    likeness = pool.likeness(compared, compared)
    covered = pool.likeness(compared, known).max(axis=1, initial=0)
    chosen = _cover(likeness, covered, weights, min(count, len(compared), _MOST_COVERING))
    chosen = compared[_centred(likeness, covered, weights, chosen)]
    others = rows[order][~np.isin(rows[order], chosen)]
    return np.append(chosen, others[: count - len(chosen)])


def _cover(likeness: np.ndarray, covered: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """A row's gain can only fall, so only the best is ever brought up to date."""
    gains = np.full(len(likeness), np.inf)
    chosen: list[int] = []
    while len(chosen) < count:
        row = int(gains.argmax())
        gains[row] = np.maximum(likeness[row] - covered, 0) @ weights
        if gains[row] >= gains.max():
            chosen.append(row)
            covered, gains[row] = np.maximum(covered, likeness[row]), -1
    return np.array(chosen, np.int64)


def _centred(
    likeness: np.ndarray, covered: np.ndarray, weights: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Move each chosen row to the middle of those that it stands for, as k-medoids does."""
    chosen = chosen.copy()
    for _ in range(_CENTRING_ROUNDS if len(chosen) else 0):
        near = likeness[chosen]
        cells = np.where(near.max(axis=0) > covered, near.argmax(axis=0), -1)
        cells[chosen] = np.arange(len(chosen))
        for cell in range(len(chosen)):
            members = np.flatnonzero(cells == cell)
            chosen[cell] = members[(likeness[np.ix_(members, members)] @ weights[members]).argmax()]
    return chosen
