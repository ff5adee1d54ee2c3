"""CSV, TSV and plain text: finding the separator, and splitting lines into cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice, pairwise

from contrasort.configuration.errors import InputError
from contrasort.files.tables.columns import is_column_name
from contrasort.files.tables.grid import MAX_CELL_CHARACTERS, Grid, Row, Tally, build_grid, spool
from contrasort.files.tables.header import SAMPLE_ROWS, count_expected, extent, find_header
from contrasort.files.tables.text import fold

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\x1f"  # No line holds it, so each stays whole while quotes keep their meaning.
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


@dataclass(frozen=True)
class _Dialect:
    separator: str
    padded: bool = False  # A space follows each separator, also before an opening quote.


def read_delimited(lines: Iterator[str], *, name: str, expected: frozenset[str], plain: bool) -> Grid:
    """Read a table. With `plain`, read one text a line unless the lines are evidently a table."""
    # The csv module has only this process-wide limit, so it is raised and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS + 1))
    sample = list(islice(lines, 5 * SAMPLE_ROWS))
    dialect: _Dialect | None
    if sample and (declared := _DECLARATION.fullmatch(sample[0])):
        sample[0] = "\n"
        dialect = _Dialect(declared[1])
    else:
        dialect = _choose_dialect(sample, expected, plain=plain)
    if dialect is None:
        return _read_plain(chain(sample, lines), name)
    stray = Tally("a quotation mark is not closed, and was read as part of the text")
    rows = _split(chain(sample, lines), dialect, stray, name)
    grid = build_grid(rows, name=name, unit="line", expected=expected, separator=dialect.separator)
    stray.report(name, "line")
    return grid


def _read_plain(lines: Iterable[str], name: str) -> Grid:
    def rows() -> Iterator[Row]:
        gap: list[Row] = []
        found = False
        for number, line in dropwhile(lambda item: not item[1].strip(), enumerate(lines, 1)):
            gap.append((number, [line.rstrip("\r\n")]))
            if line.strip():
                yield from gap
                gap.clear()
                found = True
        if not found:
            raise InputError(f"{name} is empty.")

    return Grid(["text"], spool(rows(), name, "line"), "line")


def _split(lines: Iterable[str], dialect: _Dialect, stray: Tally, name: str) -> Iterator[Row]:
    """Parse as CSV. A record with broken quoting costs only its own line, never the ones after it."""
    source = iter(lines)
    again: deque[str] = deque()
    record: list[str] = []

    def feed() -> Iterator[str]:
        while (line := again.popleft() if again else next(source, None)) is not None:
            record.append(line)
            yield line

    number = 1
    while True:
        reader = csv.reader(feed(), delimiter=dialect.separator, skipinitialspace=dialect.padded, strict=True)
        try:
            for cells in reader:
                yield number, cells
                number += len(record)
                record.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise InputError(
                    f"A cell in line {number} of {name} is over the limit of {MAX_CELL_CHARACTERS:,} "
                    "characters. Shorten it, or close its quotation mark."
                ) from error
            cells = _split_loosely(record[0].rstrip("\r\n"), dialect.separator)
            if any(cell.startswith('"') and cell.count('"') % 2 for cell in cells):
                stray.add(number)
            yield number, cells
            number += 1
            again.extendleft(reversed(record[1:]))
            record.clear()


def _split_loosely(line: str, separator: str) -> list[str]:
    """Split a line in which quotes enclose a cell only if they stand at both of its ends."""
    mark = re.escape(separator)
    cell = re.compile(rf'"((?:""|\\"|[^"])*+)" *{mark}|([^{mark}]*){mark}')
    return [
        match[2] if match[1] is None else re.sub(r'["\\]"', '"', match[1])
        for match in cell.finditer(line + separator)
    ]


def _choose_dialect(lines: list[str], expected: frozenset[str], *, plain: bool) -> _Dialect | None:
    """The dialect under which `lines` make the most convincing table, or None for plain text."""
    whole = [line.strip().strip('"') for line in lines if line.strip()]
    asked = bool(whole) and fold(whole[0]) in expected
    single = asked or (bool(whole) and is_column_name(whole[0]))
    dialects = [_Dialect(separator) for separator in _SEPARATORS if any(separator in line for line in lines)]
    dialects += [_Dialect(d.separator, True) for d in dialects if any(d.separator + ' "' in x for x in lines)]
    scored = [
        (score, dialect)
        for dialect in dialects
        if (score := _score(lines, dialect, expected, plain=plain, single=single))
    ]
    if scored:
        return max(scored, key=lambda item: item[0])[1]
    return _Dialect(_ONE_COLUMN) if single or not plain else None


def _score(
    lines: list[str], dialect: _Dialect, expected: frozenset[str], *, plain: bool, single: bool
) -> tuple[int, bool, float, int] | None:
    """Rank a dialect, or return None if its separator is only punctuation in a column of texts.

    Args:
        single: The first line, taken whole, is a column's name.
    """
    try:
        rows = [cells for _, cells in islice(_split(lines, dialect, Tally(""), ""), SAMPLE_ROWS)]
    except InputError:
        return None
    if not any(map(extent, rows)):
        return None
    start, has_header = find_header(rows, expected)
    header = rows[start]
    if len(header) < 2:
        return None
    body = [cells for cells in rows[start + 1 :] if extent(cells)]
    fit = sum(len(row) > 1 and extent(row) <= len(header) for row in body) / len(body) if body else 1.0
    exact = sum(len(row) == len(header) for row in body) / len(body) if body else 1.0
    asked = count_expected(header, expected)
    known = sum(map(is_column_name, header))
    tabbed = dialect.separator == "\t"
    prose = not tabbed and all(_is_punctuation(*pair) for pair in pairwise(header))
    titled = any(map(extent, rows[:start]))
    set_apart = titled and not extent(rows[start - 1])
    names = has_header and all(len(cell.split()) <= 3 for cell in header)
    regular = names and exact >= 0.95 and bool(body)

    if prose and fold(dialect.separator.join(header)) in expected:
        convincing = False
    elif (asked or known) and not prose:
        convincing = not titled or fit >= 0.5
    elif asked or known:
        convincing = fit >= 0.8 and (asked + known > 1 or not (plain or (titled and single)))
    elif titled and single:
        convincing = set_apart and regular and not prose
    elif tabbed:
        convincing = fit >= (0.9 if plain else 0.5)
    elif plain or prose:
        convincing = regular and not titled and not (plain and prose)
    elif titled:
        convincing = fit >= 0.8 and (set_apart or regular or len(header) > 2)
    else:
        convincing = fit >= 0.8 or names
    return (asked, known > 0, fit + exact, len(header)) if convincing else None


def _is_punctuation(before: str, after: str) -> bool:
    """Whether the separator between two cells is followed by a space, or groups a number's digits."""
    return after.startswith(" ") or bool(before[-1:].isdigit() and re.match(r"\d{3}\b", after))
