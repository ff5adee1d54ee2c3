"""Users' own vectors: in a column of their table, or in a NumPy file with a row for each of its rows."""

import logging
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError, first_line
from contrasort.files.tables import Table

logger = logging.getLogger(__name__)

ROW_COLUMN = "vector_row"  # Added to the table, so that a row finds its vector after the sheet is sorted.
_BY_NUMBER = (
    f"The rows of %s were reordered, and take their vectors by {ROW_COLUMN!r}. If %s is in their new order, "
    "delete that column."
)
_BETWEEN_NUMBERS = re.compile(r"[\s,;]+")


def is_array_file(name: object) -> bool:
    return str(name).lower().endswith((".npy", ".npz"))


@dataclass(frozen=True)
class Vectors:
    """The `column` that holds the vectors; or, with a `file`, each row's 1-based index into that file."""

    column: str
    file: str | None = None

    @classmethod
    def find(cls, spec: str, table: Table, *, rows: int, start: int = 0) -> tuple["Vectors", Table]:
        """What `--vectors` names, and the table with any column that it needs.

        Args:
            rows, start: How many rows the whole source has, and how many of them come before `table`.
        """
        if not is_array_file(spec):
            return cls(table.resolve([spec], option="--vectors")[0]), table
        found = cls(ROW_COLUMN, str(Path(spec).expanduser().resolve()))
        if ROW_COLUMN in table.columns:  # A sheet that contrasort wrote.
            numbers = [str(start + row + 1) for row in range(len(table))]
            if not start and table.column(ROW_COLUMN) != numbers and len(read_array(spec)) == rows:
                logger.warning(_BY_NUMBER, table.name, Path(spec).name)
            return found, table
        if (count := len(read_array(spec))) != rows:
            raise InputError(
                f"{Path(spec).name} has {count:,} vectors, and {table.name} has {rows:,} rows. Give one "
                "vector a row, in the same order, also for rows that are blank."
            )
        return found, table.with_column(ROW_COLUMN, [str(start + row + 1) for row in range(len(table))])

    @property
    def user_column(self) -> str | None:
        """The column that new rows may be expected to have."""
        return None if self.file else self.column

    def attach(self, table: Table, texts: list[str]) -> list[str]:
        """`texts`, each with its row's vector. A row without one is blank."""
        from contrasort.configuration.own_vectors import with_vectors

        cells = [cell.strip(" \t\r\n'[](){}") for cell in table.values(self.column)]
        if self.file is None:
            if short := [row for row, cell in enumerate(cells) if "..." in cell]:
                raise InputError(
                    f'The vector in {table.place(short[0])} has "..." for most of its numbers: NumPy '
                    "shortens an array that is saved as text. Save lists, with tolist(), or a .npy file."
                )
            rows = [_BETWEEN_NUMBERS.split(cell) if cell else None for cell in cells]
            return with_vectors(rows, texts, place=lambda row: f"{table.place(row)} ({self.column!r})")
        array = read_array(self.file)
        for row, cell in enumerate(cells):
            if cell and not (cell.isdecimal() and 0 < int(cell) <= len(array)):
                raise InputError(
                    f"The {self.column!r} in {table.place(row)} is no row of {self.file}. Put it back as it "
                    "was, or give the file that it was written for."
                )
        return with_vectors(
            [array[int(cell) - 1] if cell else None for cell in cells], texts, place=table.place
        )


def read_array(source: str) -> Any:
    """A matrix of numbers, which is not read until it is used."""
    import numpy as np

    remedy = "Save a matrix of numbers, a row a vector, with numpy.save."
    try:
        array = np.load(Path(source).expanduser(), mmap_mode="r", allow_pickle=False)
    except FileNotFoundError as error:
        raise InputError(
            f"The file of vectors {source} does not exist. Check its path, or put it back."
        ) from error
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{source} holds no plain array ({first_line(error)[:60]}). {remedy}") from error
    if not isinstance(array, np.ndarray):
        raise InputError(f"{source} is an archive of arrays. {remedy}")
    if array.ndim != 2 or array.dtype.kind not in "fiu" or array.shape[1] < 2:
        raise InputError(f"{source} holds {array.dtype} of shape {array.shape}. {remedy}")
    return array


def bare_table(source: str) -> Table:
    """A table of row numbers, for a file of vectors given without a table."""
    rows = [[str(row + 1)] for row in range(len(read_array(source)))]
    return Table([ROW_COLUMN], rows, name=Path(source).name)
