"""Which differences to test for each kind of column, so that one fact is one test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from contrasort.algorithms.differences import (
    LEVEL,
    Trend,
    bursts,
    fisher,
    fit_trend,
    signed_deviance,
    trend_scores,
    true_to_ends,
)

LEAST_ODDS_RATIO = 1.25  # With enough rows, every difference is more than chance.
_BURSTS_WEIGHT = 0.1
_FEWEST_PERIODS = 6
# No exact test passes where the G test is this far from passing, and exact tests are slow.
_LEAST_DEVIANCE = 2.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A difference that might be reported. A column's points are its values, or its days.

    Attributes:
        value: The bin that it is said of, or -1 for a trend over time.
        weight: Its part of the column's tests, whose weights sum to 1.
        deviance: The strength of the evidence; negative if the share falls as `contrast` rises.
        contrast: (points,); what was tested: a mask of some points against the rest, or their positions.
        used: (points,); those that the test covers.
        lean: The sign of a trend along a scale of numbers, if there is one.
    """

    group: int
    value: int
    p_value: float
    weight: float
    deviance: float
    contrast: np.ndarray
    used: np.ndarray
    trend: Trend | None = None
    lean: int = 0

    def retest(self, hits: np.ndarray, totals: np.ndarray) -> float:
        """The p-value on other counts, each (points,). It is 1 if the difference is slight or reversed."""
        hits, totals = hits * self.used, totals * self.used
        if self.contrast.dtype == bool:
            inside = [counts[self.contrast].sum(keepdims=True) for counts in (hits, totals)]
            deviance, p_values = _compare(*inside, hits.sum() - inside[0], totals.sum() - inside[1])
            return float(p_values[0]) if deviance[0] * self.deviance > 0 else 1.0
        found = _trend(self.group, hits, totals, self.contrast, self.weight)
        return found.p_value if found and found.deviance * self.deviance > 0 else 1.0


