"""Chooses the items that are fitted on. A sample bounds the cost of every step but embedding."""

import numpy as np
from numpy.typing import ArrayLike

SAMPLE_ROWS = 20_000
# Hundreds of clusters get a larger sample, of up to this many items each.
_ROWS_A_CLUSTER = 50
_LARGEST_SAMPLE = 50_000


def draw_sample(size: int, num_clusters: int | None, seed: int, *, first: ArrayLike = ()) -> np.ndarray:
    """The sorted indices of a random sample of `size` items, which takes those in `first` before others."""
    wanted = max(SAMPLE_ROWS, min(_ROWS_A_CLUSTER * (num_clusters or 0), _LARGEST_SAMPLE))
    order = np.random.default_rng(seed).permutation(size)
    return np.sort(order[np.argsort(~np.isin(order, first), kind="stable")][:wanted])
