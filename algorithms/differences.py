"""Tests and intervals for shares: between two sets of rows, along a scale, and in a burst.

`hits` are a group's rows and `totals` all rows. Every p-value is two-sided, and every interval is 95%.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

LEVEL = 0.05
_Z = float(special.ndtri(1 - LEVEL / 2))
_NEARBY = 7
_MISFIT = 0.001
_END_SHARE = 1 / 16
_BURST_RATIO = 2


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


def _wilson(hits: float, total: float) -> tuple[float, float]:
    centre, half = hits + _Z**2 / 2, _Z * np.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return (centre - half) / (total + _Z**2) if hits else 0.0, (centre + half) / (total + _Z**2)


def _least_ratio(hits: float, total: float, others: float, rest: float) -> float:
    share, baseline = hits / total, others / rest
    low, high = _wilson(hits, total)[0], _wilson(others, rest)[1]
    above, below, product = low * (2 * share - low), high * (2 * baseline - high), share * baseline
    return float(above / (product + np.sqrt(max(product**2 - above * below, 0)))) if hits else 0.0


def ratio_interval(hits: float, total: float, others: float, rest: float) -> tuple[float, float]:
    """For `hits / total` over `others / rest`: Donner and Zou's MOVER on Wilson's limits, which allows 0."""
    inverse = _least_ratio(others, rest, hits, total)
    return _least_ratio(hits, total, others, rest), 1 / inverse if inverse else np.inf


def _logistic(hits: np.ndarray, totals: np.ndarray, scale: np.ndarray) -> tuple[np.ndarray, ...]:
    """Newton's method for each fit: its log-odds at 0 and 1, their information, and the deviance won."""
    design = np.stack([1 - scale, scale], axis=-1)

    def likelihood(ends: np.ndarray) -> np.ndarray:
        odds = np.einsum("gpe,ge->gp", design, ends)
        return (hits * odds - totals * np.logaddexp(0, odds)).sum(axis=1)

    ends = np.repeat(special.logit(hits.sum(axis=1) / totals.sum(axis=1))[:, None], 2, axis=1)
    flat = best = likelihood(ends)
    length = np.ones(len(hits))
    for _ in range(100):
        shares = special.expit(np.einsum("gpe,ge->gp", design, ends))
        information = (design * (totals * shares * (1 - shares))[..., None]).mT @ design + 1e-9 * np.eye(2)
        gradient = design.mT @ (hits - totals * shares)[..., None]
        step = np.linalg.solve(information, gradient)
        if (step * gradient).sum(axis=(1, 2)).max(initial=0) < 1e-7:
            break
        tried = ends + length[:, None] * step[..., 0]
        better = (reached := likelihood(tried)) >= best
        ends, best = np.where(better[:, None], tried, ends), np.maximum(reached, best)
        length = np.where(better, np.minimum(2 * length, 1), length / 4)
    return ends, information, 2 * (best - flat)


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


@dataclass(frozen=True)
class Trend:
    """A group's share at the `start` and the `end` of a scale, and the interval of `end / start`.

    Attributes:
        first, last: The points that those shares are of, each from one to another.
    """

    p_value: float
    deviance: float
    first: tuple[int, int]
    last: tuple[int, int]
    start: float
    end: float
    low: float
    high: float


def fit_trend(hits: np.ndarray, totals: np.ndarray, positions: np.ndarray) -> Trend:
    """Test and fit a logistic curve for one group whose `trend_scores` is not 0. Arguments are (points,).

    The score test errs when a few rows lie far out, and the likelihood-ratio test when a group lies at one
    end, so the larger p-value counts. The interval of `end / start` is by the delta method.
    """
    first, last = np.flatnonzero(totals)[[0, -1]].tolist()
    scale = np.tile((positions - positions[first]) / (positions[last] - positions[first]), (2, 1))
    # The fit gets half a hit and half a miss at each end, as in Haldane's correction, so that it is finite.
    padding = np.zeros_like(scale)
    padding[:, [first, last]] = [[1e-6], [0.5]]
    ends, information, deviance = _logistic(hits + padding, totals + 2 * padding, scale)
    z = min(abs(trend_scores(hits[None], totals[None], positions)[0]), np.sqrt(deviance[0]))
    start, end = special.expit(ends[1]).tolist()
    slopes = np.array([start - 1, 1 - end])
    spread = np.exp(_Z * np.sqrt(slopes @ np.linalg.solve(information[1], slopes)))
    low, high = float(end / start / spread), float(end / start * spread)
    p_value = float(2 * special.ndtr(-z))
    return Trend(p_value, float(deviance[0]), (first, first), (last, last), start, end, low, high)


def true_to_ends(
    trend: Trend, hits: np.ndarray, totals: np.ndarray, positions: np.ndarray, periods: np.ndarray
) -> Trend:
    """`trend` or, if its curve misses the first or last periods, as it does at a step, their own shares."""
    span = positions[[trend.first[0], trend.last[0]]]
    fitted = special.expit(np.interp(positions, span, special.logit([trend.start, trend.end])))
    reached = totals.cumsum() / totals.sum()
    early, late = periods[np.searchsorted(reached, [_END_SHARE, 1 - _END_SHARE])]
    ends = [np.flatnonzero(side & (totals > 0)) for side in (periods <= early, periods >= late)]
    seen, rows, expected = (
        np.array([own[end].sum() for end in ends]) for own in (hits, totals, totals * fitted)
    )
    tails = stats.binom.cdf(seen, rows, expected / rows), stats.binom.sf(seen - 1, rows, expected / rows)
    if early == late or 2 * np.min(tails) > _MISFIT:
        return trend
    first, last = ((int(end[0]), int(end[-1])) for end in ends)
    start, end = (seen / rows).tolist()
    low, high = ratio_interval(seen[1], rows[1], seen[0], rows[0])
    return Trend(trend.p_value, trend.deviance, first, last, start, end, low, high)


def _above_both_sides(hits: np.ndarray, totals: np.ndarray, reach: int, *, at_ends: bool) -> np.ndarray:
    distance = np.subtract.outer(*2 * [np.arange(len(totals))])
    # Not the very next periods, into which a burst may spill.
    sides = [((side * distance > 1) & (side * distance <= reach)).astype(float) for side in (1, -1)]
    is_high = hits > 1
    for others, rest in ((hits @ side, totals @ side) for side in sides):
        is_high &= (hits * rest >= _BURST_RATIO * others * totals) & (at_ends | (rest > 0))
    periods = np.nonzero(is_high)[1]
    others, rest = hits @ sum(sides), totals @ sum(sides)
    found = np.ones(hits.shape)
    found[is_high] = fisher(hits[is_high], totals[periods], others[is_high], rest[periods])
    return found


def bursts(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each group and period, the p-value of its share against the periods before and after it.

    It is 1 unless the share is twice that on each side, so a step or a steady rise is no burst. A side is the
    nearby periods or, for a season that lasts longer, all of them.

    Args:
        hits: (groups, periods), with at least 4 periods.
        totals: (periods,), none 0.
    """
    brief = _above_both_sides(hits, totals, _NEARBY, at_ends=True)
    return np.minimum(2 * np.minimum(brief, _above_both_sides(hits, totals, len(totals), at_ends=False)), 1)
