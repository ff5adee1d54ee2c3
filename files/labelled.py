"""Sheets in which only some rows have a label."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path
from contrasort.files.assignments import as_id, unguarded_part
from contrasort.files.examples import SEPARATORS, Examples, require_apart
from contrasort.files.tables import Table, clean_text, parse_paths, read_paths
from contrasort.files.tables.text import fold
from contrasort.files.texts import read_texts
from contrasort.files.vectors import Vectors

logger = logging.getLogger(__name__)

ASK_COLUMNS = ("ask", "suggestion")
LABEL = "label"  # The column that `ask` adds for the answers.
ANSWER = "answer"  # The column for labels that fit none of a sheet's own.


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table, with each row's text and any paths.

    Attributes:
        marks: The separators of `read_paths`.
        vectors: Where the rows' own vectors are, if they have any.
    """

    table: Table
    rows: Examples
    text_columns: list[str]
    label_columns: list[str]
    marks: Mapping[str, str | None] = field(default_factory=dict)
    vectors: Vectors | None = None

    @classmethod
    def of(
        cls,
        table: Table,
        text: list[str],
        labels: list[str],
        marks: Mapping[str, str | None],
        vectors: Vectors | None = None,
    ) -> "Sheet":
        require_apart(text, labels)
        cells = zip(*map(table.column, labels), strict=True)
        filled = [row for row, own in enumerate(cells) if any(map(clean_text, own))]
        part = unguarded_part(table, labels, filled)
        found = read_paths(part, part.columns, **marks) if filled else []
        paths = dict(zip(filled, found, strict=True))
        rows = range(len(table))
        texts = vectors.attach(table, table.texts(text)) if vectors else table.texts(text)
        examples = Examples(texts, [paths.get(row, []) for row in rows], [*map(table.place, rows)])
        return cls(table, examples, text, labels, marks, vectors)

    def relabelled(self, labels: Sequence[Sequence[Path]]) -> "Sheet":
        """With these labels in its one column of paths or, if it has no such column, in a new one."""
        table, columns, marks, before = self.table, self.label_columns, self.marks, self.rows.paths
        if len(columns) != 1:
            names = (ANSWER + f"_{number}" * (number > 1) for number in range(1, len(table.columns) + 2))
            name = next(name for name in names if name not in table.columns)
            table, columns, marks, before = (
                table.with_column(name, [""] * len(table)),
                [name],
                {},
                [[]] * len(labels),
            )
        at, cells = table.columns.index(columns[0]), [list(row) for row in table.rows]
        between, level = marks.get("label_separator") or " | ", marks.get("level_separator") or " > "
        for own, old, new in zip(cells, before, labels, strict=True):
            if list(new) != old:
                own[at] = between.join(map(level.join, new))
        rows = replace(self.rows, paths=[list(paths) for paths in labels])
        return Sheet(_like(table, table.header, cells), rows, self.text_columns, columns, marks, self.vectors)


def _like(table: Table, header: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    return Table(header, rows, name=table.name, unit=table._unit, numbers=table._numbers, path=table.path)


def was_asked(table: Table) -> bool:
    """Whether `table` has the columns that `ask` adds, and not a user's own of those names."""
    return set(ASK_COLUMNS) <= set(table.columns) and all(
        as_id(cell) is not None for cell in table.column("ask") if cell.strip()
    )


def _answer_column(table: Table) -> str | None:
    """Where the answers are in a sheet that `ask` wrote, also once a model's `label` was added to it."""
    if not was_asked(table):
        return None
    predicted = "confidence" in table.columns[table.columns.index("suggestion") :]
    if (name := "input_" * predicted + LABEL) not in table.columns:
        raise InputError(f"Name the column of {table.name} that holds your answers, with --labels.")
    return name


def read_sheet(source: str, *, labels: str | None, text: str | None, **options: Any) -> Sheet:
    """Read a file or a Hub data set. Without `labels`, a sheet that `ask` wrote has those in `label`.

    Args:
        **options: The separators of `read_paths`, and the layout of `iter_texts`.
    """
    marks = {name: options.pop(name, None) for name in SEPARATORS}
    named = {"--labels": labels} if labels else {}
    found = read_texts(source, text=text, labels=named, added=(*ASK_COLUMNS, LABEL), **options)
    columns = found.label_columns.get("--labels", [])
    if not labels and (name := _answer_column(found.table)):
        columns = [name]
    for unused in set(found.table.columns) - {*found.columns, *columns} if not labels else ():
        if (
            fold(unused) == LABEL
            and "confidence" not in found.table.columns
            and any(found.table.texts([unused]))
        ):
            logger.warning("The column %r is not used. To learn from it, add --labels %s.", unused, unused)
    return Sheet.of(found.table, found.columns, columns, marks, found.vectors)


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
