"""Writing the input's rows again, with results beside them."""

import math
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file
from contrasort.files.tables.outputs import Cell, opener_for
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import clean_text, is_missing

# Columns that belong to an input's old `cluster`. They are renamed with it, so as not to pass for new ones.
_FOLLOWERS = re.compile(r"(cluster|cluster_name|confidence)_\d+|(broad|fine)_name")


class RowWriter:
    """Writes the format that the suffix names. The file appears only if the `with` block succeeds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._header: list[str] | None = None

    def __enter__(self) -> Self:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Name a file to write, such as results.csv.")
        opener = opener_for(self.path)
        with ExitStack() as stack:
            try:
                self._write_row = stack.enter_context(opener(stack.enter_context(atomic_file(self.path))))
            except OSError as error:
                raise InputError(
                    f"Cannot write {self.path}: {error.strerror}. Choose another path."
                ) from error
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @property
    def columns(self) -> list[str]:
        """The names that the columns have when the file is read again."""
        return Table(self._header or [], []).columns

    def write(self, table: Table, added: Mapping[str, Sequence[object]]) -> None:
        """Write the rows of `table`, each followed by its values in `added`. Call it once a chunk."""
        if table.path and self.path.exists() and table.path.exists() and self.path.samefile(table.path):
            raise InputError(f"{self.path} is the input, which is never changed. Choose another output.")
        header = _output_header(table.header, list(added))
        if self._header is None:
            self._header = header
            self._write_row(header)
        elif header != self._header:
            raise ValueError(f"Every chunk needs the columns {self._header}, got {header}.")
        for cells, *values in zip(table.rows, *added.values(), strict=True):
            self._write_row([*map(_cell, cells), *map(_cell, values)])


def write_columns(path: Path, columns: Mapping[str, Sequence[object]]) -> None:
    with RowWriter(path) as writer:
        writer.write(Table([], [[]] * len(next(iter(columns.values())))), columns)


def _output_header(typed: Sequence[str], added: list[str]) -> list[str]:
    taken = {*map(clean_text, typed), *added}
    header, is_own = [], "cluster_name" in added and "cluster_name" in typed
    for name in typed:
        if clean_text(name) in added or (is_own and _FOLLOWERS.fullmatch(clean_text(name))):
            name = clean_text(name)
            while name in taken:
                name = "input_" + name
            taken.add(name)
        header.append(name)
    return header + added


def _cell(value: object) -> Cell:
    if isinstance(value, str | bool):
        return value
    if is_missing(value):
        return None
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(str(value))  # Through its text, so that a float32 gains no spurious digits.
    return str(value)
