"""Sheets in which only some rows have a label."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from contrasort.configuration.taxonomy import Path
from contrasort.files.tables import Table, clean_text, parse_paths, read_paths
from contrasort.files.tables.text import unguarded

ASK_COLUMNS = ("ask", "suggestion")
LABEL = "label"  # The column that `ask --out` adds for the answers.
_ID = re.compile(r"(-?\d{1,9})([.,]0*)?")


def as_id(cell: str) -> int | None:
    match = _ID.fullmatch(cell.strip())
    return int(match[1]) if match else None


def was_asked(table: Table) -> bool:
    """Whether `table` has the columns that `ask` adds, and not a user's own of those names.

    A person may tick a row off in `ask`, or all of them, but then the column is still mostly blank.
    """
    if not set(ASK_COLUMNS) <= set(table.columns):
        return False
    cells = list(filter(str.strip, table.column("ask")))
    return 2 * sum(as_id(cell) is None for cell in cells) <= len(table)


def read_some_paths(
    table: Table, columns: Sequence[str], marks: Mapping[str, str | None]
) -> list[list[Path]]:
    """As `read_paths`, but a row whose cells are all blank has no path."""
    cells = zip(*map(table.column, columns), strict=True)
    filled = [row for row, own in enumerate(cells) if any(map(clean_text, own))]
    part = table.part(columns, filled, cell=unguarded)
    paths = dict(zip(filled, read_paths(part, part.columns, **marks) if filled else [], strict=True))
    return [paths.get(row, []) for row in range(len(table))]


def parse_some_paths(values: Any) -> list[list[Path]]:
    """As `parse_paths`, but an item that is blank, None or NaN has no path."""
    if isinstance(values, str) or hasattr(values, "toarray"):
        return parse_paths(values)
    import numpy as np  # Late, so that a command refuses bad input at once.

    is_table = getattr(values, "ndim", 1) == 2
    items = values.to_pylist() if hasattr(values, "to_pylist") else np.asarray(values) if is_table else values
    blank = list(map(_is_blank, items))
    if not any(blank):
        return parse_paths(values)
    if all(blank):
        return [[] for _ in blank]
    # A filled item stands in for the blank ones, so that messages count the items as the user does.
    first, items = blank.index(False), items if is_table else list(items)
    table: Any = getattr(values, "iloc", items)
    rows = [first if empty else row for row, empty in enumerate(blank)]
    found = parse_paths(table[rows] if is_table else [items[row] for row in rows])
    return [[] if empty else paths for empty, paths in zip(blank, found, strict=True)]


def _is_blank(item: Any) -> bool:
    if isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0:
        return all(map(_is_blank, item))
    return not clean_text(item)
