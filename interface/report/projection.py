"""A 2-D map of embeddings, in time linear in their number. It never sees clusters or labels.

K-means summarises the rows as a few hundred landmarks, t-SNE lays those out, and each row is placed among its
nearest landmarks. Crowded spots are then loosened, so that a group's area suggests its size.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.linalg import orthogonal_procrustes
from sklearn.manifold import TSNE
from sklearn.preprocessing import normalize

from contrasort.algorithms.geometry import membership, nearest_landmark

LANDMARKS = 700
ROWS_FITTED = 8_000
CHUNK = 1_024
NEAREST = 8
GRID = 300


def project(embeddings: np.ndarray, *, seed: int = 0, like: np.ndarray | None = None) -> np.ndarray:
    """Place (n, dim) embeddings in the unit square, so that rows at a small angle lie close together.

    Args:
        like: (n, 2); another map of the same rows. This one starts from it and is turned to match it.
    """
    if len(embeddings) < 4:
        return _fit_square(_principal_plane(unit(embeddings)) if like is None else like)
    rng = np.random.default_rng(seed)
    fitted = np.sort(rng.permutation(len(embeddings))[:ROWS_FITTED])
    vectors = unit(embeddings[fitted])
    landmarks, members = _landmarks(vectors, rng)
    if len(landmarks) < 4:
        return _fit_square(unit(embeddings) @ _principal_axes(vectors))

    start = _principal_plane(landmarks) if like is None else members @ like[fitted]
    start = start + rng.normal(scale=0.01 * start.std() + 1e-9, size=start.shape)
    # About 30 rows' worth of neighbours, however many rows a landmark stands for.
    perplexity = min(max(30 * len(landmarks) / len(vectors), 9), 20, len(landmarks) / 3)
    start = 1e-4 * (start - start.mean(axis=0)) / start.std()  # The scale of scikit-learn's own starts.
    # scikit-learn's own rate, less its floor of 50, at which a few hundred points forget their start.
    tsne = TSNE(
        perplexity=perplexity, init=start, learning_rate=len(start) / 48, max_iter=400, random_state=seed
    )
    layout = tsne.fit_transform(landmarks)
    if len(landmarks) == len(embeddings):
        positions = members.T @ layout
    else:
        positions = _place(embeddings, landmarks, layout, rng)

    positions = _loosen(_fit_square(positions))
    positions -= positions.mean(axis=0)
    if like is None:
        return _fit_square(_principal_plane(positions))  # The long side lies along the page.
    return _fit_square(positions @ orthogonal_procrustes(positions, like - like.mean(axis=0))[0])


def unit(vectors: np.ndarray) -> np.ndarray:
    """Single-precision rows of length one; a row that has no direction becomes zeros."""
    vectors = np.asarray(vectors, dtype=np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    return np.divide(vectors, lengths, out=np.zeros_like(vectors), where=np.isfinite(lengths) & (lengths > 0))


def _landmarks(vectors: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, sparse.csr_matrix]:
    """A few rounds of spherical k-means from distinct rows; also the matrix that averages their members."""
    signatures = np.einsum("ij,j->i", vectors, rng.normal(size=vectors.shape[1]))
    _, distinct, groups = np.unique(signatures, return_index=True, return_inverse=True)
    if len(distinct) <= LANDMARKS:
        return vectors[distinct], normalize(membership(groups), "l1")
    landmarks = vectors[rng.choice(distinct, LANDMARKS, replace=False)]
    for _ in range(3):
        groups = np.unique(nearest_landmark(vectors, landmarks), return_inverse=True)[1]
        members = normalize(membership(groups), "l1")
        landmarks = unit(members @ vectors)
    return landmarks, members


def _place(
    embeddings: np.ndarray, landmarks: np.ndarray, layout: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    count = min(NEAREST, len(landmarks))
    plane = np.linalg.qr(rng.normal(size=(landmarks.shape[1], 2)))[0].astype(np.float32)
    gaps = np.sort(np.linalg.norm(layout[:, None] - layout, axis=2), axis=1)
    spacing = float(np.median(gaps[:, 1:4]))
    placed = []
    for begin in range(0, len(embeddings), CHUNK):
        vectors = unit(embeddings[begin : begin + CHUNK])
        distances = 2 - 2 * vectors @ landmarks.T
        nearest = np.argpartition(distances, count - 1, axis=1)[:, :count]
        weights = neighbour_weights(np.take_along_axis(distances, nearest, axis=1), perplexity=3)
        closest = distances.argmin(axis=1)
        positions, around = layout[closest], layout[nearest]
        # t-SNE's attraction fades with distance. A plain mean would strand rows between distant groups.
        for _ in range(4):
            pull = weights / (1 + ((around - positions[:, None]) ** 2).sum(axis=2) / (2 * spacing) ** 2) ** 2
            positions = np.einsum("nk,nkd->nd", pull, around) / pull.sum(axis=1, keepdims=True)
        # What the landmark leaves unexplained sets the row a little apart, and keeps equal rows together.
        rest = vectors - landmarks[closest]
        offsets = rest @ plane * np.sqrt(len(plane)) / (np.linalg.norm(rest, axis=1, keepdims=True) + 0.01)
        placed.append(positions + 0.45 * spacing * offsets)
    return np.concatenate(placed)


def neighbour_weights(distances: np.ndarray, *, perplexity: float) -> np.ndarray:
    """Turn each row of squared distances into probabilities with the given perplexity."""
    gaps = np.asfortranarray(distances - distances.min(axis=1, keepdims=True))  # Short rows sum faster so.
    gaps /= gaps.mean(axis=1, keepdims=True) + 1e-12
    log_sharpness = np.zeros((len(gaps), 1), dtype=np.float32)
    for stride in 4 / 2 ** np.arange(14):  # Bisection, for all rows at once.
        weights = np.exp(-np.minimum(gaps * np.exp(log_sharpness), 50))
        weights /= weights.sum(axis=1, keepdims=True)
        entropy = -(weights * np.log(weights)).sum(axis=1, keepdims=True)
        log_sharpness += np.where(entropy > np.log(perplexity), stride, -stride)
    return weights


def _loosen(positions: np.ndarray) -> np.ndarray:
    """Let points flow from dense spots to sparse ones, as in a cartogram (Gastner and Newman, 2004).

    Unlike random jitter, a smooth flow keeps each point's neighbours beside it.
    """
    cells = GRID * (0.1 + 0.8 * positions)
    for blur in np.geomspace(0.6, 2, 10):
        counts = np.histogram2d(cells[:, 0], cells[:, 1], bins=GRID, range=[(-0.5, GRID - 0.5)] * 2)[0]
        # The constant stops the flow where the points are already about as sparse as an even spread.
        pressure = np.log(ndimage.gaussian_filter(counts, blur) + 3 * len(cells) / GRID**2)
        slopes = [ndimage.map_coordinates(slope, cells.T, order=1) for slope in np.gradient(pressure)]
        cells -= 0.55 * blur**2 * np.stack(slopes, axis=1)
    return cells


def _principal_axes(vectors: np.ndarray) -> np.ndarray:
    centred = vectors - vectors.mean(axis=0)
    axes = np.zeros((vectors.shape[1], 2), dtype=vectors.dtype)
    strongest = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :2]
    axes[:, : strongest.shape[1]] = strongest
    return axes


def _principal_plane(vectors: np.ndarray) -> np.ndarray:
    return vectors @ _principal_axes(vectors) if len(vectors) else np.zeros((0, 2))


def _fit_square(positions: np.ndarray) -> np.ndarray:
    if not len(positions):
        return positions
    low, high = positions.min(axis=0), positions.max(axis=0)
    return np.clip(0.5 + (positions - (low + high) / 2) / max((high - low).max(), 1e-6), 0, 1)
