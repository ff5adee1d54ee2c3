"""What `assignments.csv` said when it was written, so that a user's changes can be told."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.files.images import ImageCollection
from contrasort.files.ownership import RECORD
from contrasort.files.record import read_record, write_record
from contrasort.files.tables import Table
from contrasort.files.tables.text import clean_text


def row_keys(names: Sequence[str]) -> list[str]:
    """A short hash of each text or image's name. A spreadsheet may add or drop a leading apostrophe."""
    plain = (  # A row with its own vector is known by that.
        getattr(name, "content", None) or clean_text(name).lstrip("'").encode(errors="replace")
        for name in names
    )
    return [hashlib.blake2b(name, digest_size=6).hexdigest() for name in plain]


def name_column(images: ImageCollection) -> str | None:
    """The column of the images' table that holds their names."""
    table = images.table
    return next(
        (name for name in table.columns if any(map(str.__eq__, table.column(name), images.names))), None
    )


def image_keys(table: Table, column: str | None) -> list[str]:
    return row_keys([""] * len(table) if column is None else table.column(column))


def item_keys(items: Sequence[str] | ImageCollection) -> list[str]:
    return (
        image_keys(items.table, name_column(items)) if isinstance(items, ImageCollection) else row_keys(items)
    )


@dataclass(frozen=True)
class Written:
    """The rows of an `assignments.csv`, without their texts.

    Attributes:
        keys, clusters: Each row's hash and cluster.
        names: The clusters' names.
        source, split: Where images were read from.
        column: The one that holds the images' names, if they have any.
        confidence: Each row's, for images whose names repeat. It shows whether they were reordered.
        vectors: The column and any file of the rows' own vectors.
        added: The columns that were added to the input's.
        analysis: What was asked for beside the clusters.
    """

    keys: list[str]
    clusters: list[int]
    names: list[str]
    source: str | None = None
    split: str | None = None
    column: str | None = None
    confidence: list[float] | None = None
    vectors: list[Any] | None = None
    added: list[str] | None = None
    analysis: dict[str, Any] | None = None

    @classmethod
    def of(
        cls,
        items: Sequence[str] | ImageCollection,
        columns: Mapping[str, list[Any]],
        names: list[str],
        *,
        source: str,
        split: str | None,
    ) -> Self:
        """The record of `items` that were read from `source`, and written with these `columns`."""
        keys = item_keys(items)
        if not isinstance(items, ImageCollection):
            return cls(keys, columns["cluster"], names)
        path = Path(source).expanduser()
        source = str(path.resolve()) if path.exists() else source
        confidence = columns["confidence"] if len(set(keys)) < len(keys) else None
        return cls(keys, columns["cluster"], names, source, split, name_column(items), confidence)

    def write(self, folder: Path) -> None:
        write_record(folder, {name: value for name, value in vars(self).items() if value is not None})

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a folder without a record."""
        facts: Mapping[str, Any] | None = read_record(folder)
        if facts is None:
            return None
        try:
            found = cls(**{name: facts[name] for name in cls.__dataclass_fields__ if name in facts})
            if len(found.keys) == len(found.clusters) and set(found.clusters) <= {
                *range(-1, len(found.names))
            }:
                return found
        except TypeError:
            pass
        raise InputError(f"{folder / RECORD} is damaged. Restore it, or delete it.")
