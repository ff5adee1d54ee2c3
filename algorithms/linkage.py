"""Agglomerative trees whose linkage goes smoothly from average linkage to nearly Ward's."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tree:
    """A dendrogram.

    Attributes:
        merges: (leaves - 1, 2): a leaf of each of the two clusters that merge, cheapest first.
    """

    merges: np.ndarray

    def cut(self, count: int) -> np.ndarray:
        """Each leaf's cluster, from 0, when `count` are left."""
        parents = np.arange(len(self.merges) + 1)
        kept, joined = self.merges[: max(len(parents) - count, 0)].T
        parents[joined] = kept
        while (parents[parents] != parents).any():
            parents = parents[parents]
        return np.unique(parents, return_inverse=True)[1]


def agglomerate(cosines: np.ndarray, sizes: np.ndarray, evenness: float) -> Tree:
    """The tree of groups of unit rows, by the nearest-neighbour chain.

    Merging clusters of a and b rows costs their rows' mean cosine distance, times (ab / (a + b))^evenness.
    At 0 that is average linkage, which leaves a long tail of small clusters. At 1 the factor is Ward's,
    which favours equal sizes.

    Args:
        cosines: (groups, groups): the mean cosine between two groups' rows.
    """
    distances = np.subtract(1, cosines, dtype=np.float32)
    np.maximum(distances, 0, out=distances)
    np.fill_diagonal(distances, np.inf)
    inverse = 1 / sizes.astype(np.float32)
    gone, heights = np.zeros(len(sizes), np.float32), np.zeros(len(sizes))
    chain: list[int] = []
    merges: list[tuple[int, int]] = []
    costs = []
    while len(merges) < len(sizes) - 1:
        chain = chain or [int(gone.argmin())]
        last = chain[-1]
        cost = distances[last] * (inverse + inverse[last]) ** -evenness + gone
        nearest = int(cost.argmin())
        # Rounding can lead back to an earlier link of the chain, which is then as good as a tie.
        if len(chain) == 1 or (cost[nearest] < cost[chain[-2]] and nearest not in chain):
            chain.append(nearest)
            continue
        *chain, other, _ = chain
        share = inverse[other] / (inverse[last] + inverse[other])
        distances[last] = distances[:, last] = share * distances[last] + (1 - share) * distances[other]
        inverse[last], gone[other] = inverse[last] * share, np.inf
        heights[last] = max(heights[last], heights[other], cost[other])
        merges.append((last, other))
        costs.append(heights[last])
    return Tree(np.array(merges, np.int64).reshape(-1, 2)[np.argsort(costs, kind="stable")])
