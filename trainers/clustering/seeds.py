"""The known rows and names that a user gives, and their checks. Light to import."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import canonical_labels, clean_text
from contrasort.files.tables.text import fold, is_no_label
from contrasort.trainers.clustering.counts import MAX_CLUSTERS

MAX_NAME_LENGTH = 200


@dataclass(frozen=True)
class Seeds:
    """The clusters that a user already knows of.

    Attributes:
        name_of_row: Each input row's index in `names`, or -1. Empty if only names were given.
        are_categories: They are all the groups that there are, so self-training must not drift from them.
    """

    names: list[str]
    name_of_row: list[int]
    are_categories: bool = False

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
    labels = [] if known is None else canonical_labels(map(_label, listed(known, "known")))
    if known is not None and not any(labels):
        raise InputError("Every known label is blank. Label a few rows, or leave the known labels out.")
    given = [] if names is None else list(filter(None, map(clean_text, listed(names, "names"))))
    if names is not None and not given:
        raise InputError("The list of names is empty. Name at least one cluster, or leave the names out.")
    spelling: dict[str, str] = {}
    for name in filter(None, dict.fromkeys([*given, *labels])):
        spelling.setdefault(fold(name), checked_name(name))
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


def listed(values: Any, what: str) -> Iterable[Any]:
    is_list = hasattr(values, "__iter__") and not isinstance(values, str | bytes | Mapping)
    if not is_list or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{what} must be a list or one column; got a {type(values).__name__}.")
    return values.to_pylist() if hasattr(values, "to_pylist") else values


def _label(value: Any) -> str:
    """pandas turns whole numbers with gaps into floats."""
    is_whole = isinstance(value, Real) and not isinstance(value, Integral) and float(value).is_integer()
    label = clean_text(int(value) if is_whole else value)
    return "" if is_no_label(label) else label


def checked_name(name: str) -> str:
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(
            f"A cluster's name needs 1 to {MAX_NAME_LENGTH} characters; {name[:40]!r} has {len(name):,}. "
            "Give another."
        )
    return name
