"""The neighbour graph and smoothed features of unlabelled rows, for semi-supervised learning."""

from functools import cached_property

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from contrasort.algorithms.geometry import links, nearest_neighbours, unit
from contrasort.algorithms.graph import pair_similarity, rerank_by_words

_NEIGHBOURS = 10
_CANDIDATES = 40
_TOPICS = 256
_NEIGHBOURS_SHARE = 0.7
_SHRINKAGE = 5.0


class Pool:
    """Rows smoothed over their neighbour graph, so that one label speaks for a whole neighbourhood.

    Attributes:
        centre: The mean embedding.
        plain: (rows, d); the embeddings less `centre`, at unit length.
        graph: Each row's weights on its neighbours, by meaning and by words. They sum to at most 1.
        vectors: (rows, d); half-way between `plain` and its smoothed form, at unit length.
        words: (rows, terms) TF-IDF, with no columns if there is none.
        topics: (rows, up to 256); the truncated SVD of `words`, smoothed, at unit length.
    """

    def __init__(self, embeddings: np.ndarray, words: sparse.csr_matrix | None) -> None:
        size = len(embeddings)
        self.centre = embeddings.sum(axis=0) / np.float32(size + 1)  # A single row keeps its direction.
        self.plain = unit(embeddings - self.centre)
        self.words = sparse.csr_matrix((size, 0), dtype=np.float32) if words is None else words
        self.graph = self._graph()
        self.vectors = unit(self.plain + _smoothed(self.plain, self.graph, rounds=6))
        self.topics = _smoothed(_strongest_directions(self.words), self.graph, rounds=2)

    def __len__(self) -> int:
        return len(self.plain)

    def _graph(self) -> sparse.csr_matrix:
        if len(self) < 2:
            return sparse.csr_matrix((len(self), len(self)), dtype=np.float32)
        count = int(np.clip(np.sqrt(len(self)) / 2, 1, _NEIGHBOURS))
        candidates = nearest_neighbours(self.plain, _CANDIDATES)
        nearest = rerank_by_words(self.plain, self.words, candidates, weight=1)[:, :count]
        graph = links(nearest)
        graph.data = np.maximum(pair_similarity(self.plain, self.words, nearest, weight=1), 0).ravel() ** 3
        return normalize(graph + graph.T, "l1").astype(np.float32)

    @cached_property
    def whitening(self) -> np.ndarray:
        """(d, d): the shrunk inverse covariance of `vectors`. A typical direction keeps its length."""
        covariance, width = self.vectors.T @ self.vectors, self.vectors.shape[1]
        covariance *= width / max(float(np.trace(covariance)), 1e-12)
        return ((1 + _SHRINKAGE) * np.linalg.inv(covariance + _SHRINKAGE * np.eye(width))).astype(np.float32)

    def kernel(self, rows: np.ndarray) -> np.ndarray:
        """(all rows, len(rows)): an RBF kernel on `vectors`, plus linear kernels on `topics` and `words`."""
        kernel = np.exp(2 * (self.vectors @ self.vectors[rows].T - 1))
        kernel += 0.5 * (self.topics @ self.topics[rows].T)
        kernel += 0.5 * (self.words @ self.words[rows].T).toarray()
        return kernel

    def likeness(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(len(rows), len(others)): a similarity of at most 1, from `vectors` and `topics`."""
        likeness = self.vectors[rows] @ self.vectors[others].T
        likeness += self.topics[rows] @ self.topics[others].T if self.topics.size else likeness
        return np.exp(likeness - 2, out=likeness)


def _smoothed(vectors: np.ndarray, graph: sparse.csr_matrix, *, rounds: int) -> np.ndarray:
    moved = vectors
    for _ in range(rounds):
        moved = _NEIGHBOURS_SHARE * (graph @ moved) + (1 - _NEIGHBOURS_SHARE) * vectors
    return unit(moved)


def _strongest_directions(words: sparse.csr_matrix) -> np.ndarray:
    if not words.nnz:
        return np.zeros((words.shape[0], 0), np.float32)
    left, strengths, _ = randomized_svd(words, min(_TOPICS, *words.shape), n_iter=2, random_state=0)
    return (left * strengths).astype(np.float32)
