"""The cells of xlsx, xls and ods sheets, as text."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from contrasort.configuration.errors import InputError
from contrasort.files.tables.rows import Grid, Row
from contrasort.files.tables.unpacking import scan_archive

MAX_HELD_CELLS = 10_000_000  # Calamine holds a sheet as one rectangle, and aborts if that does not fit.
_LAST_DAY = 2_957_003  # 31 December 9999, counted from 1904.
_ESCAPE = re.compile(r"_x(00[01][0-9A-F])_")  # How xlsx stores control characters.
_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")
_MERGE = re.compile(rb"mergeCell ref=.([A-Z]+\d+:[A-Z]+\d+)")
# Programs store a text such as "=> ok" as a formula too.
_COMPUTES = re.compile(r"\b[A-Z]{1,3}\$?\d+\b|\w\(")


class Merge(NamedTuple):
    """A merged cell's first and last row, from 1, and its first column, from 0."""

    first: int
    last: int
    column: int


@dataclass(eq=False)
class Sheet:
    title: str
    visible: bool
    rows: Callable[[Grid], Iterator[Row]]
    merges: Callable[[], list[Merge]]


@contextmanager
def open_sheets(file: IO[bytes], name: str) -> Iterator[list[Sheet]]:
    zipped = file.read(2) == b"PK"
    parts = scan_archive(file, name, _MERGE) if zipped else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # They concern styles, which go unused.
        if not zipped:
            yield _xls_sheets(file)
        elif "content.xml" not in parts:
            yield _xlsx_sheets(file, parts)
        else:
            from python_calamine import CalamineError

            try:
                yield _ods_sheets(file, _ods_merges(file, name))
            except CalamineError as error:
                raise ValueError(error) from error


def _xlsx_sheets(file: IO[bytes], merged: dict[str, list[bytes]]) -> list[Sheet]:
    """Through openpyxl, which streams, and which gives number formats and formulas."""
    import openpyxl

    @cache
    def load(data_only: bool) -> Any:
        return openpyxl.load_workbook(file, read_only=True, data_only=data_only)

    def merges(sheet: Any) -> list[Merge]:
        areas = (openpyxl.utils.range_boundaries(area.decode()) for area in merged[sheet._worksheet_path])
        return [Merge(top, bottom, left - 1) for left, top, _, bottom in areas]

    def rows(title: str, grid: Grid) -> Iterator[Row]:
        def open_sheet(data_only: bool, first: int) -> Iterator[Any]:
            sheet = load(data_only)[title]
            sheet.reset_dimensions()  # Some programs record a wrong size, which would cut the table short.
            return sheet.iter_rows(min_row=first)

        results = None
        for number, row in enumerate(open_sheet(False, 1), 1):
            # Results of formulas need a second reading of the sheet, so it starts only at the first formula.
            if results is None and any(cell.data_type == "f" for cell in row):
                results = open_sheet(True, number)
            cells = [_show(cell.value, cell.number_format or "") for cell in row]
            for at, result in enumerate(next(results) if results else ()):
                if result.value is not None or result.data_type != "n":
                    cells[at] = _show(result.value, result.number_format or "")
                elif _COMPUTES.search(cells[at]):
                    grid.note("a formula has no result, and is blank until a spreadsheet saves it", number)
                    cells[at] = ""
            yield number, cells if any(cells) else []

    try:
        sheets = load(False).worksheets
    except OSError as error:  # For another kind of Office document.
        raise ValueError(error) from error
    return [
        Sheet(s.title, s.sheet_state == "visible", partial(rows, s.title), partial(merges, s)) for s in sheets
    ]


def _xls_sheets(file: IO[bytes]) -> list[Sheet]:
    """Through xlrd, which gives number formats, and for which a far cell costs only its row."""
    import xlrd

    file.seek(0)
    try:
        book = xlrd.open_workbook(
            file_contents=file.read(), logfile=io.StringIO(), formatting_info=True, ragged_rows=True
        )
    except Exception as error:  # A damaged file fails in any way at all.
        raise ValueError(error) from error

    def show(cell: Any) -> str:
        value = cell.value
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return _show(value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")
        if cell.ctype == xlrd.XL_CELL_DATE and 0 <= value < _LAST_DAY:
            moment = xlrd.xldate_as_datetime(value, book.datemode)
            value = moment.time() if value < 1 else moment
        elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
            value = bool(value)
        elif cell.ctype == xlrd.XL_CELL_ERROR:
            value = xlrd.error_text_from_code.get(value)
        return _show(value, "")

    def rows(sheet: Any, grid: Grid) -> Iterator[Row]:
        for number, row in enumerate(sheet.get_rows(), 1):
            cells = list(map(show, row))
            yield number, cells if any(cells) else []

    def merges(sheet: Any) -> list[Merge]:
        return [Merge(top + 1, bottom, left) for top, bottom, left, _ in sheet.merged_cells]

    return [Sheet(s.name, not s.visibility, partial(rows, s), partial(merges, s)) for s in book.sheets()]


def _ods_sheets(file: IO[bytes], merged: dict[str, list[Merge]]) -> list[Sheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    load = cache(book.get_sheet_by_name)

    def merges(title: str) -> list[Merge]:
        return merged.get(title, [])

    def rows(title: str, grid: Grid) -> Iterator[Row]:
        for number, values in enumerate(load(title).to_python(skip_empty_area=False), 1):
            cells = [_show(value, "") for value in values]
            yield number, cells if any(cells) else []

    return [
        Sheet(s.name, s.visible == SheetVisibleEnum.Visible, partial(rows, s.name), partial(merges, s.name))
        for s in book.sheets_metadata
        if s.typ == SheetTypeEnum.WorkSheet
    ]


def _ods_merges(file: IO[bytes], name: str) -> dict[str, list[Merge]]:
    """Each sheet's merged cells. An ods can repeat a cell a billion times in a line, so this counts them."""
    found: dict[str, list[Merge]] = {}
    merges: list[Merge] = []
    row = column = height = width = cells = 0
    has_value = False
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            tag, own = element.tag.rpartition("}")[2], {k.rpartition("}")[2]: v for k, v in element.items()}
            if tag.endswith("table-cell"):
                if "number-rows-spanned" in own:
                    merges.append(Merge(row + 1, row + int(own["number-rows-spanned"]), column))
                column += int(own.get("number-columns-repeated", 1))
                if "value-type" in own or "formula" in own:
                    width, has_value = max(width, column), True
            elif tag == "table-row":
                row += int(own.get("number-rows-repeated", 1))
                height, column, has_value = row if has_value else height, 0, False
                element.clear()
            elif tag == "table":
                found[own["name"]], cells = merges, cells + height * width
                merges, row, height, width = [], 0, 0, 0
    if cells > MAX_HELD_CELLS:
        raise InputError(
            f"{name} spans {cells:,} cells; the limit for ods is {MAX_HELD_CELLS:,}. Delete any stray cells "
            "far from the table, or save it as CSV."
        )
    return found


def _show(value: Any, number_format: str) -> str:
    """A cell's value as it was typed, as far as the file records that."""
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        return _show_number(value, number_format)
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
