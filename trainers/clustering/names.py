"""Keeps names unique, in any case or spacing, so that a name can stand for its cluster."""

from collections.abc import Iterable, Mapping
from itertools import chain, count

from contrasort.configuration.configuration_clustering import ClusteringConfig
from contrasort.files.tables.text import fold


def unique_names(names: Iterable[str], *, taken: Iterable[str] = ()) -> list[str]:
    """`names`, with a number after any that is `taken` or comes twice."""
    used, result = set(map(fold, taken)), []
    for name in names:
        options = chain([name], (f"{name} ({number})" for number in count(2)))
        result.append(next(option for option in options if fold(option) not in used))
        used.add(fold(result[-1]))
    return result


def set_names(config: ClusteringConfig, names: Mapping[int, str], *, firm: bool = False) -> None:
    """Name some of a config's clusters. In a clash the new name is numbered, or, if `firm`, the old."""
    others = {key: name for key, name in enumerate(config.names) if key not in names}
    fixed, yielding = (names, others) if firm else (others, names)
    every = {
        **fixed,
        **dict(zip(yielding, unique_names(yielding.values(), taken=fixed.values()), strict=True)),
    }
    config.cluster_names = [every[key] for key in range(config.num_clusters)]
