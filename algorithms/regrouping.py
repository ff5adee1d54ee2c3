"""Split-and-merge moves, for when k-means has split a large cluster and merged small ones."""

import numpy as np

from contrasort.algorithms.geometry import silhouette, unit

_MOST_MOVES = 8
_PAIRS_TRIED = 3
_SPLITS_TRIED = 2
_SMALLEST_MOVE = 0.002
# The least gains that count. Smaller ones also come from merging two topics that are merely close.
_SILHOUETTE_GAIN = 0.01
_LINK_GAIN = 0.016


def _halve(vectors: np.ndarray) -> np.ndarray:
    """Spherical 2-means from the principal direction, as a mask."""
    centred = vectors - vectors.mean(axis=0)
    side = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
    for _ in range(8):
        first, second = unit(np.stack([vectors[side].sum(axis=0), vectors[~side].sum(axis=0)]))
        side = vectors @ (first - second) > 0
    return side


def _cut_share(neighbours: np.ndarray, clusters: np.ndarray) -> float:
    return float((clusters[neighbours] != clusters[:, None]).mean())


def _moves(
    vectors: np.ndarray, smoothed: np.ndarray, neighbours: np.ndarray, clusters: np.ndarray
) -> list[np.ndarray]:
    """Partitions that join two closely linked clusters, and spend the freed id on halving another."""
    count = int(clusters.max()) + 1
    links = np.bincount((clusters[:, None] * count + clusters[neighbours]).ravel(), minlength=count**2)
    links = links.reshape(count, count) + links.reshape(count, count).T
    volumes = np.maximum(links.sum(axis=1), 1)
    closeness = np.triu(links / np.minimum.outer(volumes, volumes), 1)
    splits = []
    for cluster in np.unique(clusters):
        members = np.flatnonzero(clusters == cluster)
        half = members[_halve(smoothed[members])]
        if min(len(half), len(members) - len(half)) >= len(vectors) / count / 5:  # Not a few stragglers.
            halved = clusters.copy()
            halved[half] = count
            splits.append((silhouette(vectors, halved), cluster, half))
    splits.sort(key=lambda split: -split[0])
    moves = []
    for pair in np.argsort(-closeness, axis=None)[: min(_PAIRS_TRIED, np.count_nonzero(closeness))]:
        kept, freed = divmod(pair, count)
        for half in [half for _, cluster, half in splits if cluster not in (kept, freed)][:_SPLITS_TRIED]:
            moves.append(np.where(clusters == freed, kept, clusters))
            moves[-1][half] = freed
    return moves


def regroup(
    vectors: np.ndarray, smoothed: np.ndarray, neighbours: np.ndarray, clusters: np.ndarray
) -> np.ndarray | None:
    """As many clusters, but less even, if that is clearly tighter and cuts clearly fewer neighbour links."""
    first_width = width = silhouette(vectors, clusters)
    first_cut = cut = _cut_share(neighbours, clusters)
    for _ in range(_MOST_MOVES):
        moves = [
            move
            for move in _moves(vectors, smoothed, neighbours, clusters)
            if _cut_share(neighbours, move) < cut
        ]
        widths = [silhouette(vectors, move) for move in moves]
        if not moves or max(widths) < width + _SMALLEST_MOVE:
            break
        clusters, width = moves[int(np.argmax(widths))], max(widths)
        cut = _cut_share(neighbours, clusters)
    return clusters if width >= first_width + _SILHOUETTE_GAIN and cut <= first_cut - _LINK_GAIN else None
