"""Rows smoothed over their neighbours, with trees over them that cut into any number of clusters."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster

from contrasort.algorithms.geometry import (
    average_tree,
    membership,
    modularity,
    nearest_landmark,
    nearest_neighbours,
    project,
    silhouette,
    unit,
    ward_tree,
)
from contrasort.algorithms.graph import diffuse, rerank_by_words, shared_neighbours
from contrasort.runtime.memory import release_freed_memory

_NEIGHBOURS = 10
_CANDIDATES = 40
_LANDMARKS = 3000
_ROUNDS = 2
# A large cluster among small ones is diffuse, and takes this many rounds to draw together.
_LONG_TAIL_ROUNDS = 15
_WORD_WEIGHT = 0.5
# A trace of the row itself keeps distinct rows distinct, however tightly they are smoothed.
_TRACE = 0.02
_SILHOUETTE_WEIGHT = 5.0


def _nearest(rows: np.ndarray, count: int) -> np.ndarray:
    """Without what all rows share, bland ones are no longer everyone's neighbours.

    Only neighbours are found so: a cluster that holds most rows would lose its own direction.
    """
    return nearest_neighbours(unit(rows - rows.mean(axis=0)), count)


def neighbour_graph(embeddings: np.ndarray, count: int | None) -> np.ndarray:
    """The `neighbours` that a space of these embeddings would have."""
    return _nearest(project(unit(embeddings)), _neighbour_count(len(embeddings), count))


def _neighbour_count(size: int, count: int | None) -> int:
    """Few enough neighbours that they mostly lie in the item's own cluster."""
    typical = size / count if count else np.sqrt(size)
    return int(np.clip(typical / 2, 1, _NEIGHBOURS))


def lloyd(rows: np.ndarray, clusters: np.ndarray, *, rounds: int) -> np.ndarray:
    """Spherical k-means from `clusters`."""
    for _ in range(rounds):
        earlier, clusters = clusters, (rows @ unit(membership(clusters) @ rows).T).argmax(axis=1)
        if np.mean(earlier != clusters) < 1e-3:
            break
    return clusters


class Landmarks:
    """A sample of smoothed rows, small enough for all its pairs. Every row follows its nearest one."""

    def __init__(self, smoothed: np.ndarray, count: int | None, seed: int) -> None:
        self.rows = smoothed[
            np.random.default_rng(seed).permutation(len(smoothed))[: max(_LANDMARKS, count or 0)]
        ]
        self.of_row = nearest_landmark(smoothed, self.rows)

    @cached_property
    def _average(self) -> np.ndarray:
        return average_tree(self.rows)

    @cached_property
    def _ward(self) -> np.ndarray:
        return ward_tree(self.rows)

    def linked(self, count: int) -> np.ndarray:
        """Each row's cluster by average linkage, which suits a long tail of sizes."""
        return fcluster(self._average, count, "maxclust")[self.of_row] - 1

    def even(self, count: int) -> np.ndarray:
        """Each row's cluster by Ward's tree and a little k-means, which suit similar sizes."""
        return lloyd(self.rows, fcluster(self._ward, count, "maxclust") - 1, rounds=3)[self.of_row]


class Space:
    """The rows that a partition is cut from and measured on.

    Attributes:
        neighbours: (rows, k) indices of each row's nearest others.
    """

    def __init__(self, rows: np.ndarray, count: int | None, seed: int) -> None:
        self.seed = seed
        self.rows = rows
        self._candidates = _nearest(self.rows, _CANDIDATES)
        near = _neighbour_count(len(rows), count)
        self.neighbours = self._candidates[:, :near].copy()
        self.smoothed = self._smooth([self._candidates[:, : 2 * near]], _ROUNDS)
        self.landmarks = Landmarks(self.smoothed, count, seed)
        release_freed_memory()

    def _smooth(self, neighbourhoods: list[np.ndarray], rounds: int) -> np.ndarray:
        moved = [diffuse(self.rows, shared_neighbours(nearest), rounds=rounds) for nearest in neighbourhoods]
        return unit(sum(moved) / len(moved) + _TRACE * self.rows)

    def long_tailed(self, count: int, words: sparse.csr_matrix | None) -> np.ndarray:
        """Average linkage after long smoothing at three scales, as no one scale suits every size.

        Shared words keep apart stories that mean much the same.
        """
        nearest, near = self._candidates, self.neighbours.shape[1]
        if words is not None:
            nearest = rerank_by_words(self.rows, words, nearest, weight=_WORD_WEIGHT)
        scales = [nearest[:, :size] for size in ((near + 1) // 2, near, 2 * near)]
        return Landmarks(self._smooth(scales, _LONG_TAIL_ROUNDS), count, self.seed).linked(count)

    def measure(self, clusters: np.ndarray) -> np.ndarray:
        """The silhouette, which favours tight clusters, and the modularity, which favours broad ones."""
        return np.array([silhouette(self.rows, clusters), modularity(self.neighbours, clusters)])

    def rate(self, clusters: np.ndarray) -> float:
        """Both measures in one number."""
        return float(self.measure(clusters) @ [_SILHOUETTE_WEIGHT, 1])
