"""Reads back the `assignments.csv` that `cluster` wrote, perhaps after a stay in a spreadsheet."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table, read_table
from contrasort.files.tables.text import unguarded

ADDED_COLUMNS = ("cluster", "cluster_name", "confidence")
_ID = re.compile(r"(-?\d{1,9})(\.0*)?")


def unguarded_part(table: Table, columns: Sequence[str], rows: Sequence[int] | None = None) -> Table:
    """Some of `table`, with its cells as they were before they were guarded against formulas."""
    positions = [table.columns.index(column) for column in columns]
    rows = range(len(table)) if rows is None else rows
    return Table(
        [unguarded(table.header[position]) for position in positions],
        [[unguarded(table.rows[row][position]) for position in positions] for row in rows],
        name=table.name,
        unit=table._unit,
        numbers=[table._numbers[row] for row in rows],
        path=table.path,
    )


def cluster_id(cell: str, table: Table, row: int) -> int:
    if match := _ID.fullmatch(cell.strip()):
        return int(match[1])
    raise InputError(f"The cluster in {table.place(row)} is {cell!r}, which is no id. Give a whole number.")


@dataclass
class Assignments:
    """The rows that were clustered.

    Attributes:
        table: The input's own columns.
        columns: Those that the texts come from.
    """

    table: Table
    columns: list[str]
    clusters: list[int]

    @cached_property
    def texts(self) -> list[str]:
        return self.table.texts(self.columns)


def read_assignments(source: str | os.PathLike[str], *, text: Any = None, **where: Any) -> Assignments:
    """Without `text`, the text columns are those of the model beside the file, or else the evident one."""
    whole = read_table(source, expect=["cluster"], **where)
    clusters = [cluster_id(cell, whole, row) for row, cell in enumerate(whole.column("cluster"))]
    table = unguarded_part(whole, [column for column in whole.columns if column not in ADDED_COLUMNS])
    if text is None and (fitted := _fitted_columns(Path(source).expanduser().parent)):
        fitted = [f"input_{column}" if column in ADDED_COLUMNS else column for column in fitted]
        text = fitted if set(fitted) <= set(table.columns) else None
    columns = table.text_columns(text)
    whole.announce(columns)
    return Assignments(table, columns, clusters)


def _fitted_columns(folder: Path) -> list[str] | None:
    try:
        return json.loads((folder / "model" / "config.json").read_bytes())["input_columns"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
