"""95% intervals for the shares and scores that a report shows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from contrasort.algorithms.differences import wilson
from contrasort.algorithms.metrics import calibration_error

_RESAMPLES = 200
_CALIBRATION_BINS = 15


class Score(NamedTuple):
    value: float
    low: float
    high: float


def share_of(hits: float, trials: float) -> Score:
    low, high = wilson(hits, trials)
    return Score(float(hits / trials) if trials else 0.0, float(low), float(high))


def f1_of(both: int, true: int, predicted: int) -> Score:
    """F1 is 2J / (1 + J), where J is the share of hits among the rows that are true or predicted."""
    return Score(*(2 * jaccard / (1 + jaccard) for jaccard in share_of(both, true + predicted - both)))


def overall_scores(
    truth: sparse.csr_matrix, predicted: sparse.csr_matrix, confidence: np.ndarray, *, seed: int
) -> dict[str, Score]:
    """The headline scores, from (rows, nodes) matrices of 0 and 1. Whole rows are resampled."""
    rows, rng = truth.shape[0], np.random.default_rng(seed)
    both, either = truth.multiply(predicted).T.tocsr(), (truth + predicted).T.tocsr()
    seen = either.getnnz(axis=1) > 0
    both, either = both[seen], either[seen]
    right = abs(truth - predicted).getnnz(axis=1) == 0
    bins = (np.ceil(confidence * _CALIBRATION_BINS).astype(int) - 1).clip(0, _CALIBRATION_BINS - 1)

    def measure(weights: np.ndarray) -> tuple[float, float, np.ndarray]:
        hits, all_given = 2 * (both @ weights), either @ weights
        gaps = np.bincount(bins, weights * (right - confidence)) / weights.sum()
        return hits.sum() / (all_given.sum() or 1), (hits / all_given).sum() / max(len(hits), 1), gaps

    micro, macro, gaps = measure(np.ones(rows))
    # The Bayesian bootstrap weighs rows and drops none, so Macro-F1 keeps its rare categories.
    micros, macros, other_gaps = zip(
        *(measure(rng.exponential(size=rows)) for _ in range(_RESAMPLES)), strict=True
    )
    # Noise only adds to the calibration error. By the triangle inequality, this bounds how much.
    noise = float(np.quantile(np.abs(np.array(other_gaps) - gaps).sum(axis=1), 0.95))
    error = calibration_error(confidence, right, bins=_CALIBRATION_BINS)
    return {
        "micro_f1": _by_effective_rows(micro, micros, rows),
        "macro_f1": _by_effective_rows(macro, macros, rows),
        "path_accuracy": share_of(right.sum(), rows),
        "calibration_error": Score(error, max(error - noise, 0), min(error + noise, 1)),
    }


def _by_effective_rows(value: float, resampled: Sequence[float], rows: int) -> Score:
    """Wilson's interval at the effective sample size. Unlike percentiles, it has a width at 100%."""
    variance = float(np.var(resampled))
    trials = min(rows, value * (1 - value) / variance) if variance > 1e-12 else rows
    return share_of(value * trials, trials)
