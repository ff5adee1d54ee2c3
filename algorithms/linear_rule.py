"""A linear classifier of clusters, and the calibration of its softmax."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from contrasort.algorithms.geometry import unit

_CALIBRATION_ROWS = 2000


@dataclass
class LinearRule:
    """Cluster scores as `features @ weight.T + words @ word_weight.T + bias`.

    Attributes:
        normalize: Whether the features are unit-length embeddings, or the embeddings as they are.
    """

    weight: np.ndarray
    bias: np.ndarray
    word_weight: np.ndarray | None = None
    normalize: bool = True

    @classmethod
    def nearest_centroid(cls, centroids: np.ndarray) -> "LinearRule":
        return cls(2 * centroids, -np.square(centroids).sum(axis=1), normalize=False)

    def scores(self, embeddings: np.ndarray, words: sparse.csr_matrix | None) -> np.ndarray:
        scores = (unit(embeddings) if self.normalize else embeddings) @ self.weight.T + self.bias
        if self.word_weight is not None and words is not None:
            scores += words @ self.word_weight.T
        return scores


def inverse_temperature(scores: np.ndarray, neighbours: np.ndarray) -> float:
    """Temperature scaling: the factor on `scores` that best predicts each row's neighbours' clusters.

    So a confidence estimates how often a very similar item lands in the same cluster.
    """
    step = max(1, len(scores) // _CALIBRATION_ROWS)
    reached, some = scores.argmax(axis=1)[neighbours[::step]], scores[::step]
    spread = max(float((some.max(axis=1) - some.mean(axis=1)).mean()), 1e-12)

    def cross_entropy(log_factor: float) -> float:
        log_probabilities = log_softmax(some * np.float32(np.exp(log_factor) / spread), axis=1)
        return -float(np.take_along_axis(log_probabilities, reached, axis=1).mean())

    best = minimize_scalar(cross_entropy, bounds=(0, np.log(200)), method="bounded", options={"xatol": 0.02})
    return float(np.exp(best.x) / spread)
