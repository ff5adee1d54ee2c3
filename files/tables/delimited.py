"""CSV, TSV and plain text: finding the separator, and splitting lines into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from statistics import fmean

from contrasort.files.tables.grid import build_grid, first_rows
from contrasort.files.tables.header import find_header
from contrasort.files.tables.rows import MAX_CELL_CHARACTERS, SAMPLE_ROWS, Grid, Hints, Row, extent, filled

_ONE_COLUMN = "\x1f"  # No line holds it, so each stays whole while quotes keep their meaning.
_FENCE = re.compile(r"```\w*\s*")  # Around a table that was pasted from a chat.


def read_delimited(lines: Iterator[str], grid: Grid, hints: Hints, *, plain: bool) -> Grid:
    """Read a table. With `plain`, read one text a line unless the lines are evidently a table."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS + 1))  # One limit a process.
    sample = list(islice(lines, 5 * SAMPLE_ROWS + (hints.header or 0))) or [""]
    fits = [fit for mark in "\t,;|" if (fit := _fit(sample, mark, hints, plain))]
    *_, width, separator = max(fits, key=lambda fit: fit[:-1], default=(1, _ONE_COLUMN))
    if declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', sample[0], re.IGNORECASE):
        sample[0], separator = "\n", declared[1]
    elif plain and not (fits or hints.header or _is_name("".join(sample).strip().split("\n")[0], hints)):
        texts = (line.rstrip("\r\n") for line in chain(sample, lines))
        return build_grid(grid, enumerate(([x] if x.strip() else [] for x in texts), 1), Hints(header=0))
    return build_grid(grid, _split(chain(sample, lines), separator, width, grid), hints)


def _is_name(line: str, hints: Hints) -> bool:
    return hints.header != 0 and bool(Hints(hints.named | {"text"}).count([line.strip().strip('"')]))


def _fit(lines: list[str], mark: str, hints: Hints, plain: bool) -> tuple | None:
    """How well `mark` makes a table, its width and its separator. None if it is punctuation in texts."""
    if not (sample := first_rows(_split(lines, mark, 0, Grid("", "line")), hints)):
        return None
    start = find_header(sample, hints)[0]
    (number, names), body = sample[start], [row for _, row in sample[start + 1 :] if extent(row)]
    above = start > 0 and extent(sample[start - 1][1]) > 0  # That line may head a single column.
    asked, short = hints.count(names), all(len(name.split()) <= 3 for name in names)
    if len(names) < 2 or _is_name(lines[number - 1 - (above and not asked)], hints):
        return None
    fit = fmean([len(row) > 1 and extent(row) <= len(names) for row in body] or [not plain and not start])
    # A space follows punctuation, or else it groups a number's digits.
    if prose := mark != "\t" and not re.search(rf"[{mark}](?! |(?<=\d.)\d{{3}}\b)", lines[number - 1]):
        table = asked or (short and not above and not plain and all(len(row) > 1 for row in body))
    elif (plain or (above and len(names) == 2 and "?" not in lines[number - 1])) and not asked:
        table = fit >= (0.9 if plain else 0.8) and (mark == "\t" or short)
    else:
        table = fit >= (0.5 if asked or mark == "\t" else 0.8) or (short and not start)
    return (asked, fit, -start, len(names), mark + " " * prose) if table else None


def _split(lines: Iterable[str], separator: str, width: int, grid: Grid) -> Iterator[Row]:
    """Parse as CSV. A record with broken quoting costs only its own line, never the ones after it."""
    source, again, record, number, mark = iter(lines), list[str](), [], 1, separator[0]
    loose = re.compile(r'"((?:""|\\"|[^"])*+)" *{0}|([^{0}]*){0}'.format(re.escape(mark)))
    split = re.compile(re.escape(separator) + "(?! )" * (mark != "\t")).split  # Not at punctuation.

    def feed() -> Iterator[str]:
        while (line := again.pop() if again else next(source, None)) is not None:
            record.append(line)
            yield line

    while True:
        try:
            for cells in csv.reader(feed(), delimiter=mark, skipinitialspace=separator != mark, strict=True):
                if len(record) > 1 and all(len(split(line)) == width > 1 for line in record if line.strip()):
                    if mark == "\t" and filled(record) > 2:
                        raise csv.Error("stray quotation marks around whole rows")
                    grid.note("quotation marks join lines that look like rows; remove any stray one", number)
                surplus = len(cells) > width > 1 and mark != "\t"
                if surplus and len(whole := "\0".join(cells).replace("\0 ", mark + " ").split("\0")) == width:
                    grid.note(f"a text holds {mark!r} without quotes, and was put together again", number)
                    cells = whole
                yield number, [] if _FENCE.fullmatch(record[0]) else cells
                number += len(record)
                record.clear()
            return
        except csv.Error as error:
            if "field limit" in str(error) and width:
                raise grid.too_long(number) from error
        parts = loose.findall(record[0].rstrip("\r\n") + mark)  # Quotes count only at both ends of a cell.
        if any(bare.startswith('"') and bare.count('"') % 2 for _, bare in parts):
            grid.note("a quotation mark is not closed, and was read as part of the text", number)
        yield number, [bare or re.sub(r'["\\]"', '"', quoted) for quoted, bare in parts]
        number += 1
        again.extend(reversed(record[1:]))
        record.clear()
