"""Puts a linear rule into a model's head, and reads the model's answers back from it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.modeling.modeling_clustering import ClusteringModel

_BLOCK = 1024
_CALIBRATION_ROWS = 2000
# The share of the fitted items that would themselves be flagged as fitting no cluster.
OUTLIER_SHARE = 0.02


@dataclass
class LinearRule:
    """Cluster scores as `features @ weight.T + words @ word_weight.T + bias`.

    Attributes:
        normalize: Whether the features are unit-length embeddings, or the embeddings as they are.
    """

    weight: np.ndarray
    bias: np.ndarray
    word_weight: np.ndarray | None = None
    normalize: bool = True

    @classmethod
    def nearest_centroid(cls, centroids: np.ndarray) -> "LinearRule":
        return cls(2 * centroids, -np.square(centroids).sum(axis=1), normalize=False)

    def scores(self, embeddings: np.ndarray, words: sparse.csr_matrix | None) -> np.ndarray:
        scores = (unit(embeddings) if self.normalize else embeddings) @ self.weight.T + self.bias
        if self.word_weight is not None and words is not None:
            scores += words @ self.word_weight.T
        return scores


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
    scale = sharpness(scores, neighbours)
    count = len(bias)
    config = model.config
    config.num_clusters, config.num_centres, config.cluster_names = count, 0, None
    config.num_gates, config.normalize_head_input = 0, rule.normalize
    model.build_head()
    head = model.head
    head.weight.copy_(torch.from_numpy(scale * rule.weight))
    head.bias.copy_(torch.from_numpy(scale * bias))
    if rule.word_weight is not None:
        head.word_weight.copy_(torch.from_numpy(scale * rule.word_weight))
    install_prototypes(model, embeddings, clusters)
    return clusters


def install_prototypes(
    model: ClusteringModel, embeddings: np.ndarray, clusters: np.ndarray, *, fine: bool = False
) -> None:
    """Record where the items lie, so that new items which fit no cluster can be told.

    Args:
        fine: Keep several prototypes a cluster. Checkpoints keep one, so that their shapes never change.
    """
    rows = unit(embeddings)
    groups = small_groups(rows, clusters) if fine else clusters
    prototypes = Prototypes.of(rows, clusters, groups, 0 if fine else model.config.num_clusters)
    write_prototypes(model, prototypes)
    similarity = prototypes.nearest(rows, groups)[1]
    model.head.outlier_similarity.fill_(float(np.quantile(similarity, OUTLIER_SHARE)))


def write_prototypes(model: ClusteringModel, prototypes: Prototypes) -> None:
    model.config.num_prototypes = len(prototypes.sizes)
    model.head.prototypes = torch.tensor(prototypes.means, dtype=torch.float32, device=model.device)
    model.head.sizes = torch.tensor(prototypes.sizes, dtype=torch.float32, device=model.device)
    model.head.prototype_owner = torch.tensor(prototypes.owner, dtype=torch.int64, device=model.device)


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


def sharpness(scores: np.ndarray, neighbours: np.ndarray) -> float:
    """The factor on `scores` whose softmax best predicts the clusters of each row's neighbours.

    So a confidence estimates how often a very similar item lands in the same cluster.
    """
    step = max(1, len(scores) // _CALIBRATION_ROWS)
    reached, some = scores.argmax(axis=1)[neighbours[::step]], scores[::step]
    spread = max(float((some.max(axis=1) - some.mean(axis=1)).mean()), 1e-12)

    def surprise(log_factor: float) -> float:
        log_chance = log_softmax(some * np.float32(np.exp(log_factor) / spread), axis=1)
        return -float(np.take_along_axis(log_chance, reached, axis=1).mean())

    best = minimize_scalar(surprise, bounds=(0, np.log(200)), method="bounded", options={"xatol": 0.02})
    return float(np.exp(best.x) / spread)


@torch.inference_mode()
def adapted(model: ClusteringModel, embeddings: np.ndarray) -> np.ndarray:
    """The encoder's `embeddings` as the head sees them. If that is as they are, they are not copied."""
    first = torch.from_numpy(embeddings[:1]).to(model.device)
    if (seen := model.adapt(first)) is first:
        return embeddings
    features = np.empty((len(embeddings), seen.shape[1]), np.float32)
    for start in range(0, len(embeddings), _BLOCK):
        block = torch.from_numpy(embeddings[start : start + _BLOCK])
        features[start : start + _BLOCK] = model.adapt(block.to(model.device)).cpu().numpy()
    return features


@torch.inference_mode()
def head_answers(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cluster and confidence that the model itself gives to each of the encoder's `embeddings`."""
    clusters, confidence = np.empty(len(embeddings), np.int64), np.empty(len(embeddings))
    for start in range(0, len(embeddings), _BLOCK):
        block = slice(start, start + _BLOCK)
        features = None if words is None else torch.from_numpy(words[block].toarray()).to(model.device)
        answers = model.describe(
            model.assign(torch.from_numpy(embeddings[block]).to(model.device), features).logits
        )
        clusters[block] = [answer["cluster"] for answer in answers]
        confidence[block] = [answer["confidence"] for answer in answers]
    return clusters, confidence


@torch.inference_mode()
def nearest_similarity(model: ClusteringModel, embeddings: np.ndarray) -> np.ndarray:
    """The cosine of each of the encoder's `embeddings` with its nearest cluster."""
    blocks = torch.from_numpy(embeddings).split(_BLOCK)
    similarities = [model.head.similarity(model.adapt(block.to(model.device))) for block in blocks]
    return torch.cat(similarities).cpu().double().numpy()
