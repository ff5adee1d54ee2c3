"""Turning the raw rows of a sheet or a delimited file into a header and the rows under it."""

import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice, zip_longest

from contrasort.configuration.errors import InputError
from contrasort.files.tables.columns import count_words
from contrasort.files.tables.header import (
    DATA,
    NAMES,
    PARTLY_DATA,
    SURELY_NAMES,
    continues_header,
    find_header,
    likeness,
)
from contrasort.files.tables.rows import LEFT_OUT, SAMPLE_ROWS, Grid, Hints, Row, extent

_TOTAL = re.compile(r" *(grand )?totals?:? \W*\d[\W\d]*", re.IGNORECASE)


def first_rows(rows: Iterator[Row], hints: Hints) -> list[Row]:
    return list(islice(dropwhile(lambda row: not extent(row[1]), rows), SAMPLE_ROWS + (hints.header or 0)))


def build_grid(grid: Grid, rows: Iterator[Row], hints: Hints) -> Grid:
    """Fill `grid` with the table among `rows`, and note whatever is no part of it."""
    if not (sample := first_rows(rows, hints)):
        raise InputError(f"{grid.name} is empty.")
    start, like = find_header(sample, hints)
    (line, top), body = sample[start], sample[start + (headed := like < DATA) :]
    names, width, margin = top[: extent(top)], extent(top), len(top) - extent(top[::-1])
    if hints.header and (line != hints.header or not names):
        raise InputError(f"No row of {grid.name} starts in {grid.unit} {hints.header}. Correct --header.")
    grid.heading = f"header in {grid.unit} {line}" if headed else "no header"
    grid.note_guess("a title" + LEFT_OUT, *(n for n, row in sample[:start] if extent(row)))
    guessing = hints.header is None and width > 1
    if hints.header is None and like >= (PARTLY_DATA if guessing else DATA):
        grid.note_guess(f"looks like data; {'taken for the' if headed else 'no'} header", line)
    if guessing and headed and body and continues_header(top, body[0][1], body[1:]):
        top = [name or below for name, below in zip_longest(top, body[0][1], fillvalue="")]
        names, width = top[: extent(top)], extent(top)
        grid.note_guess("a further header" + LEFT_OUT, body.pop(0)[0])
    if hints.header is None and len(body) > 2 and "".join(body[1][1]).startswith('{"ImportId"'):  # Qualtrics.
        grid.note_guess("a further header" + LEFT_OUT, body.pop(0)[0], body.pop(0)[0])
    while guessing and headed and body and likeness(body[0][1], body[1:]) <= NAMES:
        if all(likeness(row, body) > SURELY_NAMES for _, row in body[:2]):
            grid.note_guess("unlike the rows below, but kept", body[0][0])
            break
        grid.note_guess("a further header" + LEFT_OUT, body.pop(0)[0])

    def kept() -> Iterator[Row]:
        nonlocal width, margin
        gap: list[int] = []
        for number, row in _before_footer(grid, body, rows) if guessing else chain(body, rows):
            if not (size := extent(row)) and not len(names) == len(row) == 1:
                gap.append(number)
                continue
            if gap and len(names) > 1:
                grid.note("empty" + LEFT_OUT, *gap)
            elif gap:  # In a single column, an empty row between others is a blank text.
                yield from ((blank, []) for blank in gap)
            gap.clear()
            if headed and size > 1 and row[:size] == names:
                grid.note("repeats the header" + LEFT_OUT, number)
                continue
            if headed and size > len(top):
                grid.note("more cells than the header has names; they are kept in extra columns", number)
            width, margin = max(width, size), margin and margin - extent(row[:margin][::-1])
            yield number, row[: max(size, len(names))]

    grid.header = names
    grid.rows = ((number, row[margin:]) for number, row in grid.fill(kept()).rows)
    grid.header = names[margin:] if headed else ["text"] * (width - margin == 1)
    grid.header += [f"column_{at + 1}" for at in range(len(grid.header), width - margin)]
    return grid


def _before_footer(grid: Grid, sample: list[Row], rest: Iterator[Row]) -> Iterator[Row]:
    """Yield all rows but a footer: a few short rows or notes from a gap or total, half unlike the table."""
    tail = list(islice(rows := chain(sample, rest), 12))
    for row in rows:
        tail.append(row)
        yield tail.pop(0)
    while tail:
        totals = [bool(_TOTAL.fullmatch(" ".join(cells))) for _, cells in tail]
        last = {n: cells for n, cells in tail if extent(cells)} if totals[0] or not extent(tail[0][1]) else {}
        notes = [c for c in last.values() if extent(c) == 1 and (any(totals) or likeness(c, sample) < DATA)]
        short = all(cells in notes or max(map(count_words, cells)) < 4 for cells in last.values())
        lone = all(extent(cells) != 1 or number in last for number, cells in sample)
        odd = sum(lone if cells in notes else likeness(cells, sample) <= NAMES for cells in last.values())
        if last and short and 2 * (odd + totals[0]) >= len(last):
            return grid.note_guess("a footer" + LEFT_OUT, *last)
        yield tail.pop(0)
