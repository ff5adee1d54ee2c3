"""Arranges clusters in a tree of named groups."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage

from contrasort.algorithms.geometry import silhouette, unit
from contrasort.algorithms.keywords import Vocabulary
from contrasort.algorithms.naming import name_mixed_groups
from contrasort.configuration.errors import InputError
from contrasort.files.tables.paths import LOOKALIKES
from contrasort.naming.base import Namer
from contrasort.trainers.clustering.names import unique_names

# A level with more groups than this is hard to scan, and gets another level above it.
_MOST_AT_THE_TOP = 20


def group_clusters(sums: np.ndarray, *, groups: int | None = None) -> list[np.ndarray]:
    """For each level from the top, every cluster's group. Each level's groups nest in those above.

    Args:
        sums: (clusters, d); the sum or mean of each cluster's items.
        groups: Build a single level with this many groups. None chooses the levels and their sizes.
    """
    if groups is not None and not 1 <= groups < len(sums):
        raise InputError(f"{len(sums)} clusters can form 1 to {len(sums) - 1} groups; got {groups}.")
    vectors = unit(unit(sums) - unit(sums).mean(axis=0))
    tree = linkage(vectors, "ward")
    if groups is not None or len(vectors) < 3:
        return [cut_tree(tree, groups or 1)[:, 0]]
    levels: list[np.ndarray] = []
    below = len(vectors)
    while not levels or below > _MOST_AT_THE_TOP:
        # Near the square root, both the groups and each group's members are few enough to read.
        options = np.unique((np.sqrt(below) * np.linspace(0.7, 1.4, 8)).round().clip(2, below - 1))
        cuts = cut_tree(tree, options.astype(int)).T
        levels.insert(0, max(cuts, key=lambda cut: silhouette(vectors, cut)))
        below = levels[0].max() + 1
    return levels


def build_tree(
    sums: np.ndarray,
    names: Sequence[str],
    texts: Sequence[str],
    clusters: np.ndarray,
    *,
    groups: int | None = None,
    namer: Namer | None = None,
) -> list[tuple[str, ...]]:
    """Each cluster's path: its groups, named from their `texts`, and then its own name."""
    columns, vocabulary = [], Vocabulary(texts, clusters)
    for level in group_clusters(sums, groups=groups):
        of_text, count = np.append(level, -1)[clusters], int(level.max()) + 1
        found = name_mixed_groups(vocabulary, of_text, count)
        if namer is not None:
            keywords = list(map(vocabulary.keywords, vocabulary.terms(of_text, count)))
            written = namer.name_groups(texts, of_text, keywords, range(count))
            found |= {group: named.name for group, named in written.items()}
        titles = unique_names(found.get(group, f"group {group}") for group in range(count))
        columns.append([titles[group] for group in level])
    return [tuple(name.translate(LOOKALIKES) for name in path) for path in zip(*columns, names, strict=True)]
