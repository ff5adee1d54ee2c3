"""Finds the topics in new rows that a model has no cluster for. Rows are unit vectors."""

from collections.abc import Callable

import numpy as np

from contrasort.algorithms.geometry import membership, nearest_neighbours, project, smooth, unit
from contrasort.algorithms.partition import find_partition
from contrasort.algorithms.prototypes import Prototypes, small_groups

SMALLEST_TOPIC = 5
_NEIGHBOURS = 10
_DIMENSIONS = 128
# A novelty score above the first makes a row a candidate. A topic's mean must be above the second.
_CANDIDATE = 0.75
_NEW = 1.03
# A topic is new only if, at its share of these rows, the fitted items would have held this many of it.
_MISSED = 6
# Two new topics are one if their rows are this alike, from 0 for rows of different clusters to 1 for
# rows of the same. So new clusters are about as broad as the old.
_ALIKE = 0.75


def novelty_scores(vectors: np.ndarray, known: Prototypes) -> np.ndarray:
    """How far each row's neighbourhood is from every prototype, in units of a fitted item's distance.

    Averaging a row with its neighbours cancels its own noise, so that a lone outlier scores low.
    """
    count = int(np.clip(len(vectors) // 8, SMALLEST_TOPIC - 1, _NEIGHBOURS))
    neighbours = nearest_neighbours(project(vectors, _DIMENSIONS), count)
    distance = 1 - known.nearest(smooth(vectors, neighbours, rounds=1))[1]
    return np.column_stack([distance, distance[neighbours]]).mean(axis=1) / _spread(known)


def _spread(known: Prototypes) -> float:
    """The fitted items' mean cosine distance from their prototypes, less the bias of a small group."""
    lost = known.sizes @ (1 - np.linalg.norm(known.means, axis=1))
    return max(float(lost / max((known.sizes - 1).clip(0).sum(), 1)), 1e-6)


def find_new_topics(vectors: np.ndarray, known: Prototypes, *, seed: int) -> np.ndarray:
    """Each row's new topic, counted from 0, or -1 if it is in none."""
    topics = np.full(len(vectors), -1)
    least = max(SMALLEST_TOPIC, _MISSED * len(vectors) / known.sizes.sum())
    if len(vectors) < least:
        return topics
    novelty = novelty_scores(vectors, known)
    candidates = np.flatnonzero(novelty > _CANDIDATE)
    if len(candidates) < least:
        return topics
    topics[candidates] = find_partition(vectors[candidates], None, None, seed=seed).clusters
    known_similarity = known.nearest(vectors)[1]

    def is_new(members: np.ndarray) -> bool:
        """Novel, by a wider margin if they are few, and closer to each other than to any prototype."""
        own = (vectors[members] * unit(vectors[members].sum(axis=0) - vectors[members])).sum(axis=1)
        return (
            novelty[members].mean() > _NEW + 1 / len(members)
            and own.mean() > known_similarity[members].mean()
        )

    topics = _keep(topics, lambda members: len(members) > 1 and is_new(members))
    if topics.max() < 0:
        return topics
    topics = _reassign(vectors, _join_alike(vectors, topics, _merge_threshold(known)), known_similarity)
    return _keep(topics, lambda members: len(members) >= least)


def _keep(topics: np.ndarray, wanted: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Renumber the topics whose rows are `wanted`, the largest first. Other rows get -1."""
    kept = np.full(len(topics), -1)
    for topic in np.argsort(-np.bincount(topics[topics >= 0]), kind="stable"):
        members = np.flatnonzero(topics == topic)
        if wanted(members):
            kept[members] = kept.max() + 1
    return kept


def _merge_threshold(known: Prototypes) -> float:
    """The mean cosine between two groups' rows above which this model would call them one cluster."""
    sizes = np.bincount(known.owner, known.sizes)
    sums = known.cluster_sums(len(sizes))
    squares, several = np.square(sums).sum(axis=1), sizes > 1
    if not several.any():
        return 1.0
    inside = np.median((squares - sizes)[several] / (sizes * (sizes - 1))[several])
    between = (np.square(sums.sum(axis=0)).sum() - squares.sum()) / max(sizes.sum() ** 2 - sizes @ sizes, 1)
    return float(between + _ALIKE * (inside - between))


def _join_alike(vectors: np.ndarray, topics: np.ndarray, threshold: float) -> np.ndarray:
    """Average linkage of the topics, down to `threshold`."""
    chosen = np.flatnonzero(topics >= 0)
    sums, sizes = membership(topics[chosen]) @ vectors[chosen], np.bincount(topics[chosen])
    while True:
        means = sums / np.maximum(sizes, 1)[:, None]
        similarity = np.triu(means @ means.T, 1)
        first, second = np.unravel_index(similarity.argmax(), similarity.shape)
        if similarity[first, second] <= max(threshold, 0):
            return topics
        for totals in (sums, sizes):
            totals[first], totals[second] = totals[first] + totals[second], 0
        topics = np.where(topics == second, first, topics)


def _reassign(vectors: np.ndarray, topics: np.ndarray, known_similarity: np.ndarray) -> np.ndarray:
    """Let every row choose between the old prototypes and those of the new topics."""
    inside = topics >= 0
    groups = small_groups(vectors[inside], topics[inside])
    new = Prototypes.of(vectors[inside], topics[inside], groups)
    nearest, similarity = new.nearest(vectors)
    nearest[inside], similarity[inside] = new.nearest(vectors[inside], groups)
    return np.where(similarity > known_similarity, new.owner[nearest], -1)
