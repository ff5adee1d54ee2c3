"""Sums up where a model's items lie as the means of small groups, so that it need keep none of them."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster

from contrasort.algorithms.geometry import membership, unit, ward_tree

_GROUP_SIZE = 12
# For privacy: the mean of fewer items would reveal too much of each.
_SMALLEST_GROUP = 5
_MOST_LINKED = 600
_POWER_ROUNDS = 4
_BLOCK = 512


@dataclass
class Prototypes:
    """Groups of similar items, each inside one cluster.

    Attributes:
        means: (groups, d); the mean of each group's unit-length items.
        sizes, owner: (groups,); how many items each had, and its cluster.
    """

    means: np.ndarray
    sizes: np.ndarray
    owner: np.ndarray

    @classmethod
    def of(
        cls, vectors: np.ndarray, clusters: np.ndarray, groups: np.ndarray, count: int = 0
    ) -> "Prototypes":
        """From unit `vectors`, with each one's cluster and group. There are at least `count` groups."""
        sizes = np.bincount(groups, minlength=count).astype(np.float32)
        owner = np.arange(len(sizes))
        owner[groups] = clusters
        return cls(membership(groups, len(sizes)) @ vectors / np.maximum(sizes, 1)[:, None], sizes, owner)

    def __add__(self, other: "Prototypes") -> "Prototypes":
        return Prototypes(*(np.concatenate([mine, vars(other)[name]]) for name, mine in vars(self).items()))

    def take(self, chosen: np.ndarray) -> "Prototypes":
        return Prototypes(self.means[chosen], self.sizes[chosen], self.owner[chosen])

    def cluster_sums(self, count: int) -> np.ndarray:
        """(count, d); the sum of each cluster's items."""
        return membership(self.owner, count) @ (self.means * self.sizes[:, None])

    def nearest(self, vectors: np.ndarray, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each unit row's nearest prototype, and its cosine with it.

        Args:
            groups: The group that each row helped to form. The row is then left out of that mean.
        """
        directions, found, cosines = unit(self.means), [], []
        for start in range(0, len(vectors), _BLOCK):
            block = vectors[start : start + _BLOCK]
            similarity = block @ directions.T
            if groups is not None:
                own = groups[start : start + _BLOCK]
                others = unit(self.means[own] * self.sizes[own, None] - block)
                similarity[np.arange(len(block)), own] = (block * others).sum(axis=1) * (self.sizes[own] > 1)
            found.append(similarity.argmax(axis=1))
            cosines.append(similarity.max(axis=1))
        return np.concatenate(found), np.concatenate(cosines)


def small_groups(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Divide each cluster of unit `vectors` into groups of about a dozen. Returns each row's group."""
    groups, taken = np.empty(len(vectors), np.int64), 0
    waiting = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
    while waiting:
        members = waiting.pop()
        if len(members) > _MOST_LINKED:
            waiting += [members[half] for half in _halves(vectors[members])]
        else:
            groups[members] = taken + _link(vectors[members])
            taken = groups[members].max() + 1
    return groups


def _halves(vectors: np.ndarray) -> list[np.ndarray]:
    """The indices on each side of the mean, along the direction in which `vectors` vary most."""
    centred = vectors - vectors.mean(axis=0)
    position = centred @ centred[0]
    for _ in range(_POWER_ROUNDS):
        position = centred @ unit((position @ centred)[None])[0]
    cut = np.clip((position < 0).sum(), len(vectors) // 4, 3 * len(vectors) // 4)
    return np.split(np.argsort(position), [cut])


def _link(vectors: np.ndarray) -> np.ndarray:
    """Ward's groups, which keep small subclusters better than k-means. Tiny ones join the nearest."""
    if len(vectors) < 2 * _GROUP_SIZE:
        return np.zeros(len(vectors), np.int64)
    groups = fcluster(ward_tree(vectors), len(vectors) // _GROUP_SIZE, "maxclust") - 1
    large = np.flatnonzero(np.bincount(groups) >= _SMALLEST_GROUP)
    nearest = large[(vectors @ unit(membership(groups) @ vectors)[large].T).argmax(axis=1)]
    return np.unique(np.where(np.isin(groups, large), groups, nearest), return_inverse=True)[1]
