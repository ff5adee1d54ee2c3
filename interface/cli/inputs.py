"""Reads the texts or images that a clustering command was given."""

import argparse
import csv
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.images import ImageCollection, holds_images, read_images
from contrasort.files.tables import Table, read_table
from contrasort.files.tables.text import fold
from contrasort.files.texts import read_texts

Labels = dict[str, list[str]]

_NAME_FILES = (".txt", ".csv", ".tsv", ".xlsx")
_NAME_COLUMNS = ("name", "names", "cluster_name", "label", "category", "topic", "text")


@dataclass(frozen=True)
class Items:
    """What is to be sorted.

    Attributes:
        table: What the output rows begin with.
        columns: The columns that the texts came from.
        known: The labels that seed the clusters, blank where unknown.
    """

    table: Table
    values: list[str] | ImageCollection
    truth: Sequence[str] | None = None
    columns: list[str] | None = None
    known: Sequence[str] | None = None

    @property
    def are_images(self) -> bool:
        return isinstance(self.values, ImageCollection)


def read_items(arguments: argparse.Namespace) -> Items:
    """Read `input`, with `--text`, `--truth`, `--known`, `--sheet` and `--split`."""
    images = not arguments.text and holds_images(arguments.input, split=arguments.split)
    specs = {"--truth": arguments.truth, "--known": arguments.known}
    specs = {option: spec for option, spec in specs.items() if spec}
    items, labels = _read_images(arguments, specs) if images else _read_texts(arguments, specs, None)
    for option, column in labels.items():
        if not any(label.strip() for label in column):
            raise InputError(
                f"The {option} column {specs[option]!r} is empty. Name another, or leave {option} out."
            )
    return replace(items, truth=labels.get("--truth"), known=labels.get("--known"))


def read_more_items(arguments: argparse.Namespace, *, images: bool, columns: list[str] | None) -> Items:
    """Read `input` for a saved model of `images`, or of texts that came from these `columns`."""
    return (_read_images(arguments, {}) if images else _read_texts(arguments, {}, columns))[0]


def read_names(value: str) -> list[str]:
    """The names in a file of one a line or in a table's column of names, or else in `a,b,"c, d"`."""
    path = None
    with suppress(OSError, RuntimeError):  # A list of names need not be a possible path.
        path = Path(value).expanduser() if Path(value).expanduser().is_file() else None
    if path is None:
        if "," not in value and value.lower().endswith(_NAME_FILES):
            raise InputError(f"There is no file {value}. Check the path given to --names.")
        return next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
    table = read_table(path)
    named = [column for column in table.columns if fold(column) in _NAME_COLUMNS]
    # A bare list that was read as a table has lost its first name to the header.
    first = table.header[:1] if len(table.columns) == 1 and not named else []
    return [*first, *table.column((named or table.columns)[0])]


def _read_images(arguments: argparse.Namespace, specs: dict[str, str]) -> tuple[Items, Labels]:
    if arguments.namer:
        raise InputError("--namer reads texts, not images. Leave it out, and use `contrasort edit --rename`.")
    images = read_images(arguments.input, split=arguments.split)
    labels = {option: images.truth(spec, option=option) for option, spec in specs.items()}
    return Items(images.table, images), labels


def _read_texts(
    arguments: argparse.Namespace, specs: dict[str, str], trained_on: list[str] | None
) -> tuple[Items, Labels]:
    where = {"sheet": arguments.sheet, "split": arguments.split}
    found = read_texts(arguments.input, text=arguments.text, trained_on=trained_on, labels=specs, **where)
    cells = {option: found.table.column(names[0]) for option, names in found.label_columns.items()}
    return Items(found.table, found.texts, columns=found.columns), cells
