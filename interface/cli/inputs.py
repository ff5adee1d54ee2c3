"""Reads the texts or images that a clustering command was given."""

import argparse
import csv
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.analysis import Analysis
from contrasort.files.images import ImageCollection, read_images
from contrasort.files.layout_flags import layout
from contrasort.files.mentions import SOURCE_COLUMN, TEXT_COLUMN, by_mention, is_cut
from contrasort.files.tables import Table, read_table
from contrasort.files.tables.text import fold
from contrasort.files.texts import read_texts
from contrasort.files.vectors import Vectors, is_array_file

_NAME_FILES = (".txt", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_NAME_COLUMNS = ("name", "names", "cluster_name", "label", "category", "topic", "text")


@dataclass(frozen=True)
class Items:
    """What is to be sorted.

    Attributes:
        table: What the output rows begin with.
        columns: The columns that the texts came from.
        known: The labels that seed the clusters, blank where unknown.
        split: The split of a Hub data set that images came from.
        vectors: Where the rows' own vectors came from.
        per: What the rows' texts were cut into, if they were.
    """

    table: Table
    values: list[str] | ImageCollection
    truth: Sequence[str] | None = None
    columns: list[str] | None = None
    known: Sequence[str] | None = None
    split: str | None = None
    vectors: Vectors | None = None
    per: str | None = None
    analysis: Analysis = field(default_factory=Analysis)

    def report_options(self) -> dict[str, Any]:
        """Those of a clusterer's `report`."""
        sources = (
            self.table.column(SOURCE_COLUMN) if self.per and SOURCE_COLUMN in self.table.columns else None
        )
        return {"by": self.analysis.facets, "duplicates": self.analysis.duplicates, "sources": sources}

    def analysed(self, arguments: argparse.Namespace, earlier: Mapping[str, Any] | None = None) -> "Items":
        return replace(self, analysis=Analysis.of(self.table, vars(arguments), earlier))

    def by_mention(self, per: str, boilerplate: Sequence[str] | None) -> "Items":
        """The same, with a row for each sentence or clause."""
        table = self.table
        if not is_cut(table):
            table = by_mention(table, self.columns or [], per, frozenset(boilerplate or ()))
        cut = replace(self, table=table, values=table.texts([TEXT_COLUMN]), per=per)
        if table is self.table:
            return cut
        rows = [int(number) - 1 for number in table.column(SOURCE_COLUMN)]
        truth, known = (own and [own[row] for row in rows] for own in (self.truth, self.known))
        return replace(cut, truth=truth, known=known, analysis=self.analysis.take(rows))


def read_items(arguments: argparse.Namespace, *, images: bool, trained_on: list[str] | None = None) -> Items:
    """Read `input`, with `--text` and the flags of its layout, and any `--truth` and `--known`."""
    specs = {f"--{name}": spec for name in ("truth", "known") if (spec := vars(arguments).get(name))}
    for flag in ("prompt", "vectors", "per") if images else ():
        if vars(arguments).get(flag):
            raise InputError(f"--{flag} is for texts, and these are images. Leave it out.")
    if images:
        photos = read_images(arguments.input, split=arguments.split)
        labels = {option: photos.truth(spec, option=option) for option, spec in specs.items()}
        items = Items(photos.table, photos, split=arguments.split)
    else:
        where = layout(arguments) | {"vectors": vars(arguments).get("vectors")}
        named = specs | ({"--by": by} if (by := vars(arguments).get("by")) else {})
        found = read_texts(arguments.input, text=arguments.text, trained_on=trained_on, labels=named, **where)
        labels = {option: found.table.values(found.label_columns[option][0]) for option in specs}
        items = Items(found.table, found.texts, columns=found.columns, vectors=found.vectors)
        if vars(arguments).get("per") and found.vectors:
            raise InputError("--per cuts texts, and a vector cannot be cut. Leave out one of the two.")
        if vars(arguments).get("per") and is_cut(found.table):
            raise InputError(
                f"{found.table.name} is already cut into mentions. Give --per the original rows."
            )
    for option, column in labels.items():
        if not any(label.strip() for label in column):
            raise InputError(
                f"The {option} column {specs[option]!r} is empty. Name another, or leave {option} out."
            )
    return replace(items, truth=labels.get("--truth"), known=labels.get("--known"))


def names_file(value: str | None) -> str | None:
    """`value`, if it is a file. A list of names need not even be a possible path."""
    with suppress(OSError, RuntimeError):
        return value if value and Path(value).expanduser().is_file() else None
    return None


def read_names(value: str) -> list[str]:
    """The names in a file of one a line or in a table's column of names, or else in `a,b,"c, d"`."""
    if not names_file(value):
        if "," not in value and value.lower().endswith(_NAME_FILES):
            raise InputError(f"There is no file {value}. Check the path given to --names.")
        return next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
    table = read_table(value, header=0)
    if len(table.columns) == 1:  # A bare list has no header to lose its first name to.
        names = table.column("text")
        return names[fold(names[0]) in _NAME_COLUMNS :]
    table = read_table(value)
    named = [column for column in table.columns if fold(column) in _NAME_COLUMNS]
    return table.column((named or table.columns)[0])


def vectors_for(config: Mapping[str, Any], arguments: argparse.Namespace) -> str | None:
    """The `--vectors` that suit a saved model with this config: by default, the column it was fitted on."""
    spec = vars(arguments).get("vectors")
    if not config.get("takes_vectors"):
        if spec or is_array_file(arguments.input):
            raise InputError("This model has its own encoder, and takes no vectors. Give the items alone.")
        return None
    if not (spec or config.get("vector_column") or is_array_file(arguments.input)):
        raise InputError(
            "This model sorts vectors. Give them with --vectors, from the same encoder as before."
        )
    return spec or config.get("vector_column")
