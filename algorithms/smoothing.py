"""Embeddings smoothed over their neighbour graph."""

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import nearest_neighbours, project, unit
from contrasort.algorithms.graph import diffuse, rerank_by_words, shared_neighbours
from contrasort.runtime.memory import release_freed_memory

_NEIGHBOURS = 10
_ROUNDS = 5
_WORD_WEIGHT = 0.5
# A residual keeps distinct vectors apart, however long they are smoothed.
_RESIDUAL = 0.02


def _nearest(vectors: np.ndarray, count: int) -> np.ndarray:
    """Mean-centre first, to reduce hubness. Only here: a dominant cluster would lose its direction."""
    return nearest_neighbours(unit(vectors - vectors.mean(axis=0)), count)


def neighbour_graph(embeddings: np.ndarray, count: int | None) -> np.ndarray:
    """The `neighbours` that `SmoothedEmbeddings` of these would have."""
    return _nearest(project(unit(embeddings)), _neighbour_count(len(embeddings), count))


def _neighbour_count(size: int, count: int | None) -> int:
    """Few enough neighbours that they mostly lie in the item's own cluster."""
    typical = size / count if count else np.sqrt(size)
    return int(np.clip(typical / 2, 1, _NEIGHBOURS))


class SmoothedEmbeddings:
    """Unit `vectors`, and their `smoothed` form that partitions are cut from.

    Attributes:
        neighbours: (rows, k) indices of each row's nearest others.
    """

    def __init__(self, vectors: np.ndarray, count: int | None) -> None:
        self.vectors = vectors
        self._candidates = _nearest(self.vectors, 4 * _NEIGHBOURS)
        self.neighbours = self._candidates[:, : _neighbour_count(len(vectors), count)].copy()
        self.smoothed = self._smooth([self.neighbours], _ROUNDS)
        release_freed_memory()

    def _smooth(self, neighbourhoods: list[np.ndarray], rounds: int) -> np.ndarray:
        moved = [
            diffuse(self.vectors, shared_neighbours(nearest), rounds=rounds) for nearest in neighbourhoods
        ]
        return unit(sum(moved) / len(moved) + _RESIDUAL * self.vectors)

    def smoothed_long(self, words: sparse.csr_matrix | None) -> np.ndarray:
        """Smoothed for longer, as a large cluster among small ones is diffuse.

        No one size of neighbourhood suits both. Shared words keep apart stories that mean much the same.
        """
        nearest, near = self._candidates, self.neighbours.shape[1]
        if words is not None:
            nearest = rerank_by_words(self.vectors, words, nearest, weight=_WORD_WEIGHT)
        return self._smooth([nearest[:, : (near + 1) // 2], nearest[:, : 2 * near]], 3 * _ROUNDS)
