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
_POOLED_LEVEL = 0.25  # Missing a small wobble costs more than allowing for one that is not there.


@dataclass(frozen=True)
class Wobble:
    """The `variance` of a group's shocks, and the degrees of `freedom` of that estimate."""

    variance: float = 0.0
    freedom: float = np.inf

    def __bool__(self) -> bool:
        return self.variance > 0

    def dispersion(self, deviance: float, change: float, contrast: np.ndarray, totals: np.ndarray) -> float:
        """How many times the binomial variance a `change` in log-odds per unit of `contrast` really has."""
        if not (self.variance and change):
            return 1.0
        centred = contrast - contrast @ totals / totals.sum()
        shares = totals * centred / (totals @ centred**2)  # Of each period, in the estimate of the change.
        return float(1 + self.variance * (shares @ shares) * abs(deviance) / change**2)

    def p_value(self, deviance: float, dispersion: float) -> float:
        """Student's t, with Satterthwaite's freedom: the binomial part of the variance is known."""
        freedom = self.freedom * (dispersion / max(dispersion - 1, 1e-3)) ** 2
        return float(2 * stats.t.sf(np.sqrt(abs(deviance) / dispersion), min(freedom, 1e9)))


def estimate_wobble(hits: np.ndarray, totals: np.ndarray) -> list[Wobble]:
    """For each group, that of all groups together, unless its own is clearly larger.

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
    """From the differences of log-odds, less the largest. `noise` is their binomial variance."""
    steps, noise = np.diff(odds), noise[:, 1:] + noise[:, :-1]
    squares, count = (steps - np.median(steps, axis=1, keepdims=True)) ** 2, steps.shape[1]

    def ratio(variance: float) -> float:
        kept = np.sort(squares / (noise + 2 * variance))[:, :-_EDGES]
        return float(kept.sum(axis=1).mean() / _expected_sum(count))

    return _solved(ratio, len(odds) * 2 * (count - 1 - _EDGES) / 3, beyond, level)


def _in_slow_waves(odds: np.ndarray, noise: np.ndarray, beyond: Wobble) -> Wobble:
    """Shocks that last for several periods show only here: in the slowest cosines after the trend's.

    Medians leave out the few groups that have a story, and what all the others lose to those.
    """
    waves = fft.dct(np.eye(odds.shape[1]), norm="ortho", axis=0)[2 : 2 + _WAVES]
    if len(odds) < _FEWEST_GROUPS or odds.shape[1] < 4 * _WAVES:
        return Wobble()
    odds = odds - np.median(odds, axis=1, keepdims=True)
    squares, noise = ((odds - np.median(odds, axis=0)) @ waves.T) ** 2, noise @ waves.T**2

    def ratio(variance: float) -> float:
        return float(np.median(squares / (noise + variance)) / stats.chi2.median(1))

    return _solved(ratio, 0.37 * squares.size, beyond, LEVEL)  # A median has that efficiency.


def _solved(ratio: Callable[[float], float], freedom: float, beyond: Wobble, level: float) -> Wobble:
    """Where the `ratio` of seen to expected spread is 1; or none, unless that is clearly `beyond` another."""
    if ratio(beyond.variance) <= stats.chi2.isf(level, freedom) / freedom:
        return Wobble()
    return Wobble(float(optimize.brentq(lambda variance: ratio(variance) - 1, 0, 1e4, xtol=1e-6)), freedom)


@cache
def _expected_sum(count: int) -> float:
    """The sum of the kept squares of `count` standard differences, simulated, as they are correlated."""
    steps = np.diff(np.random.default_rng(0).normal(size=(2000, count + 1))) / np.sqrt(2)
    return float(np.sort((steps - np.median(steps, axis=1, keepdims=True)) ** 2)[:, :-_EDGES].sum(1).mean())
