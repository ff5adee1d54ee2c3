"""Builds hypotheses ("claims") about a group's share across a column's values, one test per effect."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from contrasort.algorithms.differences import LEVEL, fisher, log_odds_ratio, signed_deviance, trend
from contrasort.algorithms.wobble import Wobble

LEAST_CHANGE = float(np.log(1.25))  # The smallest log-odds effect reported, however significant.
# Skip the slow exact test below this G statistic, where it cannot be significant.
_LEAST_DEVIANCE = 2.0


@dataclass(frozen=True, eq=False)
class Claim:
    """A difference that might be reported. Its arrays have an entry for each of a column's bins.

    Attributes:
        weight: Its weight in weighted Benjamini-Hochberg. A column's weights sum to 1.
        contrast: What is tested: a mask of some bins against the rest, or their positions.
        used: The bins that the test covers.
        inside, outside: The two sets of bins whose counts the finding's sentence compares.
        deviance: The strength of the evidence; negative if the share falls as `contrast` rises.
        dispersion: The variance of the difference, as a multiple of the binomial variance.
        lean: The sign of a trend along a scale of numbers, if there is one.
    """

    group: int
    shape: Literal["value", "trend", "peak"]
    weight: float
    contrast: np.ndarray
    used: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    wobble: Wobble = field(default_factory=Wobble)
    p_value: float = 1.0
    deviance: float = 0.0
    dispersion: float = 1.0
    lean: int = 0

    def retest(self, hits: np.ndarray, totals: np.ndarray) -> float:
        """The p-value on other counts. It is 1 if the difference is slight or reversed."""
        again = examine(self, hits, totals)
        return again.p_value if again.deviance * self.deviance > 0 else 1.0


def examine(claim: Claim, hits: np.ndarray, totals: np.ndarray) -> Claim:
    """Test `claim` on one group's counts. The p-value is 1 if the effect is below `LEAST_CHANGE`."""
    hits, totals, contrast = hits * claim.used, totals * claim.used, claim.contrast
    if contrast.dtype == bool:
        counts = [own[side].sum(keepdims=True) for side in (contrast, ~contrast) for own in (hits, totals)]
        deviance, p_value = (float(own[0]) for own in _compare(*counts))
        change = whole = float(log_odds_ratio(*counts)[0])
    else:
        deviance, p_value, change = trend(hits, totals, contrast)
        whole = change * np.ptp(contrast[totals > 0]) if change else 0.0
    if abs(whole) < LEAST_CHANGE or p_value > LEVEL:
        return replace(claim, p_value=1.0, deviance=deviance)
    dispersion = claim.wobble.dispersion(deviance, change, contrast, totals)
    p_value = max(p_value, claim.wobble.p_value(deviance, dispersion)) if dispersion > 1 else p_value
    return replace(claim, p_value=p_value, deviance=deviance, dispersion=dispersion)


def _compare(*counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The signed deviance and p-value of each `hits, totals, others, rest`."""
    counts = tuple(np.broadcast_arrays(*counts))
    deviance, p_values = signed_deviance(*counts), np.ones(counts[0].shape)
    if (
        tested := (np.abs(log_odds_ratio(*counts)) >= LEAST_CHANGE) & (np.abs(deviance) > _LEAST_DEVIANCE)
    ).any():
        p_values[tested] = fisher(*(own[tested] for own in counts))
    return deviance, p_values


def _each_against_rest(hits: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _compare(hits, totals, hits.sum(axis=1, keepdims=True) - hits, totals.sum() - totals)


def _of_value(group: int, value: int, weight: float, totals: np.ndarray) -> Claim:
    mask = np.arange(len(totals)) == value
    return Claim(group, "value", weight, mask, totals > 0, mask, ~mask)


def in_categories(hits: np.ndarray, totals: np.ndarray, *, has_rest: bool = False) -> Iterator[Claim]:
    """Test each value against the rest. With two values, report only where a group is commoner.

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
        claim = _of_value(group, value, weight, totals)
        yield replace(claim, p_value=p_values[group, value], deviance=deviance[group, value])


def along_numbers(hits: np.ndarray, totals: np.ndarray) -> Iterator[Claim]:
    """One claim per group, about its most distinctive value: tested on that value or as a trend in rank."""
    values = np.count_nonzero(totals)
    if values == 2:
        yield from in_categories(hits, totals)
        return
    deviance, p_values = _each_against_rest(hits, totals)
    ranks, weight = np.arange(len(totals), dtype=float), 1 / (2 * len(hits))
    for group in np.flatnonzero(p_values.min(axis=1) <= LEVEL).tolist():
        # Prefer the value where a group is common to one where it is rare, unless that is far stronger.
        marked = np.where(deviance[group] > 0, 2, -1) * deviance[group]
        value = int((marked * (p_values[group] <= LEVEL)).argmax())
        claim = examine(_of_value(group, value, weight / values, totals), hits[group], totals)
        along = examine(replace(claim, contrast=ranks, weight=weight), hits[group], totals)
        if along.p_value / along.weight < claim.p_value / claim.weight:
            yield replace(along, lean=int(np.sign(along.deviance)))
        else:  # Mention a trend only if the other values show it too.
            others = replace(along, used=claim.outside).retest(hits[group], totals)
            leans = max(along.p_value, others) <= LEVEL * weight and value in (0, ranks[-1])
            yield replace(claim, lean=int(np.sign(along.deviance)) * leans)
