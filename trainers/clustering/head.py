"""Puts a linear rule into a model's head, with the prototypes of its items."""

import numpy as np
import torch
from scipy import sparse

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.linear_rule import LinearRule, inverse_temperature
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.modeling.prototype_store import FEWEST_AVERAGED
from contrasort.trainers.prototypes import fit_prototypes


def install_rule(
    model: ClusteringModel,
    rule: LinearRule,
    embeddings: np.ndarray,
    words: sparse.csr_matrix | None,
    neighbours: np.ndarray,
) -> np.ndarray:
    """Rebuild the head from `rule`, calibrated on the fitted items, and return their clusters.

    Args:
        embeddings: The fitted items as the head will see them, after any adapter.
    """
    scores = rule.scores(embeddings, words)
    bias = rule.bias + _lift_empty_clusters(scores)
    clusters = scores.argmax(axis=1)
    scale = inverse_temperature(scores, neighbours)
    count = len(bias)
    config = model.config
    config.num_clusters, config.num_centres, config.cluster_names = count, 0, None
    config.num_gates, config.num_corrections, config.normalize_head_input = 0, 0, rule.normalize
    model.build_head()
    head = model.head
    head.weight.copy_(torch.from_numpy(scale * rule.weight))
    head.bias.copy_(torch.from_numpy(scale * bias))
    if rule.word_weight is not None:
        head.word_weight.copy_(torch.from_numpy(scale * rule.word_weight))
    install_prototypes(model, embeddings, clusters)
    return clusters


def install_prototypes(
    model: ClusteringModel,
    embeddings: np.ndarray,
    clusters: np.ndarray,
    confidence: np.ndarray | None = None,
    *,
    none: int = -1,
) -> None:
    """Record where the items lie, so that new items which fit no cluster can be told.

    Args:
        confidence: The items', once a fit is done. The model then gets its edge, and several prototypes a
            cluster. Checkpoints keep one, so that their shapes never change.
        none: The cluster that is, or will be, called `(none)`.
    """
    vectors, config, fine = unit(embeddings), model.config, confidence is not None
    config.num_prototypes, config.edge = fit_prototypes(
        model.head, vectors, clusters, confidence, count=0 if fine else config.num_clusters, none=none
    )
    if fine and (centroids := getattr(model, "centroids", None)) is not None:  # Only training reads these.
        for small in np.flatnonzero(np.bincount(clusters) < FEWEST_AVERAGED):
            nearest = np.argsort(-(vectors @ centroids[small].detach().float().cpu().numpy()))[
                :FEWEST_AVERAGED
            ]
            centroids.data[small] = torch.from_numpy(embeddings[nearest].mean(axis=0))


def _lift_empty_clusters(scores: np.ndarray) -> np.ndarray:
    """Raise, in place, the scores of any cluster that wins no row until it wins one. Returns the lifts."""
    lifts = np.zeros(scores.shape[1], np.float32)
    for _ in range(3):
        for empty in np.setdiff1d(np.arange(len(lifts)), scores.argmax(axis=1)):
            gaps = np.sort(scores.max(axis=1) - scores[:, empty])
            lift = (gaps[0] + gaps[1]) / 2  # Half-way, so that rounding cannot move either row.
            scores[:, empty] += lift
            lifts[empty] += lift
    return lifts
