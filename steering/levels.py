"""A broader and a finer level around a model's clusters. Both follow from its prototypes."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import cut_tree

from contrasort.algorithms.geometry import membership, unit, ward_tree
from contrasort.algorithms.naming import name_mixed_groups
from contrasort.algorithms.prototypes import Prototypes
from contrasort.inference.cluster_answers import adapted
from contrasort.inference.settling import settle
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.steering.tree import group_clusters
from contrasort.trainers.clustering.describing import phrases_for
from contrasort.trainers.clustering.names import unique_names
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.prototypes import read_prototypes

BROAD, FINE = "broad", "fine"
_LEAST_TO_GROUP = 5
# The fine level has about this many groups a cluster, and a level of more would be too long to read.
_FINER, _MOST_FINE = 4, 400
_FINE_CANDIDATES = 6

Stored = dict[str, dict[str, list[Any]]]


@dataclass(frozen=True)
class Grouping:
    """Each item's group at one level, and the groups' names."""

    groups: np.ndarray
    names: list[str]


def levels_of(result: Clustering) -> dict[str, Grouping]:
    """The levels that the model has room for. If `result` has a vocabulary, new ones are named from it."""
    config, prototypes = result.model.config, read_prototypes(result.model.head)
    stored = config.levels
    levels = _arrange(prototypes, config.num_clusters) if stored is None else stored
    groups = {}
    if BROAD in levels:
        groups[BROAD] = np.array(levels[BROAD]["of_cluster"])[result.clusters]
    if FINE in levels:
        groups[FINE] = _fine_groups(result, prototypes, levels[FINE])
    if stored is None and (result.vocabulary or result.inputs.images is not None):
        for title, level in levels.items():
            found = _phrases(result, groups[title], level) if result.vocabulary else {}
            level["names"] = [found.get(group, "") for group in range(len(level["names"]))]
        config.levels = levels
    return {title: Grouping(groups[title], _names(level, config.names)) for title, level in levels.items()}


def level_sizes(model: ClusteringModel) -> dict[str, int]:
    """How many groups the `coarser` and the `finer` level have, where the model has room for them."""
    levels = model.config.levels or _arrange(read_prototypes(model.head), model.config.num_clusters)
    return {
        word: len(levels[key]["names"])
        for word, key in (("coarser", BROAD), ("finer", FINE))
        if key in levels
    }


def _arrange(prototypes: Prototypes, count: int) -> Stored:
    levels: Stored = {}
    if count >= _LEAST_TO_GROUP:
        top = group_clusters(prototypes.cluster_sums(count))[0]
        levels[BROAD] = {"of_cluster": top.tolist(), "names": [""] * (top.max() + 1)}
    size = prototypes.sizes.sum() / min(_FINER * count, _MOST_FINE)
    groups, owner = np.zeros(len(prototypes.owner), np.int64), list[int]()
    for cluster in range(count):
        own = np.flatnonzero(prototypes.owner == cluster)
        parts = max(1, min(len(own), round(prototypes.sizes[own].sum() / size))) if len(own) else 1
        tree = ward_tree(unit(prototypes.means[own])) if 1 < parts < len(own) else None
        groups[own] = len(owner) + (
            np.arange(len(own)) % parts if tree is None else cut_tree(tree, parts)[:, 0]
        )
        owner += [cluster] * parts
    if len(owner) > count:
        levels[FINE] = {"of_prototype": groups.tolist(), "owner": owner, "names": [""] * len(owner)}
    return levels


def _fine_groups(result: Clustering, prototypes: Prototypes, level: dict[str, list[Any]]) -> np.ndarray:
    """Each item goes to the nearest of its cluster's groups."""
    owner, model, sums = np.array(level["owner"]), result.model, prototypes.means * prototypes.sizes[:, None]
    centres = unit(membership(np.array(level["of_prototype"]), len(owner)) @ sums)

    def best_two(items: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest group, and its lead over the next."""
        groups, leads, clusters = (
            np.empty(len(items), np.int64),
            np.full(len(items), 2.0),
            result.clusters[items],
        )
        for cluster in np.unique(clusters):
            rows, options = np.flatnonzero(clusters == cluster), np.flatnonzero(owner == cluster)
            cosines = unit(features[rows]) @ centres[options].T
            groups[rows] = options[cosines.argmax(axis=1)]
            if len(options) > 1:
                leads[rows] = np.diff(np.sort(cosines, axis=1)[:, -2:])[:, 0]
        return groups, leads

    groups, leads = best_two(np.arange(len(result.clusters)), result.features())
    if result.inputs.are_rounded(model):

        def error(items: np.ndarray, exact: np.ndarray) -> float:
            found, lead = best_two(items, adapted(model, exact))
            return float(np.abs(np.where(found == groups[items], lead, -lead) - leads[items]).max())

        items, exact = settle(
            result.embeddings, leads, lambda some: result.inputs.embed_exactly(model, some), error
        )
        groups[items] = best_two(items, adapted(model, exact))[0]
    return groups


def _phrases(result: Clustering, groups: np.ndarray, level: dict[str, list[Any]]) -> dict[int, str]:
    """For each group that is not simply one cluster."""
    assert result.vocabulary is not None
    if "of_cluster" in level:
        found, parts = (
            name_mixed_groups(result.vocabulary, groups, len(level["names"])),
            Counter(level["of_cluster"]),
        )
        # If no one term is in most of a group's rows, a list of terms was found, which makes a poor name.
        return {group: name for group, name in found.items() if parts[group] > 1 and ", " not in name}
    parts = Counter(level["owner"])
    wanted = [group for group, cluster in enumerate(level["owner"]) if parts[cluster] > 1]
    whole = [name for cluster, name in enumerate(result.model.config.names) if parts[cluster] == 1]
    return phrases_for(
        result, groups, len(level["names"]), wanted=wanted, taken=whole, candidates=_FINE_CANDIDATES
    )


def _names(level: dict[str, list[Any]], clusters: list[str]) -> list[str]:
    """A group without a name of its own is called after its clusters, as they are called now."""
    names = list(level["names"])
    for group in (group for group, name in enumerate(level["names"]) if not name):
        if "of_cluster" in level:
            own = [
                name for name, parent in zip(clusters, level["of_cluster"], strict=True) if parent == group
            ]
            names[group] = own[0] + " and related" * (len(own) > 1)
        else:
            cluster = level["owner"][group]
            part = f", part {group - level['owner'].index(cluster) + 1}"
            names[group] = clusters[cluster] + part * (level["owner"].count(cluster) > 1)
    return unique_names(names)
