"""Neighbours, smoothing, and label-free measures of a partition. Rows are unit vectors."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from threadpoolctl import threadpool_limits

BLOCK = 256  # Rows at a time, which bounds memory and changes no result.
DIMENSIONS = 192
# Below this, exact search costs about as much as building an index.
_EXACT_ROWS = 25_000
_MOST_SEARCHERS = 8
_SILHOUETTE_ROWS = 3000


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return (vectors / np.maximum(lengths, 1e-12)).astype(np.float32, copy=False)


def take(vectors: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """`vectors[sample]` for a sorted sample, with no copy if that is all of them."""
    return vectors if len(sample) == len(vectors) else vectors[sample]


def project(vectors: np.ndarray, size: int = DIMENSIONS) -> np.ndarray:
    """Project onto the top `size` singular directions. Later steps get cheaper, and lose little but noise."""
    if min(vectors.shape) <= size:
        return unit(vectors)
    return unit(vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -size:])


def nearest_landmark(vectors: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The index of each row's nearest landmark, without holding all their products at once."""
    blocks = np.array_split(vectors, 1 + len(vectors) // BLOCK)
    return np.concatenate([(block @ landmarks.T).argmax(axis=1) for block in blocks])


def nearest_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    """(rows, count) indices of each row's nearest other rows, nearest first; approximate among many."""
    if len(vectors) > _EXACT_ROWS:
        return _indexed_neighbours(vectors, count)
    import torch  # Its top-k is faster than NumPy's partial sort, or scikit-learn's search.

    vectors, count = np.ascontiguousarray(vectors, np.float32), min(count, len(vectors) - 1)
    # Preallocated: small results that are kept among freed blocks would fragment the heap.
    found = np.empty((len(vectors), count), np.int64)
    threads = torch.get_num_threads()
    workers = min(threads, _MOST_SEARCHERS, 1 + len(vectors) // (4 * BLOCK))

    def search(worker: int) -> None:
        torch.set_num_threads(1)
        block = np.empty((BLOCK // 2, len(vectors)), np.float32)
        for start in range(worker * len(block), len(vectors), workers * len(block)):
            queries = vectors[start : start + len(block)]
            similarity = torch.from_numpy(np.matmul(queries, vectors.T, out=block[: len(queries)]))
            similarity.diagonal(start).fill_(-torch.inf)
            found[start : start + len(block)] = similarity.topk(count).indices.numpy()

    # One block per thread: sharing a block, NumPy's and torch's idle threads would spin against each other.
    try:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(workers) as pool:
            list(pool.map(search, range(workers)))
    finally:
        torch.set_num_threads(threads)
    return found


def _indexed_neighbours(vectors: np.ndarray, count: int) -> np.ndarray:
    from usearch.index import Index

    index = Index(ndim=vectors.shape[1], metric="cos", dtype="i8", expansion_add=64, expansion_search=48)
    itself = np.arange(len(vectors))
    index.add(itself, vectors, threads=1)  # Several threads would build a different graph each time.
    matches: Any = index.search(vectors, count + 1)
    found = np.where(
        np.arange(count + 1) < matches.counts[:, None], matches.keys.astype(np.int64), itself[:, None]
    )
    itself_last = np.argsort(found == itself[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :count], axis=1)


def _distances(vectors: np.ndarray) -> np.ndarray:
    """The cosine distance of every pair, in SciPy's condensed order. The whole square is never held."""
    distances, filled = np.empty(len(vectors) * (len(vectors) - 1) // 2), 0
    for start in range(0, len(vectors), BLOCK):
        block = 1 - vectors[start : start + BLOCK] @ vectors[start:].T
        later = block[~np.tri(*block.shape, dtype=np.bool_)]
        distances[filled : filled + len(later)] = np.maximum(later, 0)
        filled += len(later)
    return distances


def ward_tree(vectors: np.ndarray) -> np.ndarray:
    distances = _distances(vectors)
    return linkage(np.sqrt(distances, out=distances), "ward")


def links(neighbours: np.ndarray) -> sparse.csr_matrix:
    """The (rows, rows) matrix with a 1 from each row to each of its neighbours."""
    size, count = neighbours.shape
    entries = np.ones(neighbours.size, np.float32), neighbours.flatten(), np.arange(size + 1) * count
    return sparse.csr_matrix(entries, shape=(size, size))


def smooth(vectors: np.ndarray, neighbours: np.ndarray, *, rounds: int = 3) -> np.ndarray:
    """Replace each row by the mean direction of itself and its neighbours, `rounds` times."""
    graph = links(neighbours)
    for _ in range(rounds):
        vectors = unit(vectors + graph @ vectors)
    return vectors


def membership(clusters: np.ndarray, count: int | None = None) -> sparse.csr_matrix:
    """The (clusters, rows) indicator matrix; times a matrix of rows, it sums each cluster."""
    shape = count or int(clusters.max()) + 1, len(clusters)
    return sparse.csr_matrix(
        (np.ones(len(clusters), np.float32), (clusters, np.arange(len(clusters)))), shape
    )


def multi_hot(rows: Sequence[Sequence[int]], width: int) -> sparse.csr_matrix:
    columns = np.array([column for row in rows for column in row], np.int64)
    starts = np.cumsum([0, *map(len, rows)])
    return sparse.csr_matrix((np.ones(len(columns), np.float32), columns, starts), (len(rows), width))


def one_hot(groups: np.ndarray, count: int) -> sparse.csr_matrix:
    """The integer 0/1 matrix of (rows, groups). A row of group -1 is in none."""
    return multi_hot([[group] * (group >= 0) for group in groups.tolist()], count).astype(int)


def modularity(neighbours: np.ndarray, clusters: np.ndarray) -> float:
    """The share of neighbour links that stay inside a cluster, less the share that chance would give."""
    reached = clusters[neighbours]
    leaving = np.bincount(clusters) / len(clusters)
    arriving = np.bincount(reached.ravel(), minlength=len(leaving)) / reached.size
    return float((reached == clusters[:, None]).mean() - leaving @ arriving)


def silhouettes(vectors: np.ndarray, cuts: Sequence[np.ndarray]) -> list[float]:
    """The mean cosine silhouette of each cut of one tree, from the clusters' sums and so without all pairs.

    Each row's width is exact. Among very many rows, the mean is over a fixed sample of them.

    Args:
        cuts: Each row's cluster. Every cluster of the last cut lies within one of each other cut.
    """
    some = np.random.default_rng(0).permutation(len(vectors))[:_SILHOUETTE_ROWS]
    _, firsts, finest = np.unique(cuts[-1], return_index=True, return_inverse=True)
    products, means = membership(finest) @ vectors @ vectors[some].T, []
    for clusters in cuts:
        sizes = np.bincount(clusters).astype(np.float32)
        own, others = (clusters[some], np.arange(len(some))), sizes[clusters[some]] - 1
        sums = membership(clusters[firsts]) @ products
        inside = 1 - (sums[own] - 1) / np.maximum(others, 1)
        sums /= np.maximum(sizes, 1)[:, None]
        sums[own] = sums[sizes == 0] = -2
        outside = 1 - sums.max(axis=0)
        widths = (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-12)
        means.append(float(np.where(others > 0, widths, 0).mean()) if np.count_nonzero(sizes) > 1 else -1.0)
    return means


def silhouette(vectors: np.ndarray, clusters: np.ndarray) -> float:
    return silhouettes(vectors, [clusters])[0]
