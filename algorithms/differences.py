"""Tests and intervals for shares: between two sets of rows, and along a scale.

`hits` are a group's rows and `totals` all rows. Every p-value is two-sided, and every interval is 95%.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

LEVEL = 0.05
Z = float(special.ndtri(1 - LEVEL / 2))
_STEEPEST = 30.0  # Bounds the log-odds slope, which diverges for a group found only at one end.


def q_values(scaled: ArrayLike) -> np.ndarray:
    """Weighted Benjamini-Hochberg, given each p-value over its weight.

    The weights of all tests sum to 1. Tests may be left out, which is as if their p-values were infinite.
    """
    scaled = np.asarray(scaled, float)
    order = np.argsort(scaled)
    found = np.empty(len(scaled))
    found[order] = np.minimum.accumulate((scaled[order] / np.arange(1, len(scaled) + 1))[::-1])[::-1]
    return np.minimum(found, 1)


def _log_likelihood(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    misses = totals - hits
    return special.xlogy(hits, hits) + special.xlogy(misses, misses) - special.xlogy(totals, totals)


def signed_deviance(hits: np.ndarray, totals: np.ndarray, others: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The G statistic of `hits / totals` against `others / rest`; negative where the first is less."""
    gain = _log_likelihood(hits, totals) + _log_likelihood(others, rest)
    gain = gain - _log_likelihood(hits + others, totals + rest)
    return 2 * np.abs(gain) * np.sign(hits * rest - others * totals)


def fisher(hits: np.ndarray, totals: np.ndarray, others: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """Fisher's exact test of `hits / totals` against `others / rest`, as twice the smaller tail."""
    everyone, group = totals + rest, hits + others
    is_more = hits * rest > others * totals
    # The upper tail of one set is the lower tail of the other.
    tail = stats.hypergeom.cdf(
        np.where(is_more, others, hits), everyone, group, np.where(is_more, rest, totals)
    )
    return np.where(hits * rest == others * totals, 1, np.minimum(2 * tail, 1))


def wilson(hits: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval for a share; 0 to 1 without trials."""
    hits, trials = np.asarray(hits, dtype=float), np.asarray(trials, dtype=float)
    spread = Z * np.sqrt(hits * (trials - hits) / np.where(trials > 0, trials, 1) + Z**2 / 4)
    low, high = ((hits + Z**2 / 2 + side) / (trials + Z**2) for side in (-spread, spread))
    return low.clip(0, 1), high.clip(0, 1)


def _least_ratio(hits: float, total: float, others: float, rest: float) -> float:
    share, baseline = hits / total, others / rest
    low, high = float(wilson(hits, total)[0]), float(wilson(others, rest)[1])
    above, below, product = low * (2 * share - low), high * (2 * baseline - high), share * baseline
    return float(above / (product + np.sqrt(max(product**2 - above * below, 0)))) if hits else 0.0


def ratio_interval(hits: float, total: float, others: float, rest: float) -> tuple[float, float]:
    """Interval for the ratio of two shares: Donner and Zou's MOVER on Wilson limits, valid for 0 counts."""
    inverse = _least_ratio(others, rest, hits, total)
    return _least_ratio(hits, total, others, rest), 1 / inverse if inverse else np.inf


def log_odds_ratio(hits: np.ndarray, totals: np.ndarray, others: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """The log odds ratio, with Haldane's correction of 0.5 per count to keep it finite."""
    return np.log((hits + 0.5) * (rest - others + 0.5) / ((others + 0.5) * (totals - hits + 0.5)))


def trend_scores(hits: np.ndarray, totals: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Cochran and Armitage's z for each group, corrected for continuity; 0 where nothing varies.

    Args:
        hits, totals: (groups, points).
        positions: (points,), ascending.
    """
    rows = np.maximum(totals.sum(axis=1), 2)
    share = hits.sum(axis=1) / rows
    centred = positions - (totals @ positions / rows)[:, None]
    variance = share * (1 - share) * (totals * centred**2).sum(axis=1) * rows / (rows - 1)
    score = (hits * centred).sum(axis=1)
    corrected = np.sign(score) * np.maximum(np.abs(score) - np.diff(positions).min() / 2, 0)
    varies = (variance > 0) & ((totals > 0).sum(axis=1) > 1)
    return np.divide(corrected, np.sqrt(variance), out=np.zeros(len(hits)), where=varies)


def trend(hits: np.ndarray, totals: np.ndarray, positions: np.ndarray) -> tuple[float, float, float]:
    """The signed deviance, p-value and slope of a logistic curve through one group's counts.

    Takes the larger p-value of the score test, which is unreliable with a few extreme rows, and the
    likelihood-ratio test, unreliable for a group at one end. No curve is fitted if the score test fails.
    """
    score = float(trend_scores(hits[None], totals[None], positions)[0])
    if abs(score) < Z:
        return 0.0, 1.0, 0.0
    span = np.ptp(positions[totals > 0])
    design = np.stack([np.ones(len(totals)), (positions - positions @ totals / totals.sum()) / span])

    def cost(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = line @ design
        return totals @ np.logaddexp(0, odds) - hits @ odds, design @ (totals * special.expit(odds) - hits)

    flat = np.array([special.logit(hits.sum() / totals.sum()), 0])
    best = optimize.minimize(cost, flat, jac=True, bounds=[(None, None), (-_STEEPEST, _STEEPEST)], tol=1e-12)
    deviance = max(2 * (cost(flat)[0] - best.fun), 0)
    p_value = 2 * special.ndtr(-min(abs(score), np.sqrt(deviance)))
    return float(np.sign(score) * deviance), float(p_value), float(best.x[1] / span)
