"""Partitions embeddings without labels: a few simple candidates, and a label-free choice among them."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from contrasort.trainers.clustering.geometry import (
    membership,
    modularity,
    nearest_neighbours,
    project,
    silhouette,
    smooth,
    unit,
)
from contrasort.trainers.clustering.regrouping import regroup

_DIMENSIONS = 192
_NEIGHBOURS = 10
_LANDMARKS = 3000
_WORD_DIMENSIONS = 200
_WORD_SHARE = 0.6
# Few clusters are topics, which shared words reveal. Among many, words mostly add phrasing.
_MOST_TOPICS = 50
# Linkage merges close clusters and peels off stragglers, which flatters both measures a little.
_LINKAGE_MARGIN = 0.005
_MOST_FOUND = 500
# A count is rated by its modularity, plus this times its silhouette, less a cost for each doubling.
_SILHOUETTE_WEIGHT = 6.0
_DOUBLING_COST = 0.035


@dataclass(kw_only=True)
class Partition:
    """Clusters of some items, and what was learned about their shape.

    Attributes:
        neighbours: (items, k) indices of each item's nearest others.
        long_tail: Whether sizes are very uneven, so that later steps must not even them out.
        uses_words: Whether word features help to tell these clusters apart.
        alternatives: A coarser and a finer number of clusters, where the number was found and not given.
    """

    clusters: np.ndarray
    count: int
    neighbours: np.ndarray
    long_tail: bool = False
    uses_words: bool = False
    alternatives: dict[str, int] = field(default_factory=dict)


def kmeans(rows: np.ndarray, count: int, *, seed: int, starts: int = 10) -> KMeans:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Smoothing can make rows coincide.
        return KMeans(count, n_init=starts, random_state=seed).fit(rows)


def _neighbour_count(size: int, count: int | None) -> int:
    """Few enough neighbours that they mostly lie in the item's own cluster."""
    typical = size / count if count else np.sqrt(size)
    return int(np.clip(typical / 2, 1, _NEIGHBOURS))


def neighbour_graph(embeddings: np.ndarray, count: int | None) -> np.ndarray:
    rows = project(unit(embeddings), _DIMENSIONS)
    return nearest_neighbours(rows, _neighbour_count(len(rows), count))


class _Space:
    """Rows smoothed over their neighbours, and two trees over a sample of them that cut at any count."""

    def __init__(self, rows: np.ndarray, count: int | None, seed: int) -> None:
        self.seed = seed
        self.rows = project(rows, _DIMENSIONS)
        self.neighbours = nearest_neighbours(self.rows, _neighbour_count(len(rows), count))
        # A trace of the row itself keeps distinct rows distinct, however tightly they are smoothed.
        self.smoothed = unit(smooth(self.rows, self.neighbours) + 0.02 * self.rows)
        chosen = np.random.default_rng(seed).permutation(len(rows))[: max(_LANDMARKS, count or 0)]
        landmarks = self.smoothed[chosen]
        blocks = np.array_split(self.smoothed, 1 + len(rows) // 2048)
        self.landmark_of_row = np.concatenate([(block @ landmarks.T).argmax(axis=1) for block in blocks])
        distances = squareform(np.maximum(1 - landmarks @ landmarks.T, 0), checks=False)
        self.average = linkage(distances, "average")
        self.ward = linkage(np.sqrt(distances), "ward")

    def _cut(self, tree: np.ndarray, count: int) -> np.ndarray:
        return fcluster(tree, count, "maxclust")[self.landmark_of_row] - 1

    def linked(self, count: int) -> np.ndarray:
        """Average linkage, which suits a long tail of sizes."""
        return self._cut(self.average, count)

    def even(self, count: int, *, rounds: int = 15) -> np.ndarray:
        """Spherical k-means from Ward's clusters, which suits similar sizes."""
        clusters = self._cut(self.ward, count)
        for _ in range(rounds):
            earlier, clusters = (
                clusters,
                (self.smoothed @ unit(membership(clusters) @ self.smoothed).T).argmax(axis=1),
            )
            if np.mean(earlier != clusters) < 1e-3:
                break
        return clusters

    def measure(self, clusters: np.ndarray) -> np.ndarray:
        return np.array([silhouette(self.rows, clusters), modularity(self.neighbours, clusters)])

    def best(self, count: int) -> tuple[np.ndarray, bool]:
        """The best candidate, and whether it is the long-tailed one."""
        starts = int(np.clip(100 // count, 0, 5))  # Among many clusters, random starts never beat Ward's.
        candidates = [self.even(count)]
        if starts:
            candidates.append(kmeans(self.smoothed, count, seed=self.seed, starts=starts).labels_)
        even, measures = max(
            ((found, self.measure(found)) for found in candidates), key=lambda pair: pair[1].sum()
        )
        linked = self.linked(count)
        if (self.measure(linked) > measures + _LINKAGE_MARGIN).all():
            return linked, True
        uneven = regroup(self.rows, self.smoothed, self.neighbours, even) if count <= _MOST_TOPICS else None
        return (even, False) if uneven is None else (uneven, True)

    def rate_counts(self) -> dict[int, float]:
        """Score a range of counts. Modularity finds coarse structure, and the silhouette tight, fine one."""
        most = int(np.clip(len(self.rows) // 4, 2, _MOST_FOUND))
        weights = np.array([_SILHOUETTE_WEIGHT, 1.0])
        ratings = {}
        for count in np.unique(np.geomspace(2, most, 40).round().astype(int)).tolist():
            candidates = self.even(count, rounds=3), self.linked(count)
            best = max(self.measure(clusters) @ weights for clusters in candidates)
            ratings[count] = float(best - _DOUBLING_COST * np.log2(count))
        return ratings


def _with_words(rows: np.ndarray, words: sparse.csr_matrix, seed: int) -> np.ndarray:
    left, strengths, _ = randomized_svd(
        words, min(_WORD_DIMENSIONS, *words.shape), n_iter=2, random_state=seed
    )
    return np.hstack([rows, _WORD_SHARE * unit(left * strengths)])


def find_partition(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> Partition:
    """Partition `embeddings` into `count` clusters; None finds the count."""
    rows = unit(embeddings)
    space, alternatives = None, {}
    if count is None:
        space = _Space(rows, None, seed)
        ratings = space.rate_counts()
        count = max(ratings, key=ratings.__getitem__)
        coarser = [other for other in ratings if other <= count / 1.8]
        finer = [other for other in ratings if other >= count * 1.8]
        for name, others in (("coarser", coarser), ("finer", finer)):
            if others:
                alternatives[name] = max(others, key=ratings.__getitem__)
    topical = words is not None and count <= _MOST_TOPICS
    if topical:
        space = _Space(_with_words(rows, words, seed), count, seed)
    space = space or _Space(rows, count, seed)
    clusters, long_tail = space.best(count)
    return Partition(
        clusters=_fill(clusters, count, space.rows),
        count=count,
        neighbours=space.neighbours,
        long_tail=long_tail,
        uses_words=words is not None and (topical or long_tail),
        alternatives=alternatives,
    )


def _fill(clusters: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """Give each empty cluster the worst-fitting row of the largest."""
    clusters = clusters.astype(np.int64)
    for empty in np.setdiff1d(np.arange(count), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[(rows[members] @ rows[members].sum(axis=0)).argmin()]] = empty
    return clusters
