"""Gives clusters the names and descriptions that a namer writes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from contrasort.configuration.configuration_clustering import ClusteringConfig
from contrasort.steering.namer import Namer
from contrasort.trainers.clustering.describing import with_keywords
from contrasort.trainers.clustering.names import set_names
from contrasort.trainers.clustering.result import Clustering


def named_by(namer: Namer | None, result: Clustering, wanted: Sequence[int]) -> Clustering:
    """Name the model's `wanted` clusters. Those that `namer` has no answer for stay as they are."""
    if namer is None or not wanted:
        return result
    result, config, inputs = with_keywords(result), result.model.config, result.inputs
    keywords = list(result.keywords) or [[]] * config.num_clusters
    items = inputs.item_names(result.model) if inputs.images is None else inputs.distinct()
    found = namer.name_groups(items, result.clusters, keywords, wanted)
    set_names(config, {key: named.name for key, named in found.items()})
    written = {config.names[key]: named.description for key, named in found.items()}
    config.descriptions = {**(config.descriptions or {}), **written}
    keep_descriptions(config, {})
    for key, named in found.items():
        keywords[key] = list(named.keywords) or keywords[key]
    return replace(result, keywords=keywords)


def keep_descriptions(config: ClusteringConfig, renamed: Mapping[str, str]) -> None:
    """Move descriptions to their clusters' new names, and drop those of clusters that have gone."""
    moved = {renamed.get(name, name): text for name, text in (config.descriptions or {}).items()}
    config.descriptions = {name: moved[name] for name in config.names if moved.get(name)} or None
