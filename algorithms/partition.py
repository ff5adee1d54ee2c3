"""Partitions embeddings without labels: the consensus of trees that suit how even the clusters are."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import entropy
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from contrasort.algorithms.counting import find_count
from contrasort.algorithms.forest import consensus, draw_forest
from contrasort.algorithms.geometry import DIMENSIONS, project, unit
from contrasort.algorithms.smoothing import SmoothedEmbeddings

# Few clusters are topics, which shared words reveal. Among many, words mostly add phrasing.
_MOST_TOPICS = 50
_WORD_SHARE = 0.6
_MEASURED_TREES = 12
_TREES = 4  # For each of the two ways of smoothing.
# The perplexity of the clusters' sizes, as a share of their number, from a long tail to even sizes.
_TAILED, _EVEN = 0.905, 0.955
# Among few clusters, a handful of outliers is not worth one. This least evenness fades as the count grows.
_LEAST_AMONG_FEW = 0.5


@dataclass(kw_only=True)
class Partition:
    """Clusters of some items, and what was learned about their shape.

    Attributes:
        neighbours: (items, k) indices of each item's nearest others.
        evenness: From 0, for a long tail of sizes, to 1, where equal sizes fit.
    """

    clusters: np.ndarray
    count: int
    neighbours: np.ndarray
    evenness: float = 0.0


def kmeans(vectors: np.ndarray, count: int, *, seed: int, starts: int = 10) -> KMeans:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Rows may coincide.
        return KMeans(count, n_init=starts, random_state=seed).fit(vectors)


def find_partition(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> Partition:
    """Partition `embeddings` into `count` clusters; None finds the count."""
    generator, space = np.random.default_rng(seed), None
    if count is None:
        space = SmoothedEmbeddings(project(unit(embeddings)), None)
        count = find_count(space, generator)
    if words is not None and count <= _MOST_TOPICS:
        del space  # Two at once would be the peak of memory.
        space = SmoothedEmbeddings(project(_with_words(embeddings, words, seed)), count)
    space = space or SmoothedEmbeddings(project(unit(embeddings)), count)
    forest = draw_forest(space.smoothed, _MEASURED_TREES, count, generator)
    # If even the trees that favour equal sizes cannot find them, there is a long tail.
    evenness = evenness_of([leaves.cuts(1, [count])[0] for leaves in forest], count)
    forest = forest[: 2 * _TREES]
    if evenness < 1 or count > _MOST_TOPICS:  # Long smoothing would only blur a few broad, even topics.
        forest[_TREES:] = draw_forest(space.smoothed_long(words), _TREES, count, generator)
    least = float(np.interp(count, (0, _MOST_TOPICS), (_LEAST_AMONG_FEW, 0)))
    clusters = consensus(forest, space.smoothed, count, max(evenness, least), generator)
    clusters = _fill(clusters, count, space.vectors)
    # Numbered by their first rows, the same clusters get the same ids however the trees came to them.
    clusters = np.unique(clusters, return_index=True)[1].argsort().argsort()[clusters]
    return Partition(clusters=clusters, count=count, neighbours=space.neighbours, evenness=evenness)


def evenness_of(cuts: list[np.ndarray], count: int) -> float:
    """How even the more even of these partitions are, from 0 to 1.

    It rises slowly at first, because a little evenness already cuts up a large cluster.
    """
    spreads = [np.exp(entropy(np.bincount(clusters))) / count for clusters in cuts]
    return float(np.interp(np.mean(spreads) + np.std(spreads), (_TAILED, _EVEN), (0, 1)) ** 2)


def _with_words(embeddings: np.ndarray, words: sparse.csr_matrix, seed: int) -> np.ndarray:
    left, strengths, _ = randomized_svd(words, min(DIMENSIONS, *words.shape), n_iter=2, random_state=seed)
    return np.hstack([unit(embeddings), _WORD_SHARE * unit(left * strengths)])


def _fill(clusters: np.ndarray, count: int, vectors: np.ndarray) -> np.ndarray:
    """Give each empty cluster the worst-fitting row of the largest."""
    clusters = clusters.astype(np.int64)
    for empty in np.setdiff1d(np.arange(count), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[(vectors[members] @ vectors[members].sum(axis=0)).argmin()]] = empty
    return clusters
