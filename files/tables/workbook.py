"""Reading a sheet of an xlsx workbook."""

import datetime
import logging
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from typing import IO, Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables.grid import Grid, Row, build_grid
from contrasort.files.tables.header import SAMPLE_ROWS, count_expected, extent
from contrasort.files.tables.text import fold, quoted

logger = logging.getLogger(__name__)

_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")  # How xlsx stores control characters.
_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")


def read_workbook(file: IO[bytes], *, name: str, sheet: str | None, expected: frozenset[str]) -> Grid:
    """Read the named sheet or, without a name, the first one that holds the table."""
    import openpyxl

    @cache
    def load(data_only: bool) -> Any:
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only)

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles, which go unused.
            title = _choose_sheet(load, name, sheet, expected)
            return build_grid(_rows(load, title), name=name, unit="row", expected=expected)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{name} is damaged, or is an archive and not an xlsx workbook ({error}). "
            "Unpack it, or save it again as xlsx or CSV."
        ) from error


def _choose_sheet(load: Callable[[bool], Any], name: str, sheet: str | None, expected: frozenset[str]) -> str:
    sheets = load(False).worksheets
    titles = [each.title for each in sheets]
    if sheet is not None:
        for title in titles:
            if fold(title) == fold(sheet):
                return title
        raise InputError(
            f"No sheet of {name} is named {sheet!r}. Found: {quoted(titles)}. Choose with --sheet."
        )
    visible = [each.title for each in sheets if each.sheet_state == "visible"] or titles
    if len(visible) == 1:
        return visible[0]
    samples = {
        title: [cells for _, cells in islice(_rows(load, title), SAMPLE_ROWS) if extent(cells)]
        for title in visible
    }
    filled = [title for title in visible if samples[title]]
    if not filled:
        raise InputError(f"{name} is empty.")
    matches = {title: max(count_expected(cells, expected) for cells in samples[title]) for title in filled}
    sizes = {t: sum(map(extent, samples[t])) for t in filled if matches[t] == max(matches.values())}
    # A cover sheet or a summary is much smaller than the data.
    chosen = next(title for title, size in sizes.items() if 3 * size > max(sizes.values()))
    if others := [title for title in filled if title != chosen]:
        logger.warning("%s: reading sheet %r, not %s. Choose with --sheet.", name, chosen, quoted(others))
    return chosen


def _rows(load: Callable[[bool], Any], title: str) -> Iterator[Row]:
    def open_sheet(data_only: bool, first: int) -> Iterator[Any]:
        sheet = load(data_only)[title]
        sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
        return sheet.iter_rows(min_row=first)

    results = None
    for number, row in enumerate(open_sheet(False, 1), 1):
        # Results of formulas need a second reading of the sheet, so it starts only at the first formula.
        if results is None and any(cell.data_type == "f" for cell in row):
            results = open_sheet(True, number)
        if results is not None:
            pairs = zip(row, next(results), strict=True)
            row = [typed if out.value is None and out.data_type == "n" else out for typed, out in pairs]
        cells = [_show(cell) for cell in row]
        yield number, cells if any(cells) else []


def _show(cell: Any) -> str:
    """A cell's value as it was typed, as far as the file records that."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        return _show_number(value, cell.number_format or "")
    return str(getattr(value, "text", value))


def _show_number(value: float, number_format: str) -> str:
    """Keep the zeros and the percent sign that a format adds, but never round as it would."""
    digits = _DIGITS.fullmatch(number_format)
    if digits and digits[3]:
        value *= 100
    shown = str(value) if isinstance(value, int) else f"{value:.15g}"
    if not digits or "e" in shown:
        return shown
    whole, _, fraction = shown.partition(".")
    fraction = fraction.ljust(len(digits[2] or ""), "0")
    return whole.zfill(len(digits[1])) + ("." + fraction if fraction else "") + digits[3]
