"""What a few corrected rows mean for the others: which follow them, and the linear change that does so."""

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from contrasort.algorithms.geometry import membership, unit

_NEAR_RANK = 10
_MOST_COMPARED = 500
_BLOCK = 2048
_ITERATIONS = 60


def followers(
    vectors: np.ndarray, clusters: np.ndarray, wanted: np.ndarray, *, fixed: np.ndarray, seed: int
) -> np.ndarray:
    """`wanted`, in which some rows differ from `clusters`, with the rows that should follow those.

    A row follows the corrections made in its own cluster if it is nearer to where they went than to where
    it is. Either nearness is the cosine with the cluster's centre, plus that with a near member: a corrected
    row there, and its tenth nearest here.

    Args:
        vectors: Centred, at unit length.
        fixed: Whether each row must stay as it is in `wanted`.
    """
    result, generator = wanted.copy(), np.random.default_rng(seed)
    corrected = np.flatnonzero(wanted != clusters)
    sums = membership(wanted, max(wanted.max(), clusters.max()) + 1) @ vectors
    for home in np.unique(clusters[corrected]):
        members = np.flatnonzero((clusters == home) & (wanted == home))
        if len(members) < 2:
            continue
        own = vectors[members]
        best = np.einsum("ij,ij->i", own, unit(sums[home] - own)) + _near_cosine(own, generator)
        leaving = corrected[clusters[corrected] == home]
        for target in np.unique(wanted[leaving]):
            together = unit(vectors[corrected[wanted[corrected] == target]].sum(axis=0, keepdims=True))
            examples = np.vstack([vectors[leaving[wanted[leaving] == target]][:_MOST_COMPARED], together])
            nearness = (own @ examples.T).max(axis=1) + own @ unit(sums[target][None])[0]
            result[members[(nearness > best) & ~fixed[members]]] = target
            best = np.maximum(best, nearness)
    return result


def _near_cosine(vectors: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """Each row's cosine with its tenth nearest among a sample of them, or with the median one of few."""
    sample = vectors[generator.permutation(len(vectors))[:_MOST_COMPARED]]
    place = -1 - min(_NEAR_RANK, len(sample) // 2)  # The nearest is the row itself.
    blocks = np.array_split(vectors, 1 + len(vectors) // _BLOCK)
    return np.concatenate([np.partition(block @ sample.T, place, axis=1)[:, place] for block in blocks])


def fit_change(
    features: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """The linear change to `logits` whose softmax best explains the `targets`, by cross-entropy.

    Args:
        targets: (rows, classes) probabilities.
        weights: How much each row counts.
        spread: For each class, how much its change should vary over the rows: the deviation of a normal
            prior. A class with 0 stays as it is.
    Returns:
        (classes, d + 1): each class's weights, then its bias.
    """
    free, mean = np.flatnonzero(spread), features.mean(axis=0)
    scale = max(float(np.linalg.norm(features - mean, axis=1).mean()), 1e-12)
    inputs = np.column_stack([(features - mean) / scale, np.ones(len(features))]).astype(np.float32)
    prior, weights = spread[free].astype(np.float32), weights.astype(np.float32)[:, None]
    start, goal = logits[:, free], targets[:, free]
    rest = special.logsumexp(np.where(spread == 0, logits, -np.inf), axis=1, keepdims=True)

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = flat.reshape(-1, len(free)).astype(np.float32)
        change = inputs @ (values * prior)
        scores = start + change
        top = np.maximum(scores.max(axis=1, keepdims=True), rest)
        odds = np.exp(np.maximum(scores - top, -40))  # Denormal numbers are slow.
        total = odds.sum(axis=1, keepdims=True) + np.exp(rest - top)
        losses = top + np.log(total) - (goal * change).sum(axis=1, keepdims=True)
        slope = inputs.T @ (weights * (odds / total - goal)) * prior + values
        return float((weights * losses).sum(dtype=np.float64) + flat @ flat / 2), slope.ravel().astype(float)

    zero, options = np.zeros(inputs.shape[1] * len(free)), {"maxiter": _ITERATIONS, "maxcor": 5}
    with threadpool_limits(1, "blas"):  # NumPy and SciPy each have a pool, and would take turns at spinning.
        found = optimize.minimize(cost, zero, jac=True, method="L-BFGS-B", options=options).x
    change = np.zeros((len(spread), inputs.shape[1]), np.float32)
    change[free] = (found.reshape(-1, len(free)) * prior).T
    change[:, :-1] /= scale
    change[:, -1] -= change[:, :-1] @ mean
    return change
