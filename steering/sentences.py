"""Findings in words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass


def _percent(share: float, digits: int) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.{digits if 0.01 <= share <= 0.99 else int(0 < share < 1)}%}"


def _times(ratio: float) -> str:
    """Two digits, or three to tell it from 1."""
    if ratio >= 9.95:
        return f"{float(f'{ratio:.2g}'):,.0f}"
    return f"{ratio:.{1 if ratio >= 1.25 else max(2, 1 - math.floor(math.log10(ratio)))}f}"


def _during(period: str, preposition: str = "") -> str:
    usual = "on" if re.match(r"\d+ [A-Z]", period) else "in"
    article = "the " if re.match(r"week|\d+s", period) else ""
    return f"{preposition or usual} {article}{period}"


@dataclass(frozen=True)
class Wording:
    """The sentences for a group's `share` beside a `baseline`, whose ratio lies from `low` to `high`."""

    name: str
    noun: str
    share: float
    baseline: float
    low: float
    high: float

    def _parts(self) -> tuple[str, str, str]:
        # Whole per cents would not bear out the ratio of two shares that are close.
        digits = int(abs(self.share - self.baseline) < 0.05)
        if self.share > 100 * self.baseline:
            size = f"at least {_times(min(self.low, 100))} times"
        elif self.baseline > 100 * self.share:
            size = f"at most {_times(self.high) if self.high > 0.01 else 0.01} times"
        else:
            size = f"{_times(self.share / self.baseline)} times ({_times(self.low)} to {_times(self.high)})"
        return _percent(self.share, digits), _percent(self.baseline, digits), size

    def trend(self, first: Sequence[str], last: Sequence[str]) -> str:
        """`first` and `last` are each a stretch of time, from one period to the same or another."""
        share, baseline, size = self._parts()
        verb = "rose" if self.share > self.baseline else "fell"
        start = _during(first[1], "" if first[0] == first[1] else "up to")
        end = _during(last[0], "" if last[0] == last[1] else "since")
        return f"“{self.name}” {verb} from {baseline} of {self.noun}s {start} to {share} {end}: {size}."

    def burst(self, period: str) -> str:
        share, baseline, size = self._parts()
        peak = f"{share} of {self.noun}s {_during(period)}"
        return f"“{self.name}” peaked at {peak}, against {baseline} at other times: {size}."

    def difference(self, column: str, value: str, lean: int) -> str:
        """`lean` is the sign of a trend along the column's numbers, or 0."""
        share, baseline, size = self._parts()
        only = "only " * (0.001 <= self.share < min(self.baseline, 0.5))
        there = f"{only}{share} of {self.noun}s where {column} is {value}"
        overall = f" Overall it goes with {'higher' if lean > 0 else 'lower'} {column}." * bool(lean)
        return f"“{self.name}” is {there}, against {baseline} of the rest: {size}.{overall}"
