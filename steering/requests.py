"""The cluster edits that a user asks for, and their validation. Light to import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import clean_text
from contrasort.files.tables.text import fold
from contrasort.trainers.clustering.counts import MAX_CLUSTERS
from contrasort.trainers.clustering.seeds import checked_name, listed

NO_CORRECTIONS = "No row has been corrected, so there is nothing to fine-tune on. Correct some first."


@dataclass(frozen=True)
class Edits:
    """Changes to a model's clusters. All ids refer to the clusters before any change.

    Attributes:
        merge: Sorted groups of ids, no two of which overlap.
        move: Row position to target cluster. -1 withdraws the row's answer.
        opened: The names of the new clusters that `move` creates, by id. Their ids follow the existing ones.
        binding: Whether `move` comes from a person, and so overrides the model, rather than from a teacher.
    """

    rename: dict[int, str] = field(default_factory=dict)
    merge: list[list[int]] = field(default_factory=list)
    split: list[int] = field(default_factory=list)
    remove: list[int] = field(default_factory=list)
    move: dict[int, int] = field(default_factory=dict)
    opened: dict[int, str] = field(default_factory=dict)

    binding: bool = True

    @property
    def answers(self) -> dict[int, int]:
        return self.move if self.binding else {}

    @property
    def reshapes(self) -> bool:
        return bool(self.merge or self.split or self.remove or self.move)


def read_edits(
    rename: Any, merge: Any, split: Any, *, names: Sequence[str], move: Any = None, remove: Any = ()
) -> Edits:
    """Validate edits against the clusters in `names`. A single id or merge group needs no enclosing list."""

    def some(values: Any, what: str) -> list[int]:
        return sorted(set(map(cluster, [values] if isinstance(values, Integral) else listed(values, what))))

    def cluster(value: Any) -> int:
        if not isinstance(value, Integral) or not 0 <= int(value) < len(names):
            raise InputError(f"There is no cluster {value!r}. This model's ids are 0 to {len(names) - 1}.")
        return int(value)

    merge = list(listed(merge, "merge"))
    groups: list[set[int]] = []
    for members in [merge] if merge and isinstance(merge[0], Integral) else merge:
        group = set(map(cluster, listed(members, "Each merge")))
        if len(group) < 2:
            raise InputError(f"A merge needs at least two different clusters; got {sorted(group)}.")
        joined = group.union(*(other for other in groups if other & group))
        groups = [*(other for other in groups if not other & group), joined]
    edits = Edits(
        {cluster(key): checked_name(clean_text(name)) for key, name in dict(rename or {}).items()},
        sorted(map(sorted, groups)),
        some(split, "split"),
        some(remove, "remove"),
    )
    ids = {fold(name): key for key, name in (*edits.rename.items(), *enumerate(names))}
    moves: dict[int, int] = {}
    opened: dict[int, str] = {}
    if move is not None and not hasattr(move, "items"):
        raise InputError(f"move must map rows to clusters, as in {{7: 2}}; got a {type(move).__name__}.")
    for row, target in () if move is None else move.items():
        if not isinstance(row, Integral) or int(row) < 0:
            raise InputError(f"There is no row {row!r} to move. Give its position, from 0.")
        if isinstance(target, str) and fold(target) not in ids:
            ids[fold(target)] = len(names) + len(opened)
            opened[ids[fold(target)]] = checked_name(clean_text(target))
        if isinstance(target, str):
            target = ids[fold(target)]
        elif target is not None:
            target = cluster(target)
        moves[int(row)] = -1 if target is None else target
    edits = replace(edits, move=moves, opened=opened)
    _check_together(edits, names)
    return edits


def _check_together(edits: Edits, names: Sequence[str]) -> None:
    if not (edits.rename or edits.reshapes):
        raise InputError("No change was asked for. Move a row, or rename, merge, split or remove a cluster.")
    kept = dict(enumerate(names)) | edits.rename | edits.opened
    if both := set(edits.remove) & {*edits.rename, *edits.split}.union(*edits.merge):
        raise InputError(f"Cluster {min(both)} is both removed and changed. Choose one of the two.")
    kept = {key: name for key, name in kept.items() if key not in edits.remove}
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
    """The cluster whose name a merged group takes: the renamed one, or else the first."""
    return next((member for member in group if member in edits.rename), group[0])


def check_reshapable(config: Mapping[str, Any]) -> None:
    """Refuse to reshape a model that predicts with the paper's cluster head instead of centres."""
    if config.get("assignment") == "cluster_head":
        raise InputError(
            "This model answers with the paper's cluster head, so its clusters can only be renamed. "
            "To move rows, merge, split or update, fit it with the preset fast or full."
        )
