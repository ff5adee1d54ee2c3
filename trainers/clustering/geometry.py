"""Neighbours, smoothing, and label-free measures of a partition. Rows are unit vectors."""

from typing import Any

import numpy as np
from scipy import sparse

_BLOCK = 1024
# Below this, exact search costs about as much as building an index.
_EXACT_ROWS = 25_000


def unit(rows: np.ndarray) -> np.ndarray:
    return (rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)).astype(
        np.float32, copy=False
    )


def project(rows: np.ndarray, size: int) -> np.ndarray:
    """Keep the `size` strongest directions. Later steps get cheaper, and lose little but noise."""
    if min(rows.shape) <= size:
        return unit(rows)
    return unit(rows @ np.linalg.eigh(rows.T @ rows)[1][:, -size:])


def nearest_neighbours(rows: np.ndarray, count: int) -> np.ndarray:
    """(rows, count) indices of each row's nearest other rows, nearest first; approximate among many."""
    if len(rows) > _EXACT_ROWS:
        return _indexed_neighbours(rows, count)
    import torch  # Its top-k is several times faster than a partial sort in NumPy.

    found = []
    for start in range(0, len(rows), _BLOCK):
        similarity = rows[start : start + _BLOCK] @ rows.T
        np.fill_diagonal(similarity[:, start:], -np.inf)
        found.append(torch.from_numpy(similarity).topk(min(count, len(rows) - 1)).indices.numpy())
    return np.concatenate(found)


def _indexed_neighbours(rows: np.ndarray, count: int) -> np.ndarray:
    from usearch.index import Index

    index = Index(ndim=rows.shape[1], metric="cos", dtype="i8", expansion_add=64, expansion_search=48)
    itself = np.arange(len(rows))
    index.add(itself, rows, threads=1)  # Several threads would build a different graph each time.
    matches: Any = index.search(rows, count + 1)
    found = np.where(
        np.arange(count + 1) < matches.counts[:, None], matches.keys.astype(np.int64), itself[:, None]
    )
    return np.take_along_axis(found, np.argsort(found == itself[:, None], axis=1, kind="stable"), axis=1)[
        :, :count
    ]


def smooth(rows: np.ndarray, neighbours: np.ndarray, *, rounds: int = 3) -> np.ndarray:
    """Replace each row by the mean direction of itself and its neighbours, `rounds` times."""
    size, count = neighbours.shape
    links = np.ones(neighbours.size, np.float32), neighbours.ravel(), np.arange(size + 1) * count
    graph = sparse.csr_matrix(links, shape=(size, size))
    for _ in range(rounds):
        rows = unit(rows + graph @ rows)
    return rows


def membership(clusters: np.ndarray, count: int | None = None) -> sparse.csr_matrix:
    """The (clusters, rows) indicator matrix; times a matrix of rows, it sums each cluster."""
    shape = count or int(clusters.max()) + 1, len(clusters)
    return sparse.csr_matrix(
        (np.ones(len(clusters), np.float32), (clusters, np.arange(len(clusters)))), shape
    )


def modularity(neighbours: np.ndarray, clusters: np.ndarray) -> float:
    """The share of neighbour links that stay inside a cluster, less the share that chance would give."""
    reached = clusters[neighbours]
    leaving = np.bincount(clusters) / len(clusters)
    arriving = np.bincount(reached.ravel(), minlength=len(leaving)) / reached.size
    return float((reached == clusters[:, None]).mean() - leaving @ arriving)


def silhouette(rows: np.ndarray, clusters: np.ndarray) -> float:
    """The exact mean cosine silhouette, from the clusters' sums and so without all pairs."""
    clusters = np.unique(clusters, return_inverse=True)[1]
    sizes = np.bincount(clusters).astype(np.float32)
    if len(sizes) < 2:
        return -1.0
    own = np.arange(len(rows)), clusters
    sums = rows @ (membership(clusters) @ rows).T
    inside = 1 - (sums[own] - 1) / np.maximum(sizes[clusters] - 1, 1)
    sums /= sizes
    sums[own] = -np.inf
    outside = 1 - sums.max(axis=1)
    widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-12)
    return float(np.where(sizes[clusters] > 1, widths, 0).mean())
