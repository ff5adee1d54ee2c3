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
from contrasort.algorithms.space import Space, lloyd

_LLOYD_ROUNDS = 15
_WORD_DIMENSIONS = 200
_WORD_SHARE = 0.6
# Few clusters are topics, which shared words reveal. Among many, words mostly add phrasing.
_MOST_TOPICS = 50
# Linkage merges close topics and peels off stragglers, which flatters both measures a little.
_LINKAGE_MARGIN = 0.01
# Among many clusters it fails plainly where sizes are even, so a near tie goes to it.
_LINKAGE_ALLOWANCE = 0.01
# Long smoothing is dear, so it is skipped if plain linkage is behind by more than this / sqrt(rows).
_HOPELESS = 0.6
_MOST_FOUND = 500
# A count's rating falls by this for each doubling.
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


def kmeans(rows: np.ndarray, count: int, *, seed: int, starts: int = 10) -> KMeans:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Smoothing can make rows coincide.
        return KMeans(count, n_init=starts, random_state=seed).fit(rows)


def find_partition(
    embeddings: np.ndarray, words: sparse.csr_matrix | None, count: int | None, *, seed: int
) -> Partition:
    """Partition `embeddings` into `count` clusters; None finds the count."""
    space, ratings = None, {}
    if count is None:
        space = Space(project(unit(embeddings)), None, seed)
        ratings = _rate_counts(space)
        count = max(ratings, key=ratings.__getitem__)
    topical = words is not None and count <= _MOST_TOPICS
    if topical:
        del space  # Two at once would be the peak of memory.
        space = Space(project(_with_words(embeddings, words, seed)), count, seed)
    space = space or Space(project(unit(embeddings)), count, seed)
    clusters, long_tail = _best(space, count, words)
    return Partition(
        clusters=_fill(clusters, count, space.rows),
        count=count,
        neighbours=space.neighbours,
        long_tail=long_tail,
        uses_words=words is not None and (topical or long_tail),
        alternatives=_alternatives(ratings, count),
    )


def _with_words(embeddings: np.ndarray, words: sparse.csr_matrix, seed: int) -> np.ndarray:
    size = min(_WORD_DIMENSIONS, *words.shape)
    left, strengths, _ = randomized_svd(words, size, n_iter=2, random_state=seed)
    return np.hstack([unit(embeddings), _WORD_SHARE * unit(left * strengths)])


def _rate_counts(space: Space) -> dict[int, float]:
    most = int(np.clip(len(space.rows) // 4, 2, _MOST_FOUND))
    ratings = {}
    for count in np.unique(np.geomspace(2, most, 40).round().astype(int)).tolist():
        best = max(space.rate(space.landmarks.even(count)), space.rate(space.landmarks.linked(count)))
        ratings[count] = best - _DOUBLING_COST * np.log2(count)
    return ratings


def _alternatives(ratings: dict[int, float], count: int) -> dict[str, int]:
    """The best rated counts that are clearly coarser and clearly finer."""
    ranges = {
        "coarser": [other for other in ratings if other <= count / 1.8],
        "finer": [other for other in ratings if other >= count * 1.8],
    }
    return {name: max(others, key=ratings.__getitem__) for name, others in ranges.items() if others}


def _best(space: Space, count: int, words: sparse.csr_matrix | None) -> tuple[np.ndarray, bool]:
    """The best candidate, and whether its sizes are long-tailed."""
    marks = space.landmarks
    candidates = [marks.even(count)]
    if starts := int(np.clip(100 // count, 0, 5)):  # Among many clusters, random starts never beat Ward's.
        candidates.append(kmeans(marks.rows, count, seed=space.seed, starts=starts).labels_[marks.of_row])
    candidates = [lloyd(space.smoothed, clusters, rounds=_LLOYD_ROUNDS) for clusters in candidates]
    even = max(candidates, key=space.rate)
    topics, measures = count <= _MOST_TOPICS, space.measure(even)
    if (space.measure(marks.linked(count)) > measures - _HOPELESS / np.sqrt(len(even))).all():
        tailed = space.long_tailed(count, words)
        if (space.measure(tailed) > measures + (_LINKAGE_MARGIN if topics else -_LINKAGE_ALLOWANCE)).all():
            return tailed, True
    uneven = regroup(space.rows, space.smoothed, space.neighbours, even) if topics else None
    return (even, False) if uneven is None else (uneven, True)


def _fill(clusters: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """Give each empty cluster the worst-fitting row of the largest."""
    clusters = clusters.astype(np.int64)
    for empty in np.setdiff1d(np.arange(count), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[(rows[members] @ rows[members].sum(axis=0)).argmin()]] = empty
    return clusters
