"""What a user asks for, and its checks. Light to import, so that commands can refuse a bad one at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import canonical_labels, clean_text
from contrasort.files.tables.text import fold
from contrasort.trainers.clustering.counts import MAX_CLUSTERS

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Seeds:
    """The clusters that a user already knows of.

    Attributes:
        name_of_row: Each input row's index in `names`, or -1. Empty if only names were given.
    """

    names: list[str]
    name_of_row: list[int]

    def check_rows(self, rows: int) -> None:
        if len(self.name_of_row) not in (0, rows):
            raise InputError(
                f"There are {len(self.name_of_row):,} known labels for {rows:,} items. Give one an item, "
                "blank where unknown."
            )


def read_seeds(
    known: Any, names: Any, *, num_clusters: int | None, preset: str, images: bool
) -> Seeds | None:
    """Check a label for each row, blank where unknown, and a list of names. Either may be None."""
    if known is None and names is None:
        return None
    if preset == "paper":
        raise InputError("The published methods take no known rows or names. Use the preset fast or full.")
    labels = [] if known is None else canonical_labels(map(_label, _listed(known, "known")))
    if known is not None and not any(labels):
        raise InputError("Every known label is blank. Label a few rows, or leave the known labels out.")
    given = [] if names is None else list(filter(None, map(clean_text, _listed(names, "names"))))
    if names is not None and not given:
        raise InputError("The list of names is empty. Name at least one cluster, or leave the names out.")
    spelling: dict[str, str] = {}
    for name in filter(None, dict.fromkeys([*given, *labels])):
        spelling.setdefault(fold(name), _checked_name(name))
    if images and (bare := [name for name in given if fold(name) not in set(map(fold, set(labels)))]):
        raise InputError(f"An image encoder cannot read the name {bare[0]!r}. Label a few images instead.")
    if len(spelling) > (num_clusters or MAX_CLUSTERS):
        raise InputError(
            f"{len(spelling):,} clusters are named, but there can be only {num_clusters or MAX_CLUSTERS:,}. "
            "Check the labels and names, or ask for more clusters."
        )
    index = {key: number for number, key in enumerate(spelling)}
    number_of = {label: index.get(fold(label), -1) for label in set(labels)}
    return Seeds(list(spelling.values()), [number_of[label] for label in labels])


def _listed(values: Any, what: str) -> Iterable[Any]:
    is_list = hasattr(values, "__iter__") and not isinstance(values, str | bytes | Mapping)
    if not is_list or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{what} must be a list or one column; got a {type(values).__name__}.")
    return values.to_pylist() if hasattr(values, "to_pylist") else values


def _label(value: Any) -> str:
    """pandas turns whole numbers with gaps into floats, and scikit-learn writes -1 for no label."""
    is_whole = isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()
    label = clean_text(int(value) if is_whole else value)
    return "" if label == "-1" else label


def _checked_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(
            f"A cluster's name needs 1 to {MAX_NAME_LENGTH} characters; {name[:40]!r} has {len(name):,}. "
            "Give another."
        )
    return name


@dataclass(frozen=True)
class Edits:
    """Changes to a model's clusters. Every id is one from before any of them.

    Attributes:
        merge: Sorted groups of ids, no two of which overlap.
    """

    rename: dict[int, str] = field(default_factory=dict)
    merge: list[list[int]] = field(default_factory=list)
    split: list[int] = field(default_factory=list)


def read_edits(rename: Any, merge: Any, split: Any, *, names: Sequence[str]) -> Edits:
    """Check edits against the clusters called `names`. One id or group may stand for a list of one."""

    def cluster(value: Any) -> int:
        if not isinstance(value, Integral) or not 0 <= int(value) < len(names):
            raise InputError(f"There is no cluster {value!r}. This model's ids are 0 to {len(names) - 1}.")
        return int(value)

    merge = list(_listed(merge, "merge"))
    groups: list[set[int]] = []
    for listed in [merge] if merge and isinstance(merge[0], Integral) else merge:
        group = set(map(cluster, _listed(listed, "Each merge")))
        if len(group) < 2:
            raise InputError(f"A merge needs at least two different clusters; got {sorted(group)}.")
        joined = group.union(*(other for other in groups if other & group))
        groups = [*(other for other in groups if not other & group), joined]
    edits = Edits(
        {cluster(key): _checked_name(clean_text(name)) for key, name in dict(rename or {}).items()},
        sorted(map(sorted, groups)),
        sorted(set(map(cluster, [split] if isinstance(split, Integral) else _listed(split, "split")))),
    )
    _check_together(edits, names)
    return edits


def _check_together(edits: Edits, names: Sequence[str]) -> None:
    if not (edits.rename or edits.merge or edits.split):
        raise InputError("No change was asked for. Rename, merge or split a cluster.")
    kept = dict(enumerate(names)) | edits.rename
    for group in edits.merge:
        if both := set(group) & set(edits.split):
            raise InputError(f"Cluster {min(both)} is both merged and split. Do one, then the other.")
        if len({edits.rename[member] for member in group if member in edits.rename}) > 1:
            raise InputError(f"The merged clusters {group} are given different names. Rename only one.")
        survivor = name_bearer(group, edits)
        kept = {key: name for key, name in kept.items() if key == survivor or key not in group}
    if not 2 <= len(kept) + len(edits.split) <= MAX_CLUSTERS:
        raise InputError(
            f"That would leave {len(kept) + len(edits.split):,} clusters; a model needs 2 to "
            f"{MAX_CLUSTERS:,}. Leave a change out."
        )
    for key in edits.rename.keys() & kept.keys():
        if twins := [other for other, name in kept.items() if other != key and fold(name) == fold(kept[key])]:
            raise InputError(
                f"Clusters {key} and {twins[0]} would both be called {kept[key]!r}. Choose another name, "
                "or merge them."
            )


def name_bearer(group: Sequence[int], edits: Edits) -> int:
    """The member of a merged group whose name the whole takes: the renamed one, or else the first."""
    return next((member for member in group if member in edits.rename), group[0])


def check_reshapable(config: Mapping[str, Any]) -> None:
    """Refuse to change the clusters of a model whose answers do not come from centres."""
    if config.get("assignment") == "cluster_head":
        raise InputError(
            "This model answers with the paper's cluster head, so its clusters can only be renamed. "
            "To merge, split or update, fit it with the preset fast or full."
        )
