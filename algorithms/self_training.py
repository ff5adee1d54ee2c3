"""Self-training: relabels a partition by leave-one-out ridge regression, and distils it into a rule."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.special import softmax
from sklearn.preprocessing import normalize

from contrasort.algorithms.geometry import BLOCK, links, unit
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.partition import Partition, find_partition
from contrasort.algorithms.ridge import inverse_from_factor

_ROUNDS = 6
_PENALTY = 30.0
# A cluster this small is left as it is: without one of its rows, too little of it remains to judge by.
_SMALLEST = 3
_BALANCING_ROUNDS = 25
# The rounds cool from one sharpness to the other, in multiples of the logarithm of the count.
_SOFT, _SHARP = 1.0, 3.5
# Below 1, the pull to equal sizes is bounded, so clusters with a clear gap between them resist it.
_PULL = 0.9
# Evening out is undone if it multiplies the links between clusters by more than this: it has cut one up.
_MOST_NEW_CUTS = 1.1


class _LeaveOneOutRidge:
    """Cosines with cluster means after whitening, over centred embeddings and sparse words.

    This is ridge regression on cluster indicators with each score divided by its cluster's length.
    Undivided, large clusters would swallow small ones. One inverse serves every round.
    """

    def __init__(self, embeddings: np.ndarray, words: sparse.csr_matrix) -> None:
        self.vectors, self.words, size = unit(embeddings), words, embeddings.shape[1]
        self.mean = self.vectors.mean(axis=0)
        self.vectors -= self.mean
        gram = np.empty((size + words.shape[1],) * 2, np.float32)
        gram[:size, :size] = self.vectors.T @ self.vectors
        gram[size:, :size] = words.T @ self.vectors
        by_term = words.T.tocsr()
        for start in range(0, words.shape[1], BLOCK):
            gram[size + start : size + start + BLOCK, size:] = (
                by_term[start : start + BLOCK] @ words
            ).toarray()
        gram[np.diag_indices_from(gram)] += _PENALTY
        # Only the lower triangle is filled, or read.
        self.inverse = inverse_from_factor(linalg.cholesky(gram.T, overwrite_a=True, check_finite=False))
        # A row's leverage is what its own label adds to its own score.
        self.leverage = np.empty((len(embeddings), 1), np.float32)
        for start in range(0, len(embeddings), BLOCK):
            dense, terms = self.vectors[start : start + BLOCK], words[start : start + BLOCK]
            solved = terms @ self.inverse[size:]
            own = ((dense @ self.inverse[:size, :size] + 2 * solved[:, :size]) * dense).sum(axis=1)
            row, term, weight = sparse.find(terms)
            own += np.bincount(row, weight * solved[row, size + term], minlength=len(own))
            self.leverage[start : start + BLOCK, 0] = own

    def fit(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (rows, clusters) memberships: (clusters, features) weights, and their squared lengths."""
        sums = np.hstack([members.T @ self.vectors, (self.words.T @ members).T])
        weights = sums @ self.inverse
        return weights, np.maximum((weights * sums).sum(axis=1), 1e-9)

    def left_out_scores(self, members: np.ndarray) -> np.ndarray:
        """(rows, clusters) scores, each as if its row belonged to no cluster."""
        weights, lengths = self.fit(members)
        size = self.vectors.shape[1]
        seen = self.vectors @ weights[:, :size].T + self.words @ weights[:, size:].T
        unseen = seen - self.leverage * members
        scores = unseen / np.sqrt(np.maximum(lengths - members * (seen + unseen), 1e-6))
        return np.asfortranarray(scores)  # Column-major makes reducing over few clusters faster.


