"""Several trees over the same rows, and their consensus. One tree alone changes with any small nudge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import membership, nearest_landmark
from contrasort.algorithms.linkage import agglomerate

# A tree has ten leaves a cluster, within these bounds, but never fewer than three. The last has the most.
_LEAST_LEAVES, _MOST_LEAVES = 800, 2500
_USUAL_A_CLUSTER, _LEAST_A_CLUSTER = 10, 3
# Each tree votes with three cuts, at these multiples of the count.
_CUTS = (1 / 1.3, 1, 1.3)
# The rows' own distances break ties between votes.
_OWN_WEIGHT = 0.09


@dataclass(frozen=True)
class Leaves:
    """Rows gathered around random landmarks, so that a tree need not hold all their pairs."""

    of_row: np.ndarray
    means: np.ndarray
    sizes: np.ndarray

    @classmethod
    def draw(cls, vectors: np.ndarray, number: int, generator: np.random.Generator) -> "Leaves":
        nearest = nearest_landmark(vectors, vectors[generator.permutation(len(vectors))[:number]])
        _, of_row, sizes = np.unique(nearest, return_inverse=True, return_counts=True)
        return cls(of_row, membership(of_row) @ vectors / sizes[:, None].astype(np.float32), sizes)

    def cuts(self, evenness: float, counts: Sequence[int]) -> list[np.ndarray]:
        """Each row's cluster, for each of the `counts`."""
        tree = agglomerate(self.means @ self.means.T, self.sizes, evenness)
        return [tree.cut(count)[self.of_row] for count in counts]


def draw_forest(vectors: np.ndarray, trees: int, count: int, generator: np.random.Generator) -> list[Leaves]:
    """Leaves for trees that will be cut into `count` clusters. Each takes other rows as its landmarks."""
    usual = min(max(_USUAL_A_CLUSTER * count, _LEAST_LEAVES), _MOST_LEAVES, len(vectors) // 2)
    number = max(usual, _LEAST_A_CLUSTER * count)
    return [Leaves.draw(vectors, number, generator) for _ in range(trees)]


def consensus(
    forest: Sequence[Leaves], vectors: np.ndarray, count: int, evenness: float, generator: np.random.Generator
) -> np.ndarray:
    """Cut one last tree, in which rows are as near as the `forest` often puts them together."""
    counts = [round(multiple * count) for multiple in _CUTS]
    cuts = [cut for leaves in forest for cut in leaves.cuts(evenness, counts)]
    leaves = Leaves.draw(vectors, max(_MOST_LEAVES, _LEAST_A_CLUSTER * count), generator)
    votes = membership(leaves.of_row) @ sparse.vstack([membership(cut) for cut in cuts]).T
    shares = sparse.diags(1 / leaves.sizes.astype(np.float32)) @ votes
    cosines = (shares @ (shares.T / np.float32(len(cuts)))).toarray()
    cosines += _OWN_WEIGHT * leaves.means @ leaves.means.T
    cosines /= 1 + _OWN_WEIGHT
    return agglomerate(cosines, leaves.sizes, evenness).cut(count)[leaves.of_row]
