"""Reads back the `assignments.csv` that `cluster` wrote, perhaps after a stay in a spreadsheet."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.mentions import TEXT_COLUMN
from contrasort.files.record import SHEET, read_record
from contrasort.files.tables import Table, read_table
from contrasort.files.tables.text import clean_text, fold, unguarded

ADDED_COLUMNS = ("cluster", "cluster_name", "confidence")
_ID = re.compile(r"(-?\d{1,9})([.,]0*)?")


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


def as_id(cell: str) -> int | None:
    match = _ID.fullmatch(cell.strip())
    return int(match[1]) if match else None


def cluster_id(cell: str, table: Table, row: int) -> int:
    if (cluster := as_id(cell)) is not None:
        return cluster
    raise InputError(
        f"The cluster in {table.place(row)} is {cell!r}, which is no id. Give a whole number or, if it is a "
        "correction, first run `contrasort edit`."
    )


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


@dataclass(frozen=True)
class Sheet:
    """An assignments file, whatever its cells now say.

    Attributes:
        table: The input's own columns, and any that the user added.
        ids, names: The cells of `cluster` and `cluster_name`; blank if that column is gone.
        confidence: Likewise.
    """

    table: Table
    ids: list[str]
    names: list[str]
    confidence: list[str]


def read_sheet(source: str | os.PathLike[str], *, of_images: bool = False, **where: Any) -> Sheet:
    whole = read_table(source, expect=ADDED_COLUMNS[:2], **where)
    found = {fold(column): column for column in whole.columns} | {column: column for column in whole.columns}
    added = [found.get(name) for name in (*ADDED_COLUMNS, *["reason"] * of_images)]
    if not any(added[:2]):
        whole.column("cluster")  # The error lists the columns.
    more = (
        (read_record(whole.path.parent) or {}).get("added", ())
        if whole.path and whole.path.name == SHEET
        else ()
    )
    table = unguarded_part(whole, [column for column in whole.columns if column not in (*added, *more)])
    table.account = whole.account
    cells = ([""] * len(whole) if name is None else whole.column(name) for name in added[:3])
    return Sheet(table, *([clean_text(unguarded(cell)) for cell in column] for column in cells))


def text_columns(table: Table, text: Any, fitted: Sequence[str] | None) -> list[str]:
    """Those that `text` names; or else those that the model was `fitted` on, or the evident one."""
    if text is None and fitted:
        fitted = [f"input_{column}" if column not in table.columns else column for column in fitted]
        text = fitted if set(fitted) <= set(table.columns) else None
    return table.text_columns(text)


def read_assignments(source: str | os.PathLike[str], *, text: Any = None, **where: Any) -> Assignments:
    """Without `text`, the text columns are those of the model beside the file, or else the evident one."""
    sheet = read_sheet(source, **where)
    clusters = [cluster_id(cell, sheet.table, row) for row, cell in enumerate(sheet.ids)]
    columns = text_columns(sheet.table, text, _fitted_columns(Path(source).expanduser().parent))
    sheet.table.announce(columns)
    return Assignments(sheet.table, columns, clusters)


def sheet_columns(config: Mapping[str, Any]) -> list[str] | None:
    """The columns of its own sheet that hold the texts which a model with this config was fitted on."""
    return [TEXT_COLUMN] if config.get("per") else config.get("input_columns")


def _fitted_columns(folder: Path) -> list[str] | None:
    try:
        return sheet_columns(dict(json.loads((folder / "model" / "config.json").read_bytes())))
    except (OSError, ValueError, TypeError):
        return None
