"""Exact t-SNE (van der Maaten and Hinton, 2008) for a few hundred points.

At this size dense single-precision arithmetic takes about a third of the time of scikit-learn's tree
method, and the layout is most of what a report costs.
"""

import numpy as np

STEPS = 250
EXAGGERATED_STEPS = 70


def neighbour_weights(distances: np.ndarray, *, perplexity: float) -> np.ndarray:
    """Turn each row of squared distances into probabilities with the given perplexity."""
    gaps = np.asfortranarray(distances - distances.min(axis=1, keepdims=True))  # Short rows sum faster so.
    gaps /= gaps.mean(axis=1, keepdims=True) + 1e-12
    log_sharpness = np.zeros((len(gaps), 1), dtype=np.float32)
    for stride in 4 / 2 ** np.arange(14):  # Bisection, for all rows at once.
        weights = np.exp(-np.minimum(gaps * np.exp(log_sharpness), 50))
        weights /= weights.sum(axis=1, keepdims=True)
        entropy = -(weights * np.log(weights)).sum(axis=1, keepdims=True)
        log_sharpness += np.where(entropy > np.log(perplexity), stride, -stride)
    return weights


def tsne(vectors: np.ndarray, start: np.ndarray, *, perplexity: float) -> np.ndarray:
    """Lay out three or more unit `vectors` (n, dim), beginning at the positions `start` (n, 2)."""
    count = len(vectors)
    distances = 2 - 2 * vectors @ vectors.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argsort(distances, axis=1)[:, : min(count - 1, int(4 * perplexity))]
    weights = neighbour_weights(np.take_along_axis(distances, nearest, axis=1), perplexity=perplexity)
    affinity = np.zeros((count, count), dtype=np.float32)
    np.put_along_axis(affinity, nearest, weights, axis=1)
    affinity = (affinity + affinity.T) / (2 * count)

    positions = (0.01 * (start - start.mean(axis=0)) / (start.std() + 1e-12)).astype(np.float32)
    velocity = np.zeros_like(positions)
    for step in range(STEPS):
        early = step < EXAGGERATED_STEPS
        exaggeration = 8.0 if early else 1.0
        gradient = kl_gradient(positions, affinity, exaggeration=exaggeration)
        velocity = (0.5 if early else 0.85) * velocity - count / (4 * exaggeration) * gradient
        positions += velocity
    return positions - positions.mean(axis=0)


def kl_gradient(positions: np.ndarray, affinity: np.ndarray, *, exaggeration: float = 1.0) -> np.ndarray:
    """The gradient of KL(P ‖ Q): 4 Σ_j (p_ij - q_ij) (y_i - y_j) / (1 + |y_i - y_j|²)."""
    squares = (positions**2).sum(axis=1, keepdims=True)
    ones = np.ones_like(squares)
    # One product gives 1 + |y_i - y_j|², and the steps after it reuse their arrays.
    kernel = np.hstack([-2 * positions, squares + 1, ones]) @ np.hstack([positions, ones, squares]).T
    np.reciprocal(kernel, out=kernel)
    np.fill_diagonal(kernel, 0)
    force = kernel * (-1 / (exaggeration * kernel.sum()))
    force += affinity
    force *= kernel
    sums = force @ np.hstack([positions, ones])
    return 4 * exaggeration * (sums[:, 2:] * positions - sums[:, :2])
