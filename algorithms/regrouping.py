"""Split-and-merge moves, for when a partition has cut up a large cluster and merged small ones."""

import numpy as np

from contrasort.algorithms.geometry import cut_share, silhouette, unit

# The least share of the neighbour links that must be mended. Less also comes of merging two close topics.
_LINK_GAIN = 0.016


def _halve(vectors: np.ndarray) -> np.ndarray:
    """Spherical 2-means from the principal direction, as a mask."""
    centred = vectors - vectors.mean(axis=0)
    side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    for _ in range(8):
        first, second = unit(np.stack([vectors[side].sum(axis=0), vectors[~side].sum(axis=0)]))
        side = vectors @ (first - second) > 0
    return side


def _move(
    vectors: np.ndarray, smoothed: np.ndarray, neighbours: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """Join the two most closely linked clusters, and spend the freed id on the best halving of another."""
    count = int(clusters.max()) + 1
    links = np.bincount((clusters[:, None] * count + clusters[neighbours]).ravel(), minlength=count**2)
    links = links.reshape(count, count) + links.reshape(count, count).T
    volumes = np.maximum(links.sum(axis=1), 1)
    kept, freed = divmod(np.triu(links / np.minimum.outer(volumes, volumes), 1).argmax(), count)
    moves = []
    for cluster in np.setdiff1d(clusters, [kept, freed]) if kept != freed else ():
        members = np.flatnonzero(clusters == cluster)
        half = members[_halve(smoothed[members])]
        if min(len(half), len(members) - len(half)) >= len(vectors) / count / 5:  # Not a few stragglers.
            moves.append(np.where(clusters == freed, kept, clusters))
            moves[-1][half] = freed
    return max(moves, key=lambda move: silhouette(vectors, move), default=clusters)


def regroup(
    vectors: np.ndarray, smoothed: np.ndarray, neighbours: np.ndarray, clusters: np.ndarray
) -> np.ndarray | None:
    """As many clusters, but less even, if that is tighter and cuts clearly fewer neighbour links."""
    first_cut = cut_share(neighbours, clusters)
    while True:
        moved = _move(vectors, smoothed, neighbours, clusters)
        if silhouette(vectors, moved) <= silhouette(vectors, clusters):
            return clusters if cut_share(neighbours, clusters) <= first_cut - _LINK_GAIN else None
        clusters = moved
