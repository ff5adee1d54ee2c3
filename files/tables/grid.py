"""Turning the raw rows of a file into a header and rows of one width."""

import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from contrasort.configuration.errors import InputError
from contrasort.files.tables.header import SAMPLE_ROWS, extent, find_header

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # The line or row number that the user sees, and the cells.

MAX_CELL_CHARACTERS = 1_000_000
MAX_COLUMNS = 16_384


@dataclass
class Grid:
    """What every format is read into. Rows may be shorter than the header."""

    header: list[str]
    rows: Iterator[Row]
    unit: str


class Tally:
    """Counts rows that were treated specially, to report them in one warning."""

    def __init__(self, what: str) -> None:
        self.what = what
        self.count = 0
        self.first = 0

    def add(self, number: int) -> None:
        self.count += 1
        self.first = self.first or number

    def report(self, name: str, unit: str) -> None:
        if self.count:
            others = f" and {self.count - 1:,} more" if self.count > 1 else ""
            logger.warning("%s, %s %d%s: %s.", name, unit, self.first, others, self.what)


def spool(rows: Iterable[Row], name: str, unit: str) -> Iterator[Row]:
    """Read all rows now, and yield them later from a temporary file.

    So every column is known, and every fault is found, before work on the first chunk begins.
    """

    def replay() -> Iterator[Row]:
        with tempfile.SpooledTemporaryFile(max_size=1 << 22) as file:
            source = iter(rows)
            while batch := list(islice(source, 256)):
                data = json.dumps(batch).encode()
                if len(data) > MAX_CELL_CHARACTERS:
                    for row in batch:
                        check_cells(row, name, unit)
                file.write(data + b"\n")
            file.seek(0)
            yield 0, []
            for line in file:
                yield from json.loads(line)

    replayed = replay()
    next(replayed)
    return replayed


def check_cells(row: Row, name: str, unit: str) -> None:
    if max(map(len, row[1]), default=0) > MAX_CELL_CHARACTERS:
        raise InputError(
            f"A cell in {unit} {row[0]} of {name} is over the limit of {MAX_CELL_CHARACTERS:,} characters. "
            "Shorten it, or split it into several rows."
        )


def build_grid(
    rows: Iterator[Row], *, name: str, unit: str, expected: frozenset[str], separator: str | None = None
) -> Grid:
    """Find the header among `rows`, and set aside titles, empty rows and repeats of the header."""
    sample = list(islice(_from_first_filled(rows), SAMPLE_ROWS))
    if not sample:
        raise InputError(f"{name} is empty.")
    start, has_header = find_header([cells for _, cells in sample], expected)
    number, first = sample[start]
    if start:
        logger.warning("%s: the table starts at %s %d; the title above it is left out.", name, unit, number)
    if not has_header:
        logger.warning("%s seems to have no header, so %s %d is read as data.", name, unit, number)
    named = extent(first)
    header = first[:named] if has_header else ["text"] if named == 1 else []
    width = named
    margin = _margin(first)  # Columns that are empty all the way down, to the left of the table.
    empty = Tally("empty, so left out")
    repeated = Tally("repeats the header, so left out")
    rejoined = Tally(f"a text holds {separator!r} without quotes, and was put together again")
    surplus = Tally("more cells than the header has names; they are kept in extra columns")

    def body() -> Iterator[Row]:
        nonlocal width, margin
        gap: list[int] = []
        for number, cells in chain(sample[start + has_header :], rows):
            size = extent(cells)
            if not size and not (named == 1 and len(cells) == 1):
                gap.append(number)
                continue
            # In a single column, an empty row between two others is a blank text.
            for blank in gap:
                if named == 1:
                    yield blank, []
                else:
                    empty.add(blank)
            gap.clear()
            if has_header and named > 1 and cells[:size] == header:
                repeated.add(number)
                continue
            if separator and len(cells) > len(first) and (whole := _rejoin(cells, len(first), separator)):
                rejoined.add(number)
                cells, size = whole, extent(whole)
            if has_header and size > len(first):
                surplus.add(number)
            width = max(width, size)
            if margin and size:
                margin = min(margin, _margin(cells))
            yield number, cells[: max(size, named)]

    spooled = spool(body(), name, unit)
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has {width:,} columns; the limit is {MAX_COLUMNS:,}. Put one item a row.")
    for tally in (empty, repeated, rejoined, surplus):
        tally.report(name, unit)
    header = header[margin:]
    header += [f"column_{n + 1}" for n in range(len(header), width - margin)]
    return Grid(header, ((number, cells[margin:]) for number, cells in spooled), unit)


def _margin(cells: list[str]) -> int:
    return len(cells) - extent(cells[::-1])


def _from_first_filled(rows: Iterator[Row]) -> Iterator[Row]:
    return chain(islice((row for row in rows if extent(row[1])), 1), rows)


def _rejoin(cells: list[str], width: int, separator: str) -> list[str] | None:
    """Undo splits at prose punctuation (followed by a space), if that explains the whole surplus."""
    joined = cells[:1]
    for cell in cells[1:]:
        if cell.startswith(" ") and separator != "\t":
            joined[-1] += separator + cell
        else:
            joined.append(cell)
    return joined if len(joined) == width else None
