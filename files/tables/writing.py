"""Writing the input's rows again, with results beside them."""

import csv
import math
import numbers
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import clean_text, is_missing

Cell = str | int | float
WriteRow = Callable[[Sequence[Cell]], object]

_NUMBER = re.compile(r"[+-](\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?%? *")
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_SHEET_ROWS = 1_048_576
_SHEET_CELL_CHARACTERS = 32_767


def guard_formula(cell: str) -> str:
    """Put `'` before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


class RowWriter:
    """Writes UTF-8 CSV, or xlsx if `path` ends so. The file appears only if the `with` block succeeds."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._header: list[str] | None = None

    def __enter__(self) -> Self:
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder. Name a file to write, such as results.csv.")
        opener = _open_workbook if self.path.suffix.lower() == ".xlsx" else _open_csv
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

    def write(self, table: Table, added: Mapping[str, Sequence[object]]) -> None:
        """Write the rows of `table`, each followed by its values in `added`. Call it once a chunk."""
        if table.path and self.path.exists() and table.path.exists() and self.path.samefile(table.path):
            raise InputError(f"{self.path} is the input, which is never changed. Choose another output.")
        header = _output_header(table.header, list(added))
        if self._header is None:
            self._header = header
            self._write_row([guard_formula(name) for name in header])
        elif header != self._header:
            raise ValueError(f"Every chunk needs the columns {self._header}, got {header}.")
        for cells, *values in zip(table.rows, *added.values(), strict=True):
            self._write_row([*map(_cell, cells), *map(_cell, values)])


def _output_header(typed: Sequence[str], added: list[str]) -> list[str]:
    taken = {*map(clean_text, typed), *added}
    header = []
    for name in typed:
        if clean_text(name) in added:
            name = clean_text(name)
            while name in taken:
                name = "input_" + name
            taken.add(name)
        header.append(name)
    return header + added


def _cell(value: object) -> Cell:
    if isinstance(value, str):
        return guard_formula(value)
    if is_missing(value):
        return ""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(str(value))  # Through its text, so that a float32 gains no spurious digits.
    return guard_formula(str(value))


@contextmanager
def _open_csv(path: Path) -> Iterator[WriteRow]:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        yield csv.writer(file).writerow


@contextmanager
def _open_workbook(path: Path) -> Iterator[WriteRow]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    count = 0

    def as_text(text: str) -> Any:
        text = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if len(text) > _SHEET_CELL_CHARACTERS:
            raise InputError(
                f"Row {count} has a cell over xlsx's {_SHEET_CELL_CHARACTERS:,} characters. Write a CSV."
            )
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # Otherwise "#N/A" would be stored as an error.
        return cell

    def write_row(cells: Sequence[Cell]) -> None:
        nonlocal count
        count += 1
        if count > _SHEET_ROWS:
            raise InputError(f"An xlsx sheet holds at most {_SHEET_ROWS:,} rows. Write a .csv file.")
        sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in cells])

    with path.open("wb") as file:
        try:
            yield write_row
        except BaseException:
            sheet.close()
            raise
        book.save(file)
