"""Stacking: fits each signal's weight on held-out predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from scipy import optimize
from torch import Tensor

from contrasort.modeling.path_scoring import end_log_odds
from contrasort.trainers.hgclr.evidence import SIGNALS

# For each signal's weight: the mean and standard deviation of a Gaussian prior, and a lower bound.
# The prior dominates with few rows. The bounds prevent sign flips with one example per label.
_PRIOR = {
    "ridge": (5.0, 2.0, 1.0),
    "lineage": (2.0, 2.0, 0.0),
    "prototype": (9.0, 3.0, 2.0),
    "count": (0.3, 0.2, -np.inf),
    "whole_name": (1.5, 1.5, 0.0),
    "constant": (-4.0, 5.0, -np.inf),
    "empty": (0.0, 2.0, -np.inf),
    "empty_prototype": (4.0, 4.0, 0.0),
    "competition": (0.5, 0.3, 0.0),
}
_MEAN, _SPREAD, _FLOOR = np.array([_PRIOR[name] for name in (*SIGNALS, "competition")]).T
_MAX_COMPETITION = 0.9
EMPTY_SIGNALS = ("empty", "empty_prototype")


@dataclass(frozen=True)
class Mix:
    """A weight for each of `SIGNALS`, and how far a text's paths compete: 0 for independent sigmoids."""

    weights: np.ndarray
    competition: float


PRIOR_MIX = Mix(_MEAN[:-1].astype(np.float32), float(_MEAN[-1]))


def path_loss(scores: Tensor, targets: Tensor, competition: Tensor | None) -> Tensor:
    """The mean negative log-likelihood of (rows, ends) targets. `competition` is None for one path a row."""
    if competition is None:
        return F.cross_entropy(scores, targets)
    return F.binary_cross_entropy_with_logits(end_log_odds(scores, competition), targets) * targets.shape[1]


def fit_mix(
    signals: np.ndarray, targets: np.ndarray, *, multi_path: bool, start: Mix, free: Sequence[str]
) -> Mix:
    """The MAP estimate from (rows, ends, signals). Weights not named in `free` stay as in `start`."""
    features, truth = torch.from_numpy(signals), torch.from_numpy(targets)
    first = (np.append(start.weights, start.competition) - _MEAN) / _SPREAD
    ceiling = np.append(np.full(len(SIGNALS), np.inf), _MAX_COMPETITION)
    movable = np.isin([*SIGNALS, "competition"], free)
    limits = (np.where(movable, (limit - _MEAN) / _SPREAD, first) for limit in (_FLOOR, ceiling))

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(_MEAN + _SPREAD * standard, dtype=torch.float32, requires_grad=True)
        loss = path_loss(features @ values[:-1], truth, values[-1] if multi_path else None)
        (slope,) = torch.autograd.grad(loss, values)
        return loss.item() + standard @ standard / (2 * len(truth)), slope.numpy() * _SPREAD + standard / len(
            truth
        )

    options = {"maxiter": 60, "ftol": 1e-6}
    with torch.enable_grad():
        best = optimize.minimize(
            cost, first, jac=True, method="L-BFGS-B", bounds=optimize.Bounds(*limits), options=options
        )
    values = _MEAN + _SPREAD * best.x
    return Mix(values[:-1].astype(np.float32), float(values[-1]))
