"""Finds the topics in new rows that a model has no cluster for. Rows are unit vectors.

Cosines differ by encoder, so each is measured against the fitted items' own. The constants were chosen on
the sets of the `topics` benchmark, with other splits.
"""

from collections.abc import Iterator

import numpy as np

from contrasort.algorithms.geometry import membership, nearest_neighbours, project, smooth
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.algorithms.smoothing import Landmarks
from contrasort.trainers.prototypes import FEWEST_AVERAGED

SMALLEST_TOPIC = 5
_NEIGHBOURS = 10
_CUTS = 25
_LEAST_GAIN = 0.35
# The gain that chance gives a group of one row. It grows with the rows searched, once they are more than few.
_CHANCE, _FEW_ROWS = 1.9, 200
# Rewordings of one known text are very alike, so a group's tightness counts only to this many reaches above
# that of its nearest prototypes. One that is looser than a typical one by the second is scattered oddities.
_TIGHTER, _LOOSER = 0.25, 0.75
_LOOSER_IF_FAR = 0.25  # A group that is far from everything may be looser, by this share of its distance.
# The reach is at least this share of a typical item's distance, as the lowest of a few items may be typical.
_LEAST_REACH = 0.2
# Two new topics are one if their rows are this alike, from 0 for rows of neighbouring clusters to 1 for
# rows of the same. So new clusters are about as broad as the old.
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
    # A group may be chance if it has few rows, or if at its share the fitted items would have held few of it.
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
    """About the mean cosine of each group's rows with the mean of its other rows."""
    with_sum = sizes * np.square(means, dtype=np.float64).sum(axis=1)
    return (with_sum - 1) / np.sqrt(np.maximum((sizes - 2) * with_sum + 1, 1e-12))


def _cuts(vectors: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Each row's group in cuts of Ward's tree, from one group to groups of a few rows."""
    centred = project(vectors - vectors.mean(axis=0))
    neighbours = nearest_neighbours(centred, int(np.clip(len(vectors) // 8, 3, _NEIGHBOURS)))
    tree = Landmarks(smooth(centred, neighbours, rounds=1), None, seed)
    for count in np.unique(np.geomspace(1, len(vectors) // 4, _CUTS).round().astype(int)):
        yield np.unique(tree.ward_labels(count), return_inverse=True)[1]


def _by_size(topics: np.ndarray) -> np.ndarray:
    """Renumber the topics, the largest first. The rows of one that is too small get -1."""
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
    """Let every row choose between the old prototypes and those of the new topics."""
    inside = topics >= 0
    groups = small_groups(vectors[inside], topics[inside])
    new = Prototypes.of(vectors[inside], topics[inside], groups)
    nearest, similarity = new.nearest(vectors)
    nearest[inside], similarity[inside] = new.nearest(vectors[inside], groups)
    return np.where(similarity > known_similarity, new.owner[nearest], -1)
