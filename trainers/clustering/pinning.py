"""Moves labelled rows into their clusters by small changes to a linear head."""

import numpy as np
import torch
from scipy import sparse

from contrasort.modeling.cluster_head import ClusterHead

_PASSES = 50
# Beyond this many, the labels describe something else than the clusters, and forcing them would harm both.
_MOST_MOVED = 500
_SHRINKAGE = 3.0
_MARGIN = 0.05


def pin_rows(
    head: ClusterHead,
    vectors: np.ndarray,
    words: sparse.csr_matrix | None,
    wanted: np.ndarray,
    all_vectors: np.ndarray,
    all_words: sparse.csr_matrix | None,
) -> None:
    """Change a head of one centre a cluster until each of the unit `vectors` is in its `wanted` cluster.

    Each step is just large enough to move one row. It follows that row's whitened features: the direction
    that changes its score most, for the least change to the scores of `all_vectors`.
    """
    size, mean = vectors.shape[1], all_vectors.mean(axis=0)
    terms = sparse.csr_matrix((len(vectors), 0), dtype=np.float32) if words is None else words
    word_weight = np.zeros((len(head.bias), 0)) if words is None else head.word_weight.cpu().numpy()
    scores = vectors @ head.weight.cpu().numpy().T + terms @ word_weight.T + head.bias.cpu().numpy()
    if not 0 < (scores.argmax(axis=1) != wanted).sum() <= _MOST_MOVED:
        return
    covariance = np.cov(all_vectors, rowvar=False)
    whiten = np.linalg.inv(size * covariance + _SHRINKAGE * np.trace(covariance) * np.eye(size))
    usage = np.zeros(0) if all_words is None else np.asarray(all_words.power(2).mean(axis=0)).ravel()
    rarity = 1 / (len(usage) * usage + _SHRINKAGE * usage.sum() + 1e-12)
    margin = _MARGIN * (scores.max(axis=1) - scores.mean(axis=1)).mean()
    centred, change = vectors - mean, np.zeros((len(head.bias), size + len(usage)))
    for _ in range(_PASSES):
        for row in np.flatnonzero(scores.argmax(axis=1) != wanted)[:_MOST_MOVED]:
            own, rival = wanted[row], scores[row].argmax()
            if own != rival:
                direction = np.append(whiten @ centred[row], terms[row].toarray()[0] * rarity)
                effect = centred @ direction[:size] + terms @ direction[size:]
                step = (scores[row, rival] - scores[row, own] + margin) / (2 * effect[row] + 1e-9)
                for cluster, signed in ((own, step), (rival, -step)):
                    change[cluster] += signed * direction
                    scores[:, cluster] += signed * effect
    head.weight += torch.from_numpy(change[:, :size]).to(head.weight)
    head.bias -= torch.from_numpy(change[:, :size] @ mean).to(head.bias)
    if words is not None:
        head.word_weight += torch.from_numpy(change[:, size:]).to(head.word_weight)
