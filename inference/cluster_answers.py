"""Reads a clustering model's answers from embeddings that its encoder has already given."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse

from contrasort.inference.settling import ceiling_error, ceiling_slack, confidence_slack, settle
from contrasort.modeling.cluster_head import HASH_BITS, HASH_RADIUS, under_ceiling
from contrasort.modeling.modeling_clustering import ClusteringModel

_BLOCK = 1024


@torch.inference_mode()
def adapted(model: ClusteringModel, embeddings: np.ndarray) -> np.ndarray:
    """Apply the model's adapter to `embeddings`. Without one, they are returned uncopied."""
    first = torch.from_numpy(embeddings[:1]).to(model.device)
    if (seen := model.adapt(first)) is first:
        return embeddings
    features = np.empty((len(embeddings), seen.shape[1]), np.float32)
    for start in range(0, len(embeddings), _BLOCK):
        block = torch.from_numpy(embeddings[start : start + _BLOCK])
        features[start : start + _BLOCK] = model.adapt(block.to(model.device)).cpu().numpy()
    return features


def _scores(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None
) -> Iterator[tuple[slice, torch.Tensor, torch.Tensor]]:
    """Yield each block's slice, uncapped logits and confidence ceilings."""
    for start in range(0, len(embeddings), _BLOCK):
        block = slice(start, start + _BLOCK)
        features = None if words is None else torch.from_numpy(words[block].toarray()).to(model.device)
        scored = model.score(torch.from_numpy(embeddings[block]).to(model.device), features)
        yield block, scored.logits, model.ceiling(scored)


def _logits(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None
) -> Iterator[tuple[slice, torch.Tensor]]:
    return ((block, under_ceiling(*own)) for block, *own in _scores(model, embeddings, words))


@torch.inference_mode()
def head_answers(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cluster and confidence that the model itself gives to each of the encoder's `embeddings`."""
    clusters, confidence = np.empty(len(embeddings), np.int64), np.empty(len(embeddings))
    for block, logits in _logits(model, embeddings, words):
        answers = model.describe(logits)
        clusters[block] = [answer["cluster"] for answer in answers]
        confidence[block] = [answer["confidence"] for answer in answers]
    return clusters, confidence


@torch.inference_mode()
def settled_answers(
    model: ClusteringModel,
    embeddings: np.ndarray,
    words: sparse.csr_matrix | None,
    exact: Callable[[np.ndarray], np.ndarray],
) -> tuple[np.ndarray, np.ndarray]:
    """`head_answers` for bfloat16 `embeddings`. `exact` embeds near ties again in float32, by index."""
    clusters, confidence = np.empty(len(embeddings), np.int64), np.empty(len(embeddings))
    slack = np.empty((len(embeddings), 2))
    for block, logits, ceiling in _scores(model, embeddings, words):
        answers = model.describe(under_ceiling(logits, ceiling))
        best, second = logits.topk(2).values.T.cpu().numpy()
        clusters[block] = [answer["cluster"] for answer in answers]
        confidence[block] = [answer["confidence"] for answer in answers]
        slack[block, 0] = np.minimum(best - second, confidence_slack(confidence[block]))
        slack[block, 1] = ceiling_slack(ceiling, confidence[block])
        slack[block][_may_be_corrected(model, embeddings[block])] = -1

    def error(items: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """The largest rounding error in the margin between the top two clusters, and in the ceiling."""
        terms = None if words is None else words[items]
        (rounded, rounded_ceiling), (true, true_ceiling) = (
            map(torch.cat, zip(*(parts for _, *parts in _scores(model, own, terms)), strict=True))
            for own in (embeddings[items], vectors)
        )
        moved = (true - rounded).gather(1, rounded.topk(2).indices).diff().abs().cpu().numpy()
        moved = np.column_stack([moved, ceiling_error(rounded_ceiling, true_ceiling)])
        return moved[slack[items, 0] >= 0].max(axis=0, initial=0)

    items, vectors = settle(embeddings, slack, exact, error)
    clusters[items], confidence[items] = head_answers(model, vectors, None if words is None else words[items])
    return clusters, confidence


def _may_be_corrected(model: ClusteringModel, embeddings: np.ndarray) -> np.ndarray:
    """Which items are so near a correction's SimHash radius that rounding could decide the match."""
    if (corrections := model.head.corrections) is None:
        return np.zeros(len(embeddings), np.bool_)
    hashes = corrections.hash(model.adapt(torch.from_numpy(embeddings).to(model.device)))
    bits = ((HASH_BITS - hashes @ corrections.hashes.float().T) / 2).cpu().numpy()
    return np.asarray(((bits > 1) & (bits <= 2 * HASH_RADIUS)).any(axis=1))


@torch.inference_mode()
def head_chances(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None, *, capped: bool = True
) -> np.ndarray:
    """(items, clusters): the model's probabilities for the encoder's `embeddings`."""
    blocks = (_logits if capped else _scores)(model, embeddings, words)
    none = np.zeros((0, model.config.num_clusters), np.float32)
    return np.concatenate([none, *(block[1].float().softmax(1).cpu().numpy() for block in blocks)])


@torch.inference_mode()
def head_alternatives(
    model: ClusteringModel, embeddings: np.ndarray, words: sparse.csr_matrix | None, *, top_k: int
) -> list[list[dict[str, Any]]]:
    """The next best answers for each of the encoder's `embeddings`."""
    blocks = _logits(model, embeddings, words)
    return [own["alternatives"] for _, logits in blocks for own in model.describe(logits, top_k=top_k)]
