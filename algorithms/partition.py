"""Partitions embeddings without labels: a few simple candidates, and a label-free choice among them."""

import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.extmath import randomized_svd

from contrasort.algorithms.geometry import project, unit
from contrasort.algorithms.regrouping import regroup
from contrasort.algorithms.smoothing import SmoothedEmbeddings, lloyd

_LLOYD_ROUNDS = 15
_WORD_DIMENSIONS = 200
_WORD_SHARE = 0.6
# Few clusters are topics, which shared words reveal. Among many, words mostly add phrasing.
_MOST_TOPICS = 50
# Both measures slightly favour average linkage, which merges close topics and splits off outliers.
_LINKAGE_MARGIN = 0.01
# Among many clusters it loses clearly if sizes are even, so a near tie means a long tail.
_LINKAGE_ALLOWANCE = 0.01
# Long smoothing is slow, so it is skipped if plain linkage is behind by more than this / sqrt(rows).
_LINKAGE_DEFICIT = 0.6
_MOST_FOUND = 500
# A count's score falls by this for each doubling.
_DOUBLING_COST = 0.0375


@dataclass(kw_only=True)
class Partition:
    """Clusters of some items, and what was learned about their shape.

    Attributes:
        neighbours: (items, k) indices of each item's nearest others.
        long_tail: Whether sizes are very uneven, so that later steps must not even them out.
        uses_words: Whether word features help to tell these clusters apart.
        alternatives: A coarser and a finer number of clusters, where the number was found and not given.
    """

    clusters: np.ndarray
    count: int
    neighbours: np.ndarray
    long_tail: bool = False
    uses_words: bool = False
    alternatives: dict[str, int] = field(default_factory=dict)


def kmeans(vectors: np.ndarray, count: int, *, seed: int, starts: int = 10) -> KMeans:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Smoothing can make rows coincide.
        return KMeans(count, n_init=starts, random_state=seed).fit(vectors)


def find_partition(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> Partition:
    """Partition `embeddings` into `count` clusters; None finds the count."""
    space, scores = None, {}
    if count is None:
        space = SmoothedEmbeddings(project(unit(embeddings)), None, seed)
        scores = _score_counts(space)
        count = max(scores, key=scores.__getitem__)
    topical = words is not None and count <= _MOST_TOPICS
    if topical:
        del space  # Two at once would be the peak of memory.
        space = SmoothedEmbeddings(project(_with_words(embeddings, words, seed)), count, seed)
    space = space or SmoothedEmbeddings(project(unit(embeddings)), count, seed)
    clusters, long_tail = _best(space, count, words)
    return Partition(
        clusters=_fill(clusters, count, space.vectors),
        count=count,
        neighbours=space.neighbours,
        long_tail=long_tail,
        uses_words=words is not None and (topical or long_tail),
        alternatives=_alternatives(scores, count),
    )


def _with_words(embeddings: np.ndarray, words: sparse.csr_matrix, seed: int) -> np.ndarray:
    size = min(_WORD_DIMENSIONS, *words.shape)
    left, strengths, _ = randomized_svd(words, size, n_iter=2, random_state=seed)
    return np.hstack([unit(embeddings), _WORD_SHARE * unit(left * strengths)])


def _score_counts(space: SmoothedEmbeddings) -> dict[int, float]:
    most = int(np.clip(len(space.vectors) // 4, 2, _MOST_FOUND))
    scores = {}
    for count in np.unique(np.geomspace(2, most, 40).round().astype(int)).tolist():
        best = max(
            space.score(space.landmarks.ward_labels(count)),
            space.score(space.landmarks.average_labels(count)),
        )
        scores[count] = best - _DOUBLING_COST * np.log2(count)
    return scores


def _alternatives(scores: dict[int, float], count: int) -> dict[str, int]:
    """The best scoring counts that are clearly coarser and clearly finer."""
    ranges = {
        "coarser": [other for other in scores if other <= count / 1.8],
        "finer": [other for other in scores if other >= count * 1.8],
    }
    return {name: max(others, key=scores.__getitem__) for name, others in ranges.items() if others}


def _best(space: SmoothedEmbeddings, count: int, words: sparse.csr_matrix | None) -> tuple[np.ndarray, bool]:
    """The best candidate, and whether its sizes are long-tailed."""
    landmarks = space.landmarks
    candidates = [landmarks.ward_labels(count)]
    if starts := int(np.clip(100 // count, 0, 5)):  # Among many clusters, random starts never beat Ward's.
        candidates.append(
            kmeans(landmarks.vectors, count, seed=space.seed, starts=starts).labels_[landmarks.nearest]
        )
    candidates = [lloyd(space.smoothed, clusters, rounds=_LLOYD_ROUNDS) for clusters in candidates]
    even = max(candidates, key=space.score)
    topics, measures = count <= _MOST_TOPICS, space.measure(even)
    if (
        space.measure(landmarks.average_labels(count)) > measures - _LINKAGE_DEFICIT / np.sqrt(len(even))
    ).all():
        tailed = space.long_tail_labels(count, words)
        if (space.measure(tailed) > measures + (_LINKAGE_MARGIN if topics else -_LINKAGE_ALLOWANCE)).all():
            return tailed, True
    uneven = regroup(space.vectors, space.smoothed, space.neighbours, even) if topics else None
    return (even, False) if uneven is None else (uneven, True)


def _fill(clusters: np.ndarray, count: int, vectors: np.ndarray) -> np.ndarray:
    """Give each empty cluster the worst-fitting row of the largest."""
    clusters = clusters.astype(np.int64)
    for empty in np.setdiff1d(np.arange(count), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[(vectors[members] @ vectors[members].sum(axis=0)).argmin()]] = empty
    return clusters
