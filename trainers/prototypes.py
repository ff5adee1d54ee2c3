"""Records in a model where its items lie, so that new items which fit no group can be told."""

from dataclasses import replace

import numpy as np
import torch

from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.modeling.prototype_store import FEWEST_AVERAGED, SURE, PrototypeStore

# The share of the fitted items that would themselves be flagged as fitting no group.
OUTLIER_SHARE = 0.02
# The share of the sure fitted items that would themselves be too far off to stay sure.
_BEYOND_EDGE = 0.1
_NARROWEST = 1e-3


def read_prototypes(store: PrototypeStore) -> Prototypes:
    means, sizes = (tensor.float().cpu().numpy() for tensor in (store.prototypes, store.sizes))
    return Prototypes(means, sizes, store.prototype_owner.cpu().numpy()).take(sizes > 0)


def write_prototypes(store: PrototypeStore, prototypes: Prototypes) -> int:
    """Returns their number, for the model's config."""
    device = store.prototypes.device
    store.prototypes = torch.tensor(prototypes.means, dtype=torch.float32, device=device)
    store.sizes = torch.tensor(prototypes.sizes, dtype=torch.float32, device=device)
    store.prototype_owner = torch.tensor(prototypes.owner, dtype=torch.int64, device=device)
    return len(prototypes.sizes)


def fit_prototypes(
    store: PrototypeStore,
    vectors: np.ndarray,
    groups: np.ndarray,
    confidence: np.ndarray | None = None,
    *,
    count: int = 0,
    none: int = -1,
) -> tuple[int, list[float] | None]:
    """Write the prototypes of unit `vectors` in these `groups`, and the outlier threshold.

    Args:
        confidence: The head's, in each item's group. Without it there is no edge.
        count: Keep one prototype for each of so many groups, and not one for about a dozen items.
        none: The group of the items that fit no other, which tell nothing of where those lie.
    Returns:
        The config's `num_prototypes` and `edge`.
    """
    parts, edge = groups if count else small_groups(vectors, groups), None
    prototypes, real = Prototypes.of(vectors, groups, parts, count), groups != none
    if real.any():
        known = replace(prototypes, means=prototypes.means * (prototypes.owner != none)[:, None])
        similarity = known.nearest(vectors, parts)[1]
        store.outlier_similarity.fill_(float(np.quantile(similarity[real], OUTLIER_SHARE)))
        if confidence is not None:
            sure = real & (confidence >= min(SURE, np.median(confidence[real])))
            edge = _edge(known.take(known.owner != none), vectors[sure], groups[sure], similarity[sure])
    return write_prototypes(store, prototypes if count else _blurred(prototypes, vectors)), edge


def _edge(known: Prototypes, vectors: np.ndarray, groups: np.ndarray, similarity: np.ndarray) -> list[float]:
    """The cosine that the furthest of these items fall short of, and how much higher the median one's is.

    To other groups' prototypes an item is what one of an unknown topic would be. Where even the nearest such
    strangers lie far off, the edge moves out towards half-way, but only by half its width: fine-tuning
    parts the groups without moving unknown topics away.

    Args:
        similarity: Each item's with its nearest prototype, when it is left out of that.
    """
    edge, usual = np.quantile(similarity, [_BEYOND_EDGE, 0.5])
    if len(np.unique(known.owner)) > 1:
        strangers = [
            known.take(known.owner != group).nearest(vectors[groups == group])[1]
            for group in np.unique(groups)
        ]
        half_way = (usual + np.quantile(np.concatenate(strangers), 1 - _BEYOND_EDGE)) / 2
        edge = np.clip(half_way, edge - (usual - edge) / 2, edge)
    return [float(edge), max(float(usual - edge), _NARROWEST)]


def prototypes_of(vectors: np.ndarray, groups: np.ndarray, *, among: np.ndarray) -> Prototypes:
    """The prototypes of some groups' unit `vectors`, which are `among` others."""
    return _blurred(Prototypes.of(vectors, groups, small_groups(vectors, groups)), among)


def _blurred(prototypes: Prototypes, vectors: np.ndarray) -> Prototypes:
    """Give a very small group the mean of the five `vectors` nearest to it, so as to give none away."""
    for small in np.flatnonzero(prototypes.sizes < FEWEST_AVERAGED):
        nearest = np.argsort(-(vectors @ prototypes.means[small]), kind="stable")[:FEWEST_AVERAGED]
        prototypes.means[small] = vectors[nearest].mean(axis=0)
    return prototypes
