"""What every format is read into: numbered rows, checked whole and then streamed."""

import json
import logging
import math
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables.text import fold
from contrasort.files.tables.unpacking import too_large

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # The line or row number that the user sees, and the cells.

MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 16_384
SAMPLE_ROWS = 200
LEFT_OUT = ", so left out"  # How a note ends if its rows are not in the table.


def extent(cells: list[str]) -> int:
    """The number of cells up to the last one that is not blank."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


@dataclass(frozen=True)
class Hints:
    """The user's hints for finding a table's header.

    Attributes:
        named: The column names that they gave, folded.
        header: The header's row or line, or 0 for none. Either turns all guessing off.
    """

    named: frozenset[str] = frozenset()
    header: int | None = None

    def count(self, cells: Iterable[str]) -> int:
        return len(self.named.intersection(map(fold, cells)))


@dataclass
class Grid:
    """A source's rows, which may be shorter than its header, and an account of how they were read.

    Attributes:
        heading: Where the header came from, in words.
        notes: For each special treatment, the first row that got it and how many did.
        limit: The most characters allowed in all cells together.
        has_flags: Whether flags such as `--header` apply to this source, so that messages may advise them.
    """

    name: str
    unit: str
    header: list[str] = field(default_factory=list)
    heading: str = "columns"
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))
    count: int = 0
    notes: dict[str, list[int]] = field(default_factory=dict)
    limit: float = math.inf
    has_flags: bool = True

    def note_guess(self, what: str, *numbers: int) -> None:
        """Note a guess about where the table starts or ends."""
        remedy = "--header overrules that" if self.has_flags else "if wrongly, delete all but the table"
        self.note(f"{what.removesuffix(LEFT_OUT)} ({remedy})" + LEFT_OUT * what.endswith(LEFT_OUT), *numbers)

    def note(self, what: str, *numbers: int) -> None:
        if numbers:
            self.notes.setdefault(what, [numbers[0], 0])[1] += len(numbers)

    def fill(self, rows: Iterable[Row]) -> "Grid":
        """Read all `rows` now, so that every column is known and every fault found before any work."""
        self.rows = self._spooled(iter(rows))
        next(self.rows)
        for what, (first, count) in self.notes.items():
            others = f" and {count - 1:,} more" if count > 1 else ""
            logger.warning("%s, %s %d%s: %s.", self.name, self.unit, first, others, what)
        return self

    def _spooled(self, rows: Iterator[Row]) -> Iterator[Any]:
        checked = self._checked(rows)
        with tempfile.SpooledTemporaryFile(max_size=1 << 22) as file:
            while batch := list(islice(checked, 256)):
                file.write(json.dumps(batch).encode() + b"\n")
            file.seek(0)
            yield None
            for line in file:
                yield from json.loads(line)

    def _checked(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Stop at the first row beyond a limit. Short rows count as wide as they will be padded."""
        width = used = characters = 0
        for number, cells in rows:
            size, self.count = sum(map(len, cells)), self.count + 1
            width, used = max(width, len(cells), len(self.header)), used + len(cells) - cells.count("")
            if size > MAX_CELL_CHARACTERS and max(map(len, cells)) > MAX_CELL_CHARACTERS:
                raise self.too_long(number)
            if (characters := characters + size) > self.limit:
                raise too_large(self.name)
            if width > MAX_COLUMNS or self.count * width > 10_000_000 + 100 * used:
                raise InputError(
                    f"{self.name} spans {width:,} columns by {self.unit} {number}. The limits are "
                    f"{MAX_COLUMNS:,} columns, and 100 empty cells for each filled one. Delete any stray "
                    "cells far from the table, and put one item a row."
                )
            yield number, cells

    def too_long(self, number: int) -> InputError:
        return InputError(
            f"A cell in {self.unit} {number} of {self.name} is over the limit of {MAX_CELL_CHARACTERS:,} "
            "characters. Shorten it, or close its quotation mark."
        )
