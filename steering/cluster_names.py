"""Gives clusters the names and descriptions that a namer writes."""

from collections.abc import Mapping, Sequence

from contrasort.configuration.configuration_clustering import ClusteringConfig
from contrasort.naming.base import Namer
from contrasort.trainers.clustering.describing import with_keywords
from contrasort.trainers.clustering.names import set_names
from contrasort.trainers.clustering.result import Clustering


def named_by(namer: Namer | None, result: Clustering, wanted: Sequence[int]) -> Clustering:
    """Name the model's `wanted` clusters. A cluster for which `namer` returns nothing keeps its name."""
    if namer is None or not wanted:
        return result
    result, config, inputs = with_keywords(result), result.model.config, result.inputs
    items = inputs.item_names(result.model) if inputs.images is None else inputs.distinct()
    found = namer.name_groups(items, result.clusters, result.keywords, wanted)
    set_names(config, {key: named.name for key, named in found.items()})
    by_name = {config.names[key]: named for key, named in found.items()}
    config.descriptions = (config.descriptions or {}) | {
        name: own.description for name, own in by_name.items()
    }
    config.keywords = (config.keywords or {}) | {name: list(own.keywords) for name, own in by_name.items()}
    keep_descriptions(config, {})
    return with_keywords(result)


def keep_descriptions(config: ClusteringConfig, renamed: Mapping[str, str]) -> None:
    """Move descriptions and keywords to their clusters' new names, and drop those of removed clusters."""
    for kind in ("descriptions", "keywords"):
        moved = {renamed.get(name, name): said for name, said in (getattr(config, kind) or {}).items()}
        setattr(config, kind, {name: moved[name] for name in config.names if moved.get(name)} or None)
