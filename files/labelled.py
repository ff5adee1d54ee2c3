"""Sheets in which only some rows have a label."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, Taxonomy
from contrasort.files.tables import Table, clean_text, parse_paths, read_paths
from contrasort.files.tables.label_forms import evident_separator, is_flag
from contrasort.files.tables.paths import label_list
from contrasort.files.tables.text import label_key, no_labels, quoted, unguarded

logger = logging.getLogger(__name__)

ASK_COLUMNS = ("ask", "suggestion")
CHECK = "check"  # The column after `ASK_COLUMNS`, which numbers the randomly drawn rows.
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


def ask_columns(table: Table) -> list[str]:
    """The columns that `ask` added to a table that `was_asked`. Earlier releases added no `check`."""
    return [*ASK_COLUMNS, *[CHECK] * (("suggestion", CHECK) in pairwise(table.columns))]


def read_some_paths(
    table: Table, columns: Sequence[str], marks: Mapping[str, str | None], known: Taxonomy | None = None
) -> list[list[Path]]:
    """As `read_paths`, but a row may have no label, and then has no path.

    Args:
        known: Categories that count as labels even if they look like a missing value, such as `NA`.
    """
    listed, cells = _names(known), [list(map(unguarded, table.column(name))) for name in columns]
    absent = _unlabelled([*chain(*cells)], listed, lambda at: table.place(at % len(table)))
    rows = {row: own for row, own in enumerate(zip(*cells, strict=True)) if not absent.issuperset(own)}
    if {"_input_hash", "answer"} <= set(table.columns) - set(columns):  # Prodigy keeps what was rejected.
        verdicts, given = table.column("answer"), len(rows)
        rows = {row: own for row, own in rows.items() if verdicts[row] == "accept"}
        if given > len(rows):
            logger.info("%s labels were rejected or ignored, so count as none.", f"{given - len(rows):,}")
    for row, own in rows.items():
        # Among levels, `NA` ends the path. Among flags it is a stray cell, which `read_paths` refuses.
        if not (absent.isdisjoint(own) or all(is_flag(cell) or cell in absent for cell in own)):
            rows[row] = tuple("" if cell in absent else cell for cell in own)
    part = table.like(
        [table.header[table.columns.index(name)] for name in columns], [*rows.values()], [*rows]
    )
    is_open = len(columns) == 1 and not marks.get("label_separator")
    mark = evident_separator(chain(*rows.values()), listed) if is_open else None
    if mark and mark != marks.get("level_separator"):
        logger.info("%r joins several labels. If it is part of a name, add --label-separator '|'.", mark)
        marks = {**marks, "label_separator": mark}
    paths = dict(zip(rows, read_paths(part, part.columns, **marks) if rows else [], strict=True))
    return [paths.get(row, []) for row in range(len(table))]


def parse_some_paths(values: Any, known: Taxonomy | None = None) -> list[list[Path]]:
    """As `parse_paths`, but an item may have no label, and then has no path."""
    if isinstance(values, str) or hasattr(values, "toarray"):
        return parse_paths(values)
    import numpy as np  # Late, so that a command refuses bad input at once.

    is_table = getattr(values, "ndim", 1) == 2
    items = values.to_pylist() if hasattr(values, "to_pylist") else np.asarray(values) if is_table else values
    cells = [list(_cells(item)) for item in items]
    absent = _unlabelled([*chain(*cells)], _names(known), lambda _: "the labels")
    blank = list(map(absent.issuperset, cells))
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


def _cells(item: Any) -> Iterator[str]:
    if isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0:
        yield from chain(*map(_cells, item))
    else:
        yield clean_text(item)


def _names(known: Taxonomy | None) -> list[str]:
    return [*(node[-1] for node in known.nodes), *known.codes] if known else []


def _unlabelled(cells: list[str], listed: list[str], place: Callable[[int], str]) -> set[str]:
    """The spellings of "no label" among `cells`. The user is told of any but a blank."""
    absent = no_labels(cells, listed)
    absent |= {
        cell for at, cell in enumerate(cells) if cell.startswith("[") and label_list(cell, place(at)) == []
    }
    if {label_key(cell) for cell in set(cells) - absent} == {"-1", "0", "1"} and "-1" not in listed:
        raise InputError(
            "The labels are -1, 0 and 1, so -1 may be a category or may mark unlabelled rows. Either list "
            "the three in a taxonomy, or leave the unlabelled rows blank."
        )
    if spelt := sorted(filter(clean_text, absent)):
        logger.info("%s means no label. If it is a category, list it in a taxonomy.", quoted(spelt, limit=3))
    return absent
