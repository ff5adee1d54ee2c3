"""Platt scaling of a model's confidence."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

# Prior standard deviations of Platt's slope and intercept.
NARROW, WIDE = (0.3, 0.3), (0.25, 0.7)
DOUBTING_CONFIDENCE = 0.85  # A person's answer is flagged if the model is this sure of another label.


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
    """Fit Platt's slope and intercept on the log-odds, with a normal prior centred on `expected`."""
    start, inputs = np.array(expected or (1.0, 0.0)), _inputs(confidence)

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        odds, drift = inputs @ values, (values - start) / spread
        loss = (np.logaddexp(0, odds) - right * odds).sum() + drift @ drift / 2
        return loss, inputs.T @ (special.expit(odds) - right) + drift / spread

    return optimize.minimize(cost, start, jac=True, bounds=[(0.1, None), (None, None)]).x.tolist()


def calibrated(confidence: ArrayLike, calibration: Sequence[float]) -> np.ndarray:
    return special.expit(_inputs(confidence) @ calibration)


def with_mean(confidence: ArrayLike, slope: float, mean: float) -> list[float]:
    """Platt parameters with this `slope`, and the intercept that makes the mean confidence `mean`."""
    mean = float(np.clip(mean, 1e-4, 1 - 1e-4))
    return [
        slope,
        float(optimize.brentq(lambda own: calibrated(confidence, [slope, own]).mean() - mean, -99, 99)),
    ]
