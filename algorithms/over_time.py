"""Tests a group's share over time for peaks, a step up or down, or a steady trend."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from contrasort.algorithms.claims import Claim, examine
from contrasort.algorithms.differences import LEVEL, fisher, signed_deviance
from contrasort.algorithms.wobble import FEWEST_PERIODS, Wobble, estimate_wobble

# Each shape's share of a group's test weight, split evenly over its possible positions.
_TREND, _STEPS, _PEAKS = 0.7, 0.15, 0.15
_PEAK_RATIO = 2
_SIDE_LEVEL = 0.01
_MOST_PEAKS = 3
_FREEDOM = 15
_MOST_EDGES = 400
_END_SHARE = 0.25


def over_time(hits: np.ndarray, totals: np.ndarray) -> Iterator[Claim]:
    """Each group's peaks, and its step or trend outside them. `hits` is (groups, periods)."""
    filled = totals > 0
    for group, wobble in enumerate(estimate_wobble(hits[:, filled], totals[filled])):
        used = filled
        peaks: list[Claim] = []
        for _ in range(_MOST_PEAKS if filled.sum() >= FEWEST_PERIODS else 0):
            peak = _peak(group, hits[group], totals, used, wobble)
            if peak is None or peak.p_value > LEVEL * peak.weight:
                break
            if peaks and replace(peak, used=filled).retest(hits[group], totals) > LEVEL:
                break  # It is only the shoulder of a greater peak.
            peaks.append(peak)
            used = used & ~widened(peak.contrast)
        # Cap the degrees of freedom: a trend sums many periods' shocks, whose variance is poorly known.
        drift = _drift(
            group, hits[group], totals, used, replace(wobble, freedom=min(wobble.freedom, _FREEDOM))
        )
        for claim in (*peaks, *filter(None, [drift])):
            yield replace(claim, weight=claim.weight / len(hits))


def widened(run: np.ndarray) -> np.ndarray:
    """A run of periods and the next on each side, into which a peak may spill."""
    return np.convolve(run, np.ones(3), "same") > 0


def _drift(
    group: int, hits: np.ndarray, totals: np.ndarray, used: np.ndarray, wobble: Wobble
) -> Claim | None:
    """The better of a steady trend and a single step."""
    places, periods = np.flatnonzero(used), np.arange(len(totals))
    if len(places) < 2:
        return None
    starts = places[1:]
    since = [np.cumsum((counts * used)[::-1])[::-1] for counts in (hits, totals)]
    deviance = signed_deviance(*(own[starts] for own in since), *(own[0] - own[starts] for own in since))
    later = periods >= starts[np.abs(deviance).argmax()]
    if len(places) == 2:
        return examine(Claim(group, "trend", 1.0, later, used, later, ~later, wobble), hits, totals)
    reached = totals.cumsum() / totals.sum()
    early, late = (np.searchsorted(reached, share) for share in (_END_SHARE - 1e-9, 1 - _END_SHARE + 1e-9))
    early = min(early, places[-2])
    last, first = periods >= max(late, early + 1), periods <= early

    def change(after: np.ndarray, before: np.ndarray) -> float:
        new, old = (hits[own & used].sum() / max(totals[own & used].sum(), 1) for own in (after, before))
        return float(new - old)

    shapes = [(_TREND, periods.astype(float), last, first)]
    # A share that fell and came back has not stepped: at least half of a step shows between the two ends.
    step = change(later, ~later)
    if 2 * change(later & last, ~later & first) * step >= step**2:
        shapes.append((_STEPS / len(starts), later, later, ~later))
    claims = [
        examine(Claim(group, "trend", weight, contrast, used, inside, outside, wobble), hits, totals)
        for weight, contrast, inside, outside in shapes
    ]
    # The two periods that the finding's sentence quotes must differ significantly on their own.
    shown = [
        claim
        for claim in claims
        if replace(
            claim, contrast=claim.inside, used=used & (claim.inside | claim.outside), wobble=Wobble()
        ).retest(hits, totals)
        <= LEVEL
    ]
    return min(shown, key=lambda claim: claim.p_value / claim.weight, default=None)


def _peak(group: int, hits: np.ndarray, totals: np.ndarray, used: np.ndarray, wobble: Wobble) -> Claim | None:
    """The run of periods that stands out most, if its share is twice that on each side.

    At either end of the series, a peak must be one period and beat every step. A longer run is a step.
    """
    places = np.flatnonzero(used)
    if (count := len(places)) < 4:
        return None
    found, rows = (np.concatenate([[0], own[places].cumsum()]) for own in (hits, totals))
    start, end = np.triu_indices(count + 1, 1)
    inside = found[end] - found[start], rows[end] - rows[start]
    sides = (found[start], rows[start]), (found[-1] - found[end], rows[-1] - rows[end])
    deviance = signed_deviance(*inside, found[-1] - inside[0], rows[-1] - inside[1])
    width, at_end = end - start, (start == 0) | (end == count)
    allowed = np.where(at_end, (width == 1) & (deviance >= deviance[at_end].max()), 2 * width <= count)
    for others, rest in sides:
        allowed &= inside[0] * rest >= _PEAK_RATIO * others * inside[1]
    if not (allowed := allowed & (deviance > 0)).any():
        return None
    best = np.flatnonzero(allowed)[deviance[allowed].argmax()]
    here, among = (own[[best]] for own in inside)
    if any(
        rest[best] and fisher(here, among, others[[best]], rest[[best]]) > _SIDE_LEVEL
        for others, rest in sides
    ):
        return None
    run = np.zeros(len(totals), bool)
    run[places[start[best]] : places[end[best] - 1] + 1] = True
    weight = _PEAKS / (count * width[best] * (width[best] + 1))  # Over all widths and places, at most _PEAKS.
    return examine(Claim(group, "peak", weight, run, used, run, ~run, wobble), hits, totals)


def peak_days(
    days: np.ndarray, member: np.ndarray, inside: np.ndarray, near: np.ndarray
) -> tuple[int, int] | None:
    """Narrow a peak to its first and last day, if that fits clearly better than whole periods do.

    Args:
        days, member: (rows,): each one's day, and whether it is in the group.
        inside, near: (rows,): whether a row is in the peak's periods; and in those or the adjacent ones.
    """

    def deviance(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
        return signed_deviance(hits, totals, member.sum() - hits, len(member) - totals)

    edges = np.unique(np.quantile(days[near], np.linspace(0, 1, _MOST_EDGES), method="nearest"))
    places = np.searchsorted(edges, days[near], "right")
    found, rows = (np.bincount(places, own, len(edges) + 1).cumsum() for own in (member[near], None))
    start, end = np.triu_indices(len(edges) + 1, 1)
    best = int((evidence := deviance(found[end] - found[start], rows[end] - rows[start])).argmax())
    # A BIC penalty for choosing among this many date ranges.
    if evidence[best] < deviance(member[inside].sum(), inside.sum()) + 2 * np.log(len(start)):
        return None
    kept = days[near][(places > start[best]) & (places <= end[best])]
    return int(kept.min()), int(kept.max())
