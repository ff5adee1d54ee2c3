"""Choosing a workbook's sheet, and reading it as a table."""

import logging
import zipfile
import zlib
from collections import deque
from collections.abc import Iterator
from typing import IO

from contrasort.configuration.errors import InputError
from contrasort.files.tables.grid import build_grid, first_rows
from contrasort.files.tables.rows import Grid, Hints, Row, extent
from contrasort.files.tables.sheets import Merge, Sheet, open_sheets
from contrasort.files.tables.text import fold, quoted

logger = logging.getLogger(__name__)


def read_workbook(file: IO[bytes], grid: Grid, hints: Hints, *, sheet: str | None) -> Grid:
    """Read the named sheet or, without a name, the first one that holds the table."""
    try:
        with open_sheets(file, grid.name) as sheets:
            chosen = _choose(sheets, grid, sheet, hints)
            build_grid(grid, _fill_merged(chosen.rows(grid), chosen.merges()), hints)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{grid.name} is damaged, has a password, or is not a workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from error
    if len(sheets) > 1:
        grid.heading += f" of the sheet {chosen.title!r}"
    return grid


def _choose(sheets: list[Sheet], grid: Grid, title: str | None, hints: Hints) -> Sheet:
    if title is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(title):
                return sheet
        found = quoted(sheet.title for sheet in sheets)
        raise InputError(f"No sheet of {grid.name} is named {title!r}. Found: {found}. Choose with --sheet.")
    visible = [sheet for sheet in sheets if sheet.visible] or sheets
    if len(visible) == 1:
        return visible[0]
    samples = {
        sheet: [cells for _, cells in rows]
        for sheet in visible
        if (rows := first_rows(sheet.rows(Grid("", "row")), hints))
    }
    if not samples:
        raise InputError(f"{grid.name} is empty.")
    matches = {sheet: max(map(hints.count, rows)) for sheet, rows in samples.items()}
    sizes = {s: sum(map(extent, rows)) for s, rows in samples.items() if matches[s] == max(matches.values())}
    # A cover sheet or a summary is much smaller than the data.
    chosen = next(sheet for sheet, size in sizes.items() if 3 * size > max(sizes.values()))
    if others := [sheet.title for sheet in samples if sheet is not chosen]:
        logger.warning(
            "%s: reading sheet %r, not %s. %s",
            grid.name,
            chosen.title,
            quoted(others),
            "Choose with --sheet." if grid.has_flags else "For another, delete this one.",
        )
    return chosen


def _fill_merged(rows: Iterator[Row], merges: list[Merge]) -> Iterator[Row]:
    """Give a merged cell's value to each of its rows that holds something else too."""
    waiting, current = deque(sorted(merge for merge in merges if merge.last > merge.first)), {}
    for number, cells in rows:
        while waiting and waiting[0].first <= number:
            merge = waiting.popleft()
            current[merge.column] = merge.last, "".join(cells[merge.column : merge.column + 1])
        current = {column: own for column, own in current.items() if own[0] >= number}
        for column, (_, value) in current.items() if extent(cells) else ():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = value
        yield number, cells
