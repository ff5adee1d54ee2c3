"""Overdispersion: how far real shares move from period to period, beyond what sampling explains.

A share's log-odds get an independent shock in each period. The shocks' variance is estimated in ways that a
trend, a step or a peak in some groups hardly changes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, optimize, stats

from contrasort.algorithms.differences import LEVEL

FEWEST_PERIODS = 6
_EDGES = 2  # The largest differences may be a peak's two sides.
_WAVES, _FEWEST_GROUPS = 6, 6
_POOLED_LEVEL = 0.25  # A lenient level: missing overdispersion costs more than assuming it wrongly.


@dataclass(frozen=True)
class Wobble:
    """The `variance` of a group's shocks, and the degrees of `freedom` of that estimate."""

    variance: float = 0.0
    freedom: float = np.inf

    def __bool__(self) -> bool:
        return self.variance > 0

    def dispersion(self, deviance: float, change: float, contrast: np.ndarray, totals: np.ndarray) -> float:
        """The variance inflation factor for a `change` in log-odds per unit of `contrast`."""
        if not (self.variance and change):
            return 1.0
        centred = contrast - contrast @ totals / totals.sum()
        shares = totals * centred / (totals @ centred**2)  # Each period's weight in the estimated change.
        return float(1 + self.variance * (shares @ shares) * abs(deviance) / change**2)

    def p_value(self, deviance: float, dispersion: float) -> float:
        """Student's t-test with Satterthwaite's degrees of freedom, as the binomial variance is known."""
        freedom = self.freedom * (dispersion / max(dispersion - 1, 1e-3)) ** 2
        return float(2 * stats.t.sf(np.sqrt(abs(deviance) / dispersion), min(freedom, 1e9)))


def estimate_wobble(hits: np.ndarray, totals: np.ndarray) -> list[Wobble]:
    """Each group's overdispersion: the pooled estimate, unless the group's own is clearly larger.

    Args:
        hits: (groups, periods), in order of time.
        totals: (periods,), none 0.
    """
    if len(totals) < FEWEST_PERIODS:
        return [Wobble()] * len(hits)
    hits, misses = hits + 0.5, totals - hits + 0.5
    odds, noise = np.log(hits / misses), 1 / hits + 1 / misses
    pooled = _between_neighbours(odds, noise, Wobble(), _POOLED_LEVEL)
    pooled = _in_slow_waves(odds, noise, pooled) or pooled
    return [
        _between_neighbours(odds[[at]], noise[[at]], pooled, LEVEL / len(odds)) or pooled
        for at in range(len(odds))
    ]


def _between_neighbours(odds: np.ndarray, noise: np.ndarray, beyond: Wobble, level: float) -> Wobble:
    """Estimate from trimmed successive differences of log-odds. `noise` is their binomial variance."""
    steps, noise = np.diff(odds), noise[:, 1:] + noise[:, :-1]
    squares, count = (steps - np.median(steps, axis=1, keepdims=True)) ** 2, steps.shape[1]

    def ratio(variance: float) -> float:
        kept = np.sort(squares / (noise + 2 * variance))[:, :-_EDGES]
        return float(kept.sum(axis=1).mean() / _expected_sum(count))

    return _solved(ratio, len(odds) * 2 * (count - 1 - _EDGES) / 3, beyond, level)


def _in_slow_waves(odds: np.ndarray, noise: np.ndarray, beyond: Wobble) -> Wobble:
    """Estimate shocks that last several periods, from the lowest DCT frequencies above the trend's.

    Medians ignore the few groups with a real trend or peak, and the share that the others lose to them.
    """
    waves = fft.dct(np.eye(odds.shape[1]), norm="ortho", axis=0)[2 : 2 + _WAVES]
    if len(odds) < _FEWEST_GROUPS or odds.shape[1] < 4 * _WAVES:
        return Wobble()
    odds = odds - np.median(odds, axis=1, keepdims=True)
    squares, noise = ((odds - np.median(odds, axis=0)) @ waves.T) ** 2, noise @ waves.T**2

    def ratio(variance: float) -> float:
        return float(np.median(squares / (noise + variance)) / stats.chi2.median(1))

    return _solved(ratio, 0.37 * squares.size, beyond, LEVEL)  # The median's relative efficiency.


def _solved(ratio: Callable[[float], float], freedom: float, beyond: Wobble, level: float) -> Wobble:
    """Solve for the variance at which `ratio` is 1. Zero unless it is significantly above `beyond`."""
    if ratio(beyond.variance) <= stats.chi2.isf(level, freedom) / freedom:
        return Wobble()
    return Wobble(float(optimize.brentq(lambda variance: ratio(variance) - 1, 0, 1e4, xtol=1e-6)), freedom)


@cache
def _expected_sum(count: int) -> float:
    """The expected trimmed sum of squares of `count` successive differences. Simulated, as they correlate."""
    steps = np.diff(np.random.default_rng(0).normal(size=(2000, count + 1))) / np.sqrt(2)
    return float(np.sort((steps - np.median(steps, axis=1, keepdims=True)) ** 2)[:, :-_EDGES].sum(1).mean())
