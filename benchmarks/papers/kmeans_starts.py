"""Whether a low ACC is the embedding's fault, or that of the k-means which scores it."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.results import Row
from contrasort.algorithms.metrics.clustering import clustering_scores
from contrasort.algorithms.partition import kmeans

_STARTS = 10


def compare_starts(
    embeddings: np.ndarray, item_of_row: np.ndarray, truth: Sequence[str], *, seed: int
) -> Row:
    """k-means from single random starts, and from the means of the true classes.

    Returns:
        The worst and the best ACC of the random starts, and the ACC from the classes' means. Also
        `excess_inertia`, the share by which that one's sum of squares exceeds the lowest of the random
        starts'. Where it is positive, k-means would reject that clustering even if it found it.
    """
    names, classes = np.unique(truth, return_inverse=True)
    means = np.stack([embeddings[item_of_row[classes == own]].mean(axis=0) for own in range(len(names))])
    guided = KMeans(len(names), init=means, n_init=1).fit(embeddings)
    drawn = [kmeans(embeddings, len(names), seed=_STARTS * seed + own, starts=1) for own in range(_STARTS)]

    def acc(fitted: KMeans) -> float:
        return clustering_scores(truth, fitted.labels_[item_of_row])["acc"]

    return {
        "worst_acc": min(map(acc, drawn)),
        "best_acc": max(map(acc, drawn)),
        "acc": acc(guided),
        "excess_inertia": float(guided.inertia_ / min(fitted.inertia_ for fitted in drawn) - 1),
    }
