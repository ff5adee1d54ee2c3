"""What may be said of a group over time: that it peaked, that it stepped up or down, or that it drifted."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from contrasort.algorithms.claims import Claim, examine
from contrasort.algorithms.differences import LEVEL, fisher, signed_deviance
from contrasort.algorithms.wobble import FEWEST_PERIODS, Wobble, estimate_wobble

# Each shape's part of a group's tests. Within a shape, every place has the same part.
_TREND, _STEPS, _PEAKS = 0.7, 0.15, 0.15
_PEAK_RATIO = 2
_SIDE_LEVEL = 0.01
_MOST_PEAKS = 3
_FREEDOM = 15
_END_SHARE = 0.25


def over_time(hits: np.ndarray, totals: np.ndarray) -> Iterator[Claim]:
    """Each group's peaks, and its step or trend outside them. `hits` is (groups, periods)."""
    filled = totals > 0
    for group, wobble in enumerate(estimate_wobble(hits[:, filled], totals[filled])):
        used, peaks = filled, []
        for _ in range(_MOST_PEAKS if filled.sum() >= FEWEST_PERIODS else 0):
            peak = _peak(group, hits[group], totals, used, wobble)
            if peak is None or peak.p_value > LEVEL * peak.weight:
                break
            peaks.append(peak)
            # A peak may spill into the next periods.
            used = used & (np.convolve(peak.contrast, np.ones(3), "same") == 0)
        # A drift adds up many periods' shocks, and their size is known less well than their number suggests.
        drift = _drift(
            group, hits[group], totals, used, replace(wobble, freedom=min(wobble.freedom, _FREEDOM))
        )
        for claim in (*peaks, *filter(None, [drift])):
            yield replace(claim, weight=claim.weight / len(hits))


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
    claims = [
        examine(Claim(group, "trend", weight, contrast, used, inside, outside, wobble), hits, totals)
        for weight, contrast, inside, outside in (
            (_TREND, periods.astype(float), last, first),
            (_STEPS / len(starts), later, later, ~later),
        )
    ]
    return min(claims, key=lambda claim: claim.p_value / claim.weight)


def _peak(group: int, hits: np.ndarray, totals: np.ndarray, used: np.ndarray, wobble: Wobble) -> Claim | None:
    """The run of periods that stands out most, if its share is twice that on each side.

    At either end, only a single period is a peak, and only if no step tells more. A longer run is a step.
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
