"""Distils a partition into a linear rule, relabelling each row by a classifier that never saw it."""

import numpy as np
from scipy import linalg, sparse

from contrasort.trainers.clustering.geometry import membership, unit
from contrasort.trainers.clustering.head import LinearRule
from contrasort.trainers.clustering.partition import Partition

_ROUNDS = 8
_BLOCK = 2048
_PENALTY = 20.0
_LONG_TAIL_PENALTY = 2.0
# A cluster this small is left as it is: without one of its rows, too little of it remains to judge by.
_SMALLEST = 3


class _Ridge:
    """Ridge regression on centred embeddings and sparse words, solved once for any targets."""

    def __init__(self, rows: np.ndarray, words: sparse.csr_matrix, penalty: float) -> None:
        self.mean = rows.mean(axis=0)
        self.rows, self.words, size = rows - self.mean, words, rows.shape[1]
        mixed = words.T @ self.rows
        gram = np.block([[self.rows.T @ self.rows, mixed.T], [mixed, (words.T @ words).toarray()]])
        gram[np.diag_indices_from(gram)] += penalty
        self.inverse = np.ascontiguousarray(linalg.inv(gram, overwrite_a=True, check_finite=False))
        # A row's leverage is what its own label adds to its own score.
        self.leverage = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), _BLOCK):
            dense, terms = self.rows[start : start + _BLOCK], words[start : start + _BLOCK]
            solved = terms @ self.inverse[size:]
            own = ((dense @ self.inverse[:size, :size] + 2 * solved[:, :size]) * dense).sum(axis=1)
            self.leverage[start : start + _BLOCK] = own + (terms.toarray() * solved[:, size:]).sum(axis=1)

    def fit(self, clusters: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """(clusters, features) weights, and the squared length of each cluster's whitened sum."""
        members = membership(clusters, count)
        sums = np.hstack([members @ self.rows, (members @ self.words).toarray()])
        weights = sums @ self.inverse
        return weights, np.maximum((weights * sums).sum(axis=1), 1e-12)

    def apply(self, weights: np.ndarray) -> np.ndarray:
        size = self.rows.shape[1]
        return self.rows @ weights[:, :size].T + self.words @ weights[:, size:].T


def self_train(embeddings: np.ndarray, words: sparse.csr_matrix | None, partition: Partition) -> LinearRule:
    """Improve `partition` by leave-one-out ridge classification, and return the final classifier.

    Plain ridge scores favour large clusters, which is right for a long tail and swallows small clusters
    elsewhere. There each score is divided by its cluster's length, which makes it a whitened cosine.
    """
    size, count = len(embeddings), partition.count
    terms = sparse.csr_matrix((size, 0), dtype=np.float32) if words is None else partition.word_weight * words
    ridge = _Ridge(unit(embeddings), terms, _LONG_TAIL_PENALTY if partition.long_tail else _PENALTY)
    clusters = partition.clusters
    for _ in range(_ROUNDS):
        weights, lengths = ridge.fit(clusters, count)
        scores, own = ridge.apply(weights), (np.arange(size), clusters)
        sizes, seen = np.bincount(clusters, minlength=count), scores[own]
        if partition.long_tail:
            scores[own] -= ridge.leverage
            scores += np.outer(1 - ridge.leverage, sizes / size)
        else:
            scores /= np.sqrt(lengths)
            remaining = np.maximum(lengths[clusters] - 2 * seen + ridge.leverage, 1e-12)
            scores[own] = (seen - ridge.leverage) / np.sqrt(remaining)
        moved = scores.argmax(axis=1)
        # Nor may a cluster vanish: the number asked for is the number given.
        while (stays := (sizes <= _SMALLEST) | (np.bincount(moved, minlength=count) == 0))[
            clusters[moved != clusters]
        ].any():
            moved = np.where(stays[clusters], clusters, moved)
        if (moved == clusters).all():
            break
        clusters = moved

    weights, lengths = ridge.fit(clusters, count)
    if not partition.long_tail:
        weights /= np.sqrt(lengths)[:, None]
    width = embeddings.shape[1]
    bias = -weights[:, :width] @ ridge.mean
    if partition.long_tail:
        bias += np.bincount(clusters, minlength=count) / size
    word_weight = None if words is None else partition.word_weight * weights[:, width:]
    return LinearRule(weights[:, :width], bias, word_weight)
