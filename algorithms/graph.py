"""Weighted neighbour graphs, and diffusion over them. Rows are unit vectors."""

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import BLOCK, links, unit

# Without a little of itself, a pair of rows would only trade places at each round.
_OWN_SHARE = 0.1


def shared_neighbours(neighbours: np.ndarray) -> sparse.csr_matrix:
    """A symmetric graph that weighs each link by the Jaccard index of its two rows' neighbourhoods.

    A neighbourhood includes the row itself. Links between clusters share few neighbours, and so fade.
    """
    directed = links(neighbours)
    circles = directed + sparse.identity(len(neighbours), np.float32, "csr")
    either = (directed + directed.T).sign()
    # All pairs with a neighbour in common would be too many at once, where some rows are everyone's.
    blocks = range(0, len(neighbours), BLOCK)
    members = circles.T.tocsr()
    graph = sparse.vstack(
        [(circles[at : at + BLOCK] @ members).multiply(either[at : at + BLOCK]) for at in blocks], "csr"
    )
    graph.data /= np.maximum(2 * (neighbours.shape[1] + 1) - graph.data, 1)
    return graph


def diffuse(vectors: np.ndarray, graph: sparse.csr_matrix, *, rounds: int) -> np.ndarray:
    """Move each row to the weighted mean direction of its neighbours, `rounds` times."""
    totals = np.maximum(np.asarray(graph.sum(axis=1)).ravel(), 1e-9)
    step = (sparse.diags(1 / totals) @ graph).astype(np.float32).tocsr()
    for _ in range(rounds):
        vectors = unit(_OWN_SHARE * vectors + step @ vectors)
    return vectors


def pair_similarity(
    vectors: np.ndarray, words: sparse.csr_matrix, candidates: np.ndarray, *, weight: float
) -> np.ndarray:
    """Each row's cosine with each of its `candidates`, plus `weight` times that of their words."""
    return np.column_stack(
        [
            np.einsum("ij,ij->i", vectors, vectors[others])
            + weight * np.asarray(words.multiply(words[others]).sum(axis=1)).ravel()
            for others in candidates.T
        ]
    )


def rerank_by_words(
    vectors: np.ndarray, words: sparse.csr_matrix, candidates: np.ndarray, *, weight: float
) -> np.ndarray:
    """Sort each row's `candidates` by `pair_similarity`."""
    similarity = pair_similarity(vectors, words, candidates, weight=weight)
    return np.take_along_axis(candidates, np.argsort(-similarity, axis=1, kind="stable"), axis=1)