def _compare(*counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signed deviance and p-value of each `hits, totals, others, rest`."""
    hits, totals, others, rest = counts = np.broadcast_arrays(*counts)
    deviance = signed_deviance(*counts)
    one, other = hits * (rest - others), others * (totals - hits)
    is_large = np.maximum(one, other) >= LEAST_ODDS_RATIO * np.minimum(one, other)
    p_values = np.ones(hits.shape)
    if (tested := is_large & (np.abs(deviance) > _LEAST_DEVIANCE)).any():
        p_values[tested] = fisher(*(own[tested] for own in counts))
    return deviance, p_values


def _each_against_rest(hits: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _compare(hits, totals, hits.sum(axis=1, keepdims=True) - hits, totals.sum() - totals)


def _trend(
    group: int, hits: np.ndarray, totals: np.ndarray, positions: np.ndarray, weight: float
) -> Claim | None:
    score = trend_scores(hits[None], totals[None], positions)[0]
    if 2 * special.ndtr(-abs(score)) > LEVEL:
        return None
    trend = fit_trend(hits, totals, positions)
    change = np.sign(score) * (special.logit(trend.end) - special.logit(trend.start))
    if change < np.log(LEAST_ODDS_RATIO) or trend.low <= 1 <= trend.high:
        return None
    return Claim(
        group, -1, trend.p_value, weight, np.sign(score) * trend.deviance, positions, totals > 0, trend
    )


def in_categories(hits: np.ndarray, totals: np.ndarray, *, has_rest: bool = False) -> Iterator[Claim]:
    """Each value against the others. Of two values, only the one where a group is commoner.

    Args:
        hits: (groups, values).
        totals: (values,).
        has_rest: The last value is not tested.
    """
    deviance, p_values = _each_against_rest(hits, totals)
    tested = totals > 0
    is_pair = tested.sum() == 2 and not has_rest
    tested[-1] &= not has_rest
    weight = 1 / (len(hits) * (1 if is_pair else tested.sum()))
    for group, value in np.argwhere((p_values <= LEVEL) & tested & ((deviance > 0) | (not is_pair))).tolist():
        mask = np.arange(len(totals)) == value
        yield Claim(group, value, p_values[group, value], weight, deviance[group, value], mask, totals > 0)


def along_numbers(hits: np.ndarray, totals: np.ndarray) -> Iterator[Claim]:
    """One claim a group, said of its most telling value. The evidence is that value's, or a trend in rank."""
    values = np.count_nonzero(totals)
    if values == 2:
        yield from in_categories(hits, totals)
        return
    deviance, p_values = _each_against_rest(hits, totals)
    ranks = np.arange(len(totals), dtype=float)
    for group in np.flatnonzero(p_values.min(axis=1) <= LEVEL).tolist():
        # Where a group gathers is plainer than where it is scarce, unless the latter is far more marked.
        marked = np.where(deviance[group] > 0, 2, -1) * deviance[group]
        value = int((marked * (p_values[group] <= LEVEL)).argmax())
        weight = 1 / (2 * len(hits))
        own = p_values[group, value], weight / values, deviance[group, value], ranks == value
        claim = Claim(group, value, *own, totals > 0)
        trend = _trend(group, hits[group], totals, ranks, weight)
        if trend and trend.p_value / trend.weight < claim.p_value / claim.weight:
            claim = replace(trend, value=value)
        else:  # A lean is then worth saying only if the other values show it too.
            trend = _trend(group, hits[group] * (ranks != value), totals * (ranks != value), ranks, weight)
            trend = trend if trend and trend.p_value <= LEVEL * weight and value in (0, ranks[-1]) else None
        yield replace(claim, lean=int(np.sign(trend.deviance)) if trend else 0)


def _rests_on_one_day(claim: Claim, hits: np.ndarray, totals: np.ndarray) -> bool:
    """Whether a trend is no more than chance without the point that adds most to it."""
    if claim.used.sum() < _FEWEST_PERIODS:
        return False
    days, sign = claim.contrast, np.sign(claim.deviance)
    pull = sign * (hits - totals * hits.sum() / totals.sum()) * (days - np.average(days, weights=totals))
    kept = np.arange(len(days)) != pull.argmax()
    return 2 * special.ndtr(-sign * trend_scores((hits * kept)[None], (totals * kept)[None], days)[0]) > LEVEL


def _peaks(hits: np.ndarray, totals: np.ndarray, periods: np.ndarray) -> tuple[list[Claim], np.ndarray]:
    """The strongest period of each burst, and for each group and point, whether it is clear of bursts."""
    names, starts, places = np.unique(periods, return_index=True, return_inverse=True)
    by_period = np.add.reduceat(hits, starts, axis=1), np.add.reduceat(totals, starts)
    deviance, p_values = _each_against_rest(*by_period)
    p_values = np.maximum(p_values, bursts(*by_period))
    is_burst = (p_values * p_values.size <= LEVEL) & (deviance > 0)
    runs = (deviance <= 0).cumsum(axis=1)
    weight = _BURSTS_WEIGHT / is_burst.size
    peaks: dict[tuple[int, int], Claim] = {}
    for group, place in sorted(np.argwhere(is_burst).tolist(), key=lambda at: deviance[tuple(at)]):
        own = p_values[group, place], weight, deviance[group, place], places == place
        peaks[group, runs[group, place]] = Claim(group, int(names[place]), *own, totals > 0)
    return list(peaks.values()), ~ndimage.binary_dilation(is_burst, np.ones((1, 3)))[:, places]


def over_time(hits: np.ndarray, totals: np.ndarray, days: np.ndarray, periods: np.ndarray) -> Iterator[Claim]:
    """Each group's bursts, and its trend outside them.

    Args:
        hits: (groups, points).
        totals, days, periods: (points,), in order of time, with no total 0.
    """
    calm, weight = np.ones(hits.shape, bool), 1 / len(hits)
    if len(np.unique(periods)) >= _FEWEST_PERIODS:
        peaks, calm = _peaks(hits, totals, periods)
        weight *= 1 - _BURSTS_WEIGHT
        yield from peaks
    for group, kept in enumerate(calm):
        counts = hits[group] * kept, totals * kept
        claim = _trend(group, *counts, days, weight)
        if claim and claim.trend and not _rests_on_one_day(claim, *counts):
            trend = true_to_ends(claim.trend, *counts, days, periods)
            if trend.low > 1 if claim.deviance > 0 else trend.high < 1:
                yield replace(claim, trend=trend)
