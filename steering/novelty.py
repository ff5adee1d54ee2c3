"""Finds the topics in new rows that a model has no cluster for. Rows are unit vectors.

Cosine scales differ by encoder, so thresholds are relative to the training items' cosines, in units of
"reach" (see `find_new_topics`). The constants were tuned on other splits of the `topics` benchmark's sets.
"""

from collections.abc import Iterator

import numpy as np
from scipy.cluster.hierarchy import fcluster

from contrasort.algorithms.geometry import (
    membership,
    nearest_landmark,
    nearest_neighbours,
    project,
    smooth,
    ward_tree,
)
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.trainers.prototypes import FEWEST_AVERAGED

SMALLEST_TOPIC = 5
_NEIGHBOURS = 10
_LANDMARKS = 3000
_CUTS = 25
_LEAST_GAIN = 0.35
# The gain expected by chance for a one-row group. It grows with the rows searched, beyond `_FEW_ROWS`.
_CHANCE, _FEW_ROWS = 1.9, 200
# In reaches. Paraphrases of a known text are very tight, so cap a group's tightness at `_TIGHTER` above its
# nearest prototypes'. Reject a group more than `_LOOSER` below typical tightness as scattered outliers.
_TIGHTER, _LOOSER = 0.25, 0.75
_LOOSER_IF_FAR = 0.25  # A group that is far from everything may be looser, by this share of its distance.
# A floor on the reach, as a share of the typical distance: with few items the outlier threshold is too close.
_LEAST_REACH = 0.2
# Merge new topics above this similarity, on a scale from 0 (rows of neighbouring clusters) to 1 (rows of the
# same cluster). This makes new clusters about as broad as the old.
_ALIKE = 0.3


def find_new_topics(
    vectors: np.ndarray, known: Prototypes, outlier_similarity: float, *, seed: int
) -> np.ndarray:
    """Each row's new topic, counted from 0 and the largest first, or -1 if it is in none.

    A group's gain is how much nearer its rows are to their own mean than to the `known` prototypes. The unit
    is the reach: from a typical fitted item's cosine with its prototype down to `outlier_similarity`.
    """
    topics = np.full(len(vectors), -1)
    if len(vectors) < SMALLEST_TOPIC:
        return topics
    nearest, similarity = known.nearest(vectors)
    fitted = _own_cosine(known.means, np.maximum(known.sizes, FEWEST_AVERAGED))
    typical = float(np.average(fitted, weights=known.sizes))
    reach = max(typical - outlier_similarity, _LEAST_REACH * (1 - typical), 1e-6)
    # Demand more gain in larger inputs: they hold more chance groups, and rare topics that training missed.
    chance = _CHANCE * np.sqrt(np.log(max(len(vectors), _FEW_ROWS))) * (1 + len(vectors) / known.sizes.sum())
    found = []
    for cut in _cuts(vectors, seed):
        groups = Prototypes.of(vectors, cut, cut)
        own = _own_cosine(groups.means, groups.sizes)
        old, usual = (np.bincount(cut, cosines) / groups.sizes for cosines in (similarity, fitted[nearest]))
        gain = (np.minimum(own, usual + _TIGHTER * reach) - old) / reach
        margin = gain - np.maximum(_LEAST_GAIN, chance / groups.sizes)
        looser = np.maximum(_LOOSER * reach, _LOOSER_IF_FAR * (typical - old))
        new = (margin > 0) & (groups.sizes >= SMALLEST_TOPIC) & (own > typical - looser)
        found += [(margin[group], np.flatnonzero(cut == group)) for group in np.flatnonzero(new)]
    if not found:
        return topics
    for _, members in sorted(found, key=lambda pair: -pair[0]):
        if topics[members].max() < 0:
            topics[members] = topics.max() + 1
    return _by_size(_reassign(vectors, _join_alike(vectors, topics, _merge_threshold(known)), similarity))


def _own_cosine(means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Approximate leave-one-out cosine between each group's rows and its mean."""
    with_sum = sizes * np.square(means, dtype=np.float64).sum(axis=1)
    return (with_sum - 1) / np.sqrt(np.maximum((sizes - 2) * with_sum + 1, 1e-12))


def _cuts(vectors: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Each row's group in cuts of Ward's tree, from one group to groups of a few rows."""
    centred = project(vectors - vectors.mean(axis=0))
    neighbours = nearest_neighbours(centred, int(np.clip(len(vectors) // 8, 3, _NEIGHBOURS)))
    smoothed = smooth(centred, neighbours, rounds=1)
    landmarks = smoothed[np.random.default_rng(seed).permutation(len(smoothed))[:_LANDMARKS]]
    tree, nearest = ward_tree(landmarks), nearest_landmark(smoothed, landmarks)
    for count in np.unique(np.geomspace(1, len(vectors) // 4, _CUTS).round().astype(int)):
        yield np.unique(fcluster(tree, count, "maxclust")[nearest], return_inverse=True)[1]


def _by_size(topics: np.ndarray) -> np.ndarray:
    """Renumber the topics, largest first. Rows of topics below `SMALLEST_TOPIC` get -1."""
    sizes, kept = np.bincount(topics[topics >= 0]), np.full(len(topics), -1)
    for rank, topic in enumerate(np.argsort(-sizes, kind="stable")[: (sizes >= SMALLEST_TOPIC).sum()]):
        kept[topics == topic] = rank
    return kept


def _merge_threshold(known: Prototypes) -> float:
    """The mean cosine between two groups' rows above which this model would call them one cluster."""
    sizes = np.bincount(known.owner, known.sizes)
    sums, sizes = known.cluster_sums(len(sizes))[sizes > 1], sizes[sizes > 1]
    if not len(sizes):
        return 1.0
    alike = sums @ sums.T / np.outer(sizes, sizes)
    inside = np.median((sizes * alike.diagonal() - 1) / (sizes - 1))
    np.fill_diagonal(alike, 0)
    between = np.median(alike.max(axis=1))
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
    """Assign each row to its nearest prototype: a new topic's, or -1 for an old one."""
    inside = topics >= 0
    groups = small_groups(vectors[inside], topics[inside])
    new = Prototypes.of(vectors[inside], topics[inside], groups)
    nearest, similarity = new.nearest(vectors)
    nearest[inside], similarity[inside] = new.nearest(vectors[inside], groups)
    return np.where(similarity > known_similarity, new.owner[nearest], -1)
