"""Neighbours as positives: how `full` learns from the clusters that `fast` has found."""

from collections.abc import Sequence

import numpy as np

from contrasort.algorithms.partition import Partition


def draw_neighbours(partition: Partition, indices: Sequence[int], count: int) -> np.ndarray:
    """(len(indices), count) random neighbours from each item's own cluster, or the item if it has none.

    The draw depends only on `indices`, so a resumed run meets the same views.
    """
    items = np.asarray(indices)
    candidates = partition.neighbours[items]
    same = partition.clusters[candidates] == partition.clusters[items, None]
    candidates = np.where(same, candidates, items[:, None])
    order = np.argsort(np.random.default_rng(indices).random(same.shape) - same, axis=1)
    return np.take_along_axis(candidates, order[:, np.arange(count) % order.shape[1]], axis=1)
