"""Partitions embeddings without labels: Ward's tree of the smoothed rows, unless sizes are clearly uneven."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from contrasort.algorithms.geometry import DIMENSIONS, modularity, project, silhouette, unit
from contrasort.algorithms.regrouping import regroup
from contrasort.algorithms.smoothing import SmoothedEmbeddings

# Few clusters are topics, which shared words reveal. Among many, words mostly add phrasing.
MOST_TOPICS = 50
_WORD_SHARE = 0.6
# Average linkage always gains a little modularity, by merging close topics and splitting off outliers.
# A long tail shows in closing this share of the gap to 1.
_LONG_TAIL_GAIN = 0.15
# Among many clusters of even sizes its silhouette is clearly lower, so there a near tie shows one too.
_NEAR_TIE = 0.01
_MOST_FOUND = 500
# A count's score is its modularity plus this many silhouettes, less a cost for each doubling.
_SILHOUETTE_WEIGHT = 5.0
_DOUBLING_COST = 0.0375
# So few groups are no start for an analysis, unless they are plainly all there is. Each halving costs.
_FEW, _HALVING_COST = 6, 0.25


@dataclass(kw_only=True)
class Partition:
    """Clusters of some items, and what was learned about their shape.

    Attributes:
        neighbours: (items, k) indices of each item's nearest others.
        uneven: Whether sizes differ so much that later steps must not even them out.
    """

    clusters: np.ndarray
    count: int
    neighbours: np.ndarray
    uneven: bool = False


def kmeans(vectors: np.ndarray, count: int, *, seed: int, starts: int = 10) -> KMeans:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Rows may coincide.
        return KMeans(count, n_init=starts, random_state=seed).fit(vectors)


def find_partition(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> Partition:
    """Partition `embeddings` into `count` clusters; None finds the count."""
    space = None
    if count is None:
        space = SmoothedEmbeddings(project(unit(embeddings)), None, seed)
        scores = _score_counts(space)
        count = max(scores, key=scores.__getitem__)
    if words is not None and count <= MOST_TOPICS:
        del space  # Two at once would be the peak of memory.
        space = SmoothedEmbeddings(project(_with_words(embeddings, words, seed)), count, seed)
    space = space or SmoothedEmbeddings(project(unit(embeddings)), count, seed)
    even = space.ward_labels(count)
    uneven = _long_tail(space, even, count, words)
    if uneven is None and count <= MOST_TOPICS:
        uneven = regroup(space.vectors, space.smoothed, space.neighbours, even)
    return Partition(
        clusters=_fill(even if uneven is None else uneven, count, space.vectors),
        count=count,
        neighbours=space.neighbours,
        uneven=uneven is not None,
    )


def _with_words(embeddings: np.ndarray, words: sparse.csr_matrix, seed: int) -> np.ndarray:
    left, strengths, _ = randomized_svd(words, min(DIMENSIONS, *words.shape), n_iter=2, random_state=seed)
    return np.hstack([unit(embeddings), _WORD_SHARE * unit(left * strengths)])


def _score_counts(space: SmoothedEmbeddings) -> dict[int, float]:
    """The silhouette favours tight clusters, and the modularity broad ones."""
    most = int(np.clip(len(space.vectors) // 4, 2, _MOST_FOUND))
    scores = {}
    for count in np.unique(np.geomspace(2, most, 40).round().astype(int)).tolist():
        cost = _DOUBLING_COST * np.log2(count) + _HALVING_COST * max(0, np.log2(_FEW / count))
        scores[count] = -cost + max(
            modularity(space.neighbours, clusters) + _SILHOUETTE_WEIGHT * silhouette(space.vectors, clusters)
            for clusters in (space.ward_labels(count), space.landmarks.average_labels(count))
        )
    return scores


def _long_tail(
    space: SmoothedEmbeddings, even: np.ndarray, count: int, words: sparse.csr_matrix | None
) -> np.ndarray | None:
    """Clusters by average linkage, if they are as tight as `even` ones or far more modular."""
    least = modularity(space.neighbours, even)
    if modularity(space.neighbours, space.landmarks.average_labels(count)) <= least:
        return None
    tailed = space.long_tail_labels(count, words)
    tighter = silhouette(space.vectors, tailed) - silhouette(space.vectors, even)
    closed = (modularity(space.neighbours, tailed) - least) / (1 - least)
    return tailed if _shows_long_tail(count, tighter=tighter, closed=closed) else None


def _shows_long_tail(count: int, *, tighter: float, closed: float) -> bool:
    allowance = _NEAR_TIE if count > MOST_TOPICS else 0
    return tighter > -allowance or closed > _LONG_TAIL_GAIN


def _fill(clusters: np.ndarray, count: int, vectors: np.ndarray) -> np.ndarray:
    """Give each empty cluster the worst-fitting row of the largest."""
    clusters = clusters.astype(np.int64)
    for empty in np.setdiff1d(np.arange(count), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[(vectors[members] @ vectors[members].sum(axis=0)).argmin()]] = empty
    return clusters
