"""Reads the texts or images that a clustering command was given."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.images import ImageCollection, holds_images, read_images
from contrasort.dataset_scripts.tables import Table, read_table

logger = logging.getLogger(__name__)


@dataclass
class Items:
    """What is to be sorted.

    Attributes:
        table: What the output rows begin with.
        values: Texts, or an `ImageCollection`.
        columns: The columns that the texts came from.
    """

    table: Table
    values: Any
    truth: Sequence[str] | None = None
    columns: list[str] | None = None

    @property
    def are_images(self) -> bool:
        return isinstance(self.values, ImageCollection)


def read_items(arguments: argparse.Namespace) -> Items:
    """Read `input`, with `--text`, `--truth`, `--sheet` and `--split`."""
    items = _read_images(arguments) if _wants_images(arguments) else _read_texts(arguments)
    if items.truth is not None and not any(label.strip() for label in items.truth):
        raise InputError(
            f"The --truth column {arguments.truth!r} is empty. Name another, or leave --truth out."
        )
    return items


def _wants_images(arguments: argparse.Namespace) -> bool:
    return not arguments.text and holds_images(arguments.input, split=arguments.split)


def _read_images(arguments: argparse.Namespace) -> Items:
    images = read_images(arguments.input, split=arguments.split)
    return Items(images.table, images, images.truth(arguments.truth) if arguments.truth else None)


def _read_texts(arguments: argparse.Namespace) -> Items:
    expect = [spec for spec in (arguments.text, arguments.truth) if spec]
    table = read_table(arguments.input, sheet=arguments.sheet, split=arguments.split, expect=expect)
    truth = table.resolve([arguments.truth], option="--truth") if arguments.truth else []
    columns = table.text_columns(arguments.text, exclude=truth)
    texts = table.texts(columns)
    if not any(texts):
        raise InputError(
            f"{arguments.input} has no usable rows: there is no text in {', '.join(map(repr, columns))}. "
            "Check the file, or choose another column with --text."
        )
    return Items(table, texts, table.column(truth[0]) if truth else None, columns)
