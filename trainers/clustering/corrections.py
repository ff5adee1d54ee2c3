"""Makes a head give corrected items their clusters, by keeping a hash of each."""

import numpy as np
import torch

from contrasort.modeling.cluster_head import HASH_BITS, HASH_RADIUS, Corrections

_BLOCK = 2048


@torch.no_grad()
def with_corrections(
    old: Corrections | None, features: np.ndarray, items: np.ndarray, clusters: np.ndarray, centre: np.ndarray
) -> Corrections | None:
    """`old`, and `items` in these `clusters`. An earlier correction of one of them is replaced.

    Cluster -1 takes a correction back.

    Args:
        features: Every item at hand, as the head sees it.
        centre: The mean of the fitted items, each at unit length.
    """
    new = Corrections(features.shape[1], 0)
    if old is None:
        # Small whole numbers stay exact in a model of any precision.
        planes = np.random.default_rng(0).normal(0, 24, new.planes.shape).round().clip(-127, 127)
        new.planes.copy_(torch.from_numpy(planes))
        new.levels.copy_(torch.from_numpy(planes @ centre))
    else:
        new.planes.copy_(old.planes)
        new.levels.copy_(old.levels)
        kept = torch.from_numpy(~np.isin(corrected_items(old, features), items))
        new.hashes, new.owner = old.hashes.cpu()[kept], old.owner.cpu()[kept]
    items, clusters = items[clusters >= 0], clusters[clusters >= 0]
    # The latest come first, as the first of equal hashes wins.
    new.hashes = torch.cat([new.hash(torch.from_numpy(features[items])).to(torch.int8), new.hashes])
    new.owner = torch.cat([torch.from_numpy(clusters.astype(np.int64)), new.owner])
    return new if len(new.owner) else None


@torch.no_grad()
def corrected_items(corrections: Corrections, features: np.ndarray) -> np.ndarray:
    """For each hash, the index of its item among `features`, or -1."""
    hashes = corrections.hashes.float()
    best = np.full(len(hashes), HASH_BITS - 2 * HASH_RADIUS - 1.0)
    items = np.full(len(hashes), -1)
    for start in range(0, len(features), _BLOCK):
        block = torch.from_numpy(features[start : start + _BLOCK]).to(hashes.device)
        agreement, nearest = (part.cpu().numpy() for part in (corrections.hash(block) @ hashes.T).max(0))
        items, best = np.where(agreement > best, start + nearest, items), np.maximum(agreement, best)
    return items


@torch.no_grad()
def given_clusters(corrections: Corrections | None, features: np.ndarray) -> np.ndarray:
    """The cluster that `corrections` give to each of `features`, or -1."""
    if corrections is None:
        return np.full(len(features), -1)
    blocks = torch.from_numpy(features).split(_BLOCK)
    return torch.cat([corrections(block.to(corrections.owner.device)) for block in blocks]).cpu().numpy()