@dataclass
class _Calibration:
    """`scale * scores + bias`, fitted so that its softmax explains the labels and keeps their sizes."""

    scale: float
    bias: np.ndarray

    def logits(self, scores: np.ndarray) -> np.ndarray:
        return np.float32(self.scale) * scores + self.bias

    def match_sizes(self, scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """One damped Newton step on the biases. Returns the probabilities from before it."""
        probabilities = softmax(self.logits(scores), axis=1)
        step = (sizes - probabilities.sum(axis=0)) / (1 + (probabilities * (1 - probabilities)).sum(axis=0))
        self.bias = self.bias + np.clip(0.6 * step, -1, 1).astype(np.float32)
        return probabilities

    def match_labels(self, scores: np.ndarray, clusters: np.ndarray) -> None:
        """One Newton step on the scale, then one on the biases."""
        weighted = softmax(self.logits(scores), axis=1) * scores
        expected = weighted.sum(axis=1)
        slope = (scores[np.arange(len(scores)), clusters] - expected).mean()
        curvature = ((weighted * scores).sum(axis=1) - expected**2).mean()
        factor = float(np.clip(1 + slope / (self.scale * max(curvature, 1e-12)), 0.5, 2))
        self.scale, self.bias = self.scale * factor, self.bias * np.float32(factor)
        self.match_sizes(scores, np.bincount(clusters, minlength=len(self.bias)))


def _one_hot(clusters: np.ndarray, count: int) -> np.ndarray:
    return (clusters[:, None] == np.arange(count)).astype(np.float32)


def _spread(scores: np.ndarray) -> float:
    return max(float((scores.max(axis=1) - scores.mean(axis=1)).mean()), 1e-6)


def _votes(neighbours: np.ndarray) -> sparse.csr_matrix:
    """Adds to each row's scores the mean scores of the rows that it is linked with, either way."""
    graph = links(neighbours)
    return sparse.identity(len(neighbours), np.float32, "csr") + normalize(graph + graph.T, "l1")


def _relabel(
    ridge: _LeaveOneOutRidge, votes: sparse.csr_matrix, clusters: np.ndarray, count: int
) -> tuple[np.ndarray, _Calibration]:
    calibration = _Calibration(0.0, np.zeros(count, np.float32))
    for round_ in range(_ROUNDS):
        scores = ridge.left_out_scores(_one_hot(clusters, count))
        calibration.scale = calibration.scale or 8 / _spread(scores)
        for _ in range(2 if round_ else 5):
            calibration.match_labels(scores, clusters)
        moved = (votes @ calibration.logits(scores)).argmax(axis=1)
        stays = np.bincount(clusters, minlength=count) <= _SMALLEST
        while True:  # Nor may a cluster vanish: the number asked for is the number given.
            moved = np.where(stays[clusters], clusters, moved)
            emptied = (np.bincount(moved, minlength=count) == 0) & ~stays
            if not emptied.any():
                break
            stays |= emptied
        if (moved == clusters).all():
            break
        clusters = moved
    return clusters, calibration


def _balance(
    ridge: _LeaveOneOutRidge, votes: sparse.csr_matrix, partition: Partition, rounds: int
) -> np.ndarray:
    """Soft self-training towards equal sizes. It can move a whole subcluster, as relabelling cannot.

    The more `rounds`, the softer it starts.
    """
    count, schedule = partition.count, np.linspace(_SHARP, _SOFT, _BALANCING_ROUNDS)
    members, bias = _one_hot(partition.clusters, count), np.zeros(count, np.float32)
    for sharpness in schedule[:rounds][::-1]:
        scores = np.asfortranarray(votes @ ridge.left_out_scores(members))
        scores *= np.float32(sharpness * np.log(max(count, 4)) / _spread(scores))
        odds = softmax(scores, axis=1)
        for _ in range(10):  # Sinkhorn's iteration for unbalanced transport.
            weights = np.exp(bias)
            shares = count / len(odds) * (1 / (odds @ weights) @ odds)
            bias = -np.float32(_PULL) * np.log(shares + 1e-9)
        members = odds * np.exp(bias)
        members /= members.sum(axis=1, keepdims=True)
    clusters = members.argmax(axis=1)
    return clusters if np.bincount(clusters, minlength=count).all() else partition.clusters


def self_train(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, partition: Partition, *, balance: bool = False
) -> LinearRule:
    """Improve `partition` by leave-one-out classification, and return the final classifier.

    Args:
        balance: Also even out the clusters' sizes, as far as the partition's evenness and the links allow.
    """
    count, (size, width) = partition.count, embeddings.shape
    ridge = _LeaveOneOutRidge(
        embeddings, sparse.csr_matrix((size, 0), dtype=np.float32) if words is None else words
    )
    votes = _votes(partition.neighbours)
    clusters, calibration = _relabel(ridge, votes, partition.clusters, count)
    if balance and (rounds := round(partition.evenness**3 * _BALANCING_ROUNDS)):
        even = _relabel(ridge, votes, _balance(ridge, votes, partition, rounds), count)
        before, after = ((own[partition.neighbours] != own[:, None]).sum() for own in (clusters, even[0]))
        if after <= _MOST_NEW_CUTS * before:
            clusters, calibration = even
    weights, lengths = ridge.fit(_one_hot(clusters, count))
    weights /= np.sqrt(lengths)[:, None]
    weight, word_weight = np.hsplit(weights, [width])
    bias = calibration.bias / np.float32(calibration.scale) - weight @ ridge.mean
    return LinearRule(weight, bias, None if words is None else word_weight)


def smoothed_self_training(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> tuple[Partition, LinearRule]:
    """All of `fast`: a partition of the smoothed rows, and the classifier self-trained from it."""
    partition = find_partition(embeddings, words, count, seed=seed)
    return partition, self_train(embeddings, words, partition, balance=True)
