"""Sums up where a model's items lie as the means of small groups, so that it need keep none of them."""

from dataclasses import dataclass

import numpy as np

from contrasort.trainers.clustering.geometry import membership, unit

_GROUP_SIZE = 12
# The mean of fewer items says too much about each of them.
_SMALLEST_GROUP = 5
_ROUNDS = 4
_BLOCK = 2048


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
    def of(cls, rows: np.ndarray, clusters: np.ndarray, groups: np.ndarray, count: int = 0) -> "Prototypes":
        """From unit `rows`, with each one's cluster and group. There are at least `count` groups."""
        sizes = np.bincount(groups, minlength=count).astype(np.float32)
        owner = np.arange(len(sizes))
        owner[groups] = clusters
        return cls(membership(groups, len(sizes)) @ rows / np.maximum(sizes, 1)[:, None], sizes, owner)

    def __add__(self, other: "Prototypes") -> "Prototypes":
        return Prototypes(*(np.concatenate([mine, vars(other)[name]]) for name, mine in vars(self).items()))

    def take(self, chosen: np.ndarray) -> "Prototypes":
        return Prototypes(self.means[chosen], self.sizes[chosen], self.owner[chosen])

    def cluster_sums(self, count: int) -> np.ndarray:
        """(count, d); the sum of each cluster's items."""
        return membership(self.owner, count) @ (self.means * self.sizes[:, None])

    def nearest(self, rows: np.ndarray, groups: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each unit row's nearest prototype, and its cosine with it.

        Args:
            groups: The group that each row helped to form. The row is then left out of that mean.
        """
        directions, found, cosines = unit(self.means), [], []
        for start in range(0, len(rows), _BLOCK):
            block = rows[start : start + _BLOCK]
            similarity = block @ directions.T
            if groups is not None:
                own = groups[start : start + _BLOCK]
                others = unit(self.means[own] * self.sizes[own, None] - block)
                similarity[np.arange(len(block)), own] = (block * others).sum(axis=1) * (self.sizes[own] > 1)
            found.append(similarity.argmax(axis=1))
            cosines.append(similarity.max(axis=1))
        return np.concatenate(found), np.concatenate(cosines)


def small_groups(rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Divide each cluster of unit `rows` into groups of about a dozen. Returns each row's group."""
    groups, taken = np.empty(len(rows), np.int64), 0
    generator = np.random.default_rng(0)
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        groups[members] = taken + _divide(rows[members], generator)
        taken = groups[members].max() + 1
    return groups


def _divide(rows: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    """A few rounds of spherical k-means, in which a group that is too small dissolves."""
    centres = rows[generator.permutation(len(rows))[: max(1, len(rows) // _GROUP_SIZE)]]
    for _ in range(_ROUNDS):
        groups = (rows @ centres.T).argmax(axis=1)
        centres = unit(membership(groups, len(centres)) @ rows)
    similarity = rows @ centres.T
    sizes = np.bincount(similarity.argmax(axis=1), minlength=len(centres))
    similarity[:, sizes < min(_SMALLEST_GROUP, sizes.max())] = -np.inf
    return np.unique(similarity.argmax(axis=1), return_inverse=True)[1]
