"""Calibrates confidence on labelled rows, and estimates from it how many of the other rows are right.

Labelled rows may have been chosen for being hard, so their own accuracy misleads. What carries over to the
others is how often an answer of a given confidence is right.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

# How far, before any data, Platt's slope and intercept may be from those expected.
NARROW, WIDE = (0.3, 0.3), (0.25, 0.7)
# No number of labelled rows shows how the curve goes on where they do not lie, or how they differ otherwise.
_SLOPE_BEYOND, _SHIFT_BEYOND = 0.25, 0.15
DOUBTING_CONFIDENCE = 0.85  # A model that is this sure of another label doubts a person's answer.
_DRAWS = 1000
_QUANTILES = 500
_SETTLED = 0.05


@dataclass(frozen=True)
class Estimate:
    """The probable share of right answers among `rows` unlabelled rows, with a 90% interval.

    Attributes:
        unsettled: The share of the rows that half of the labels would sort differently. None if unknown.
    """

    accuracy: float
    low: float
    high: float
    rows: int
    unsettled: float | None = None

    def describe(self) -> str:
        rows = f"{self.rows:,} unlabelled row{'s' * (self.rows != 1)}"
        said = (
            f"About {self.accuracy:.0%} of the {rows} should be right "
            f"(90% interval: {self.low:.0%} to {self.high:.0%})."
        )
        if self.unsettled is None:
            return said
        advice = "will probably add little" if self.unsettled < _SETTLED else "should still help"
        return (
            f"{said} More answers {advice}: with half as many, {self.unsettled:.0%} of the rows would move."
        )


def _inputs(confidence: ArrayLike) -> np.ndarray:
    odds = special.logit(np.clip(np.asarray(confidence, float), 1e-6, 1 - 1e-6))
    return np.stack([odds, np.ones(len(odds))], axis=1)


def fit_calibration(
    confidence: ArrayLike,
    right: np.ndarray,
    *,
    expected: Sequence[float] | None = None,
    spread: Sequence[float] = NARROW,
) -> list[float]:
    """Platt's slope and intercept on the log-odds. Few rows move them little from those `expected`."""
    start, inputs = np.array(expected or (1.0, 0.0)), _inputs(confidence)

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds, drift = inputs @ values, (values - start) / spread
        loss = (np.logaddexp(0, odds) - right * odds).sum() + drift @ drift / 2
        return loss, inputs.T @ (special.expit(odds) - right) + drift / spread

    return optimize.minimize(cost, start, jac=True, bounds=[(0.1, None), (None, None)]).x.tolist()


def calibrated(confidence: ArrayLike, calibration: Sequence[float]) -> np.ndarray:
    return special.expit(_inputs(confidence) @ calibration)


def with_mean(confidence: ArrayLike, slope: float, mean: float) -> list[float]:
    """The calibration of that `slope` under which `confidence` has this `mean`."""
    mean = float(np.clip(mean, 1e-4, 1 - 1e-4))
    return [
        slope,
        float(optimize.brentq(lambda own: calibrated(confidence, [slope, own]).mean() - mean, -99, 99)),
    ]


def estimate_accuracy(
    held_out: ArrayLike, confidence: ArrayLike, *, lone: float = 0.0, unsettled: float | None = None
) -> Estimate:
    """The mean of the unlabelled rows' calibrated `confidence`, and how far off that may be.

    The interval allows for the error of a calibration on rows of the `held_out` confidences, by Laplace's
    approximation; for carrying it over to other rows; and for chance.

    Args:
        lone: The share of the labelled rows that are the only one of their class. Left out, each is wrong.
            If rows were chosen to differ, that says little of the others, so the upper end rises.
    """
    seen, confidence = _inputs(held_out), np.asarray(confidence, float)
    chance = special.expit(seen[:, 0])
    information = (seen.T * chance * (1 - chance)) @ seen + np.diag(np.power(WIDE, -2.0))
    tilt = _SLOPE_BEYOND * np.array([1, -seen[:, 0].mean()])
    generator = np.random.default_rng(0)
    covariance = np.linalg.inv(information) + np.outer(tilt, tilt) + np.diag([0, _SHIFT_BEYOND**2])
    draws = generator.multivariate_normal([1, 0], covariance, _DRAWS)
    some = np.quantile(confidence, (np.arange(_QUANTILES) + 0.5) / _QUANTILES, method="nearest")
    means = special.expit(draws @ _inputs(some).T).mean(axis=1)
    low, high = np.quantile(generator.binomial(len(confidence), means) / len(confidence), [0.05, 0.95])
    high, accuracy = special.expit(special.logit(high) + lone**2), float(confidence.mean())
    return Estimate(
        accuracy, min(float(low), accuracy), max(float(high), accuracy), len(confidence), unsettled
    )
