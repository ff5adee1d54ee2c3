"""Records in a model where its items lie, so that new items which fit no group can be told."""

import numpy as np
import torch

from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.modeling.prototype_store import PrototypeStore

# The share of the fitted items that would themselves be flagged as fitting no group.
OUTLIER_SHARE = 0.02
FEWEST_AVERAGED = 5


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


def fit_prototypes(store: PrototypeStore, vectors: np.ndarray, groups: np.ndarray, *, count: int = 0) -> int:
    """Write the prototypes of unit `vectors` in these `groups`, and the outlier threshold.

    Args:
        count: Keep one prototype for each of so many groups, and not one for about a dozen items.
    """
    parts = groups if count else small_groups(vectors, groups)
    prototypes = Prototypes.of(vectors, groups, parts, count)
    store.outlier_similarity.fill_(float(np.quantile(prototypes.nearest(vectors, parts)[1], OUTLIER_SHARE)))
    return write_prototypes(store, prototypes if count else _blurred(prototypes, vectors))


def prototypes_of(vectors: np.ndarray, groups: np.ndarray, *, among: np.ndarray) -> Prototypes:
    """The prototypes of some groups' unit `vectors`, which are `among` others."""
    return _blurred(Prototypes.of(vectors, groups, small_groups(vectors, groups)), among)


def _blurred(prototypes: Prototypes, vectors: np.ndarray) -> Prototypes:
    """Give a very small group the mean of the five `vectors` nearest to it, so as to give none away."""
    for small in np.flatnonzero(prototypes.sizes < FEWEST_AVERAGED):
        nearest = np.argsort(-(vectors @ prototypes.means[small]), kind="stable")[:FEWEST_AVERAGED]
        prototypes.means[small] = vectors[nearest].mean(axis=0)
    return prototypes
