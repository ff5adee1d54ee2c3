"""Multi-label scores, and a threshold that predicts as many labels per row as people give.

A `Lesson`'s logits are smoothed over neighbours, which blurs a row with two topics. So they are stacked
with signals that read each row alone, by a logistic regression on held-out answers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, optimize, sparse, special

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.ridge import Design, Ridge

# For each signal's weight: its prior mean, prior standard deviation and lower bound.
_PRIOR = {
    "lesson": (0.6, 1.0, 0.0),  # Its logits, less their mean.
    "whole_name": (1.0, 2.0, 0.0),  # Whether the text holds all of the name's terms.
    "ridge": (3.0, 6.0, 0.0),  # Ridge regression on the answers, from the embedding and the words.
    "guessed": (3.0, 6.0, 0.0),  # Ridge regression on the lesson's guesses. It adds up over a row's topics.
    "prototype": (3.0, 6.0, 0.0),  # Cosine with the sum of the examples and the name.
    "name": (3.0, 6.0, 0.0),  # Cosine with the name.
    "count": (0.5, 0.5, -np.inf),  # log(1 + examples).
    "constant": (-4.0, 5.0, -np.inf),
    "competition": (0.5, 0.3, 0.0),  # As in `end_log_odds`.
}
_MEAN, _SPREAD, _FLOOR = np.array(list(_PRIOR.values())).T
_MOST_COMPETITION = 0.9
_PENALTY, _EMBEDDING_SCALE, _INTERCEPT_SCALE = 0.3, 0.7, 0.3
_ROWS_A_PENALTY = 500
_NAME_WORTH = 2.0  # In examples.
_THRESHOLDS = (0.01, 0.9)


def linear_signals(
    features: np.ndarray,
    words: sparse.csr_matrix,
    rows: np.ndarray,
    targets: np.ndarray,
    names: np.ndarray,
    logits: np.ndarray,
) -> list[LinearRule]:
    """The signals from `ridge` to `constant`, from a pool's unit `features` and a lesson's `logits`."""
    size, width = features.shape
    dense = np.hstack(
        [_EMBEDDING_SCALE * features[rows], np.full((len(rows), 1), np.float32(_INTERCEPT_SCALE))]
    )
    ridge = Ridge(Design(dense, words[rows]), sparse.csr_matrix(targets), penalty=_PENALTY).weights.T
    guesses = special.softmax(logits, axis=1)
    guesses[rows] = targets
    gram = features.T @ features + np.float32(size / _ROWS_A_PENALTY) * np.eye(width, dtype=np.float32)
    guessed = linalg.solve(gram, features.T @ (guesses - guesses.mean(axis=0)), assume_a="pos").T
    zeros = np.zeros(len(names), np.float32)
    return [
        LinearRule(
            _EMBEDDING_SCALE * ridge[:, :width], _INTERCEPT_SCALE * ridge[:, width], ridge[:, width + 1 :]
        ),
        LinearRule(guessed, guesses.mean(axis=0)),
        LinearRule(unit(targets.T @ features[rows] + _NAME_WORTH * names), zeros),
        LinearRule(names, zeros),
        LinearRule(0 * names, np.log1p(targets.sum(axis=0))),
        LinearRule(0 * names, zeros + 1),
    ]


def log_odds(scores: np.ndarray, competition: float) -> np.ndarray:
    """Each label's log-odds, from (rows, labels) `scores`."""
    return scores - competition * special.logsumexp(scores, axis=1, keepdims=True)


@dataclass(frozen=True)
class Blend:
    """A weight for each signal, and how far a row's labels compete."""

    weights: np.ndarray
    competition: float

    @classmethod
    def fit(cls, signals: np.ndarray, targets: np.ndarray) -> Self:
        """The maximum a posteriori fit to held-out signals, shaped (rows, labels, signals)."""

        def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
            *weights, competition = _MEAN + _SPREAD * standard
            scores = signals @ np.array(weights, np.float32)
            odds = log_odds(scores.astype(float), competition)
            errors = special.expit(odds) - targets
            by_row = errors.sum(axis=1, keepdims=True)
            slope = np.tensordot(errors - competition * by_row * special.softmax(scores, axis=1), signals, 2)
            slope = np.append(slope, -by_row[:, 0] @ special.logsumexp(scores, axis=1))
            loss = (np.logaddexp(0, odds) - targets * odds).sum() + standard @ standard / 2
            return loss, slope * _SPREAD + standard

        ceiling = np.append(np.full(len(_MEAN) - 1, np.inf), _MOST_COMPETITION)
        bounds = optimize.Bounds(*((limit - _MEAN) / _SPREAD for limit in (_FLOOR, ceiling)))
        values = _MEAN + _SPREAD * optimize.minimize(cost, 0 * _MEAN, jac=True, bounds=bounds).x
        return cls(values[:-1].astype(np.float32), float(values[-1]))


def further_labels(odds: np.ndarray) -> float:
    """How many labels beyond the first a row is expected to have, by these (rows, labels) log-odds."""
    chances = special.expit(odds.astype(float))
    return float((chances.sum(axis=1) - 1 + np.prod(1 - chances, axis=1)).mean())


def matching_threshold(odds: np.ndarray, further: float) -> float:
    """The probability threshold that gives rows `further` labels beyond their best, on average.

    A threshold of 0.5 would almost never give a rare or ambiguous second label.
    """
    others, count = np.sort(odds, axis=1)[:, :-1].ravel(), round(further * len(odds))
    if not 0 < count < len(others):
        return 0.5
    around = np.partition(others, [-count - 1, -count])[[-count - 1, -count]]
    return float(special.expit(around.mean()).clip(*_THRESHOLDS))
