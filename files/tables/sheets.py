"""The cells of xlsx, xls and ods sheets, as text."""

import datetime
import io
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from contrasort.configuration.errors import InputError
from contrasort.files.tables.rows import Grid, Row
from contrasort.files.tables.unpacking import check_archive, too_large, unpacked_limit
from contrasort.files.tables.xlsx import Survey, Xlsx

MAX_HELD_CELLS = 10_000_000  # Calamine holds a sheet as one rectangle, and aborts if that does not fit.
_LAST_DAY = 2_957_003  # 31 December 9999, counted from 1904.
_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")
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
    from python_calamine import CalamineError

    limit = unpacked_limit(file.seek(0, 2))
    file.seek(0)
    try:
        if file.read(2) != b"PK":
            yield _xls_sheets(file)
        elif "content.xml" in check_archive(file, name):
            yield _ods_sheets(file, _ods_merges(file, name, limit))
        else:
            yield _xlsx_sheets(file, name, limit)
    except CalamineError as error:
        raise ValueError(error) from error


def _opened(file: IO[bytes]) -> tuple[Callable[[str], Any], dict[str, bool]]:
    """A loader of sheets, and whether each is visible. Calamine reads cells whatever their styles are."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    file.seek(0)
    book = CalamineWorkbook.from_filelike(file)
    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    return book.get_sheet_by_name, {own.name: own.visible == SheetVisibleEnum.Visible for own in sheets}


def _xlsx_sheets(file: IO[bytes], name: str, limit: int) -> list[Sheet]:
    book, (get, visible) = Xlsx(file, _DIGITS), _opened(file)

    @lru_cache(maxsize=1)
    def load(title: str) -> tuple[Any, Survey]:
        survey = book.survey(title)
        if survey.height * survey.width > MAX_HELD_CELLS + 10 * survey.filled:
            raise _too_wide(name, survey.height * survey.width)
        if survey.characters > limit:
            raise too_large(name)
        return get(title), survey

    def merges(title: str) -> list[Merge]:
        areas = load(title)[0].merged_cell_ranges or ()
        return [Merge(top + 1, bottom + 1, left) for (top, left), (bottom, _) in areas]

    def rows(title: str, grid: Grid) -> Iterator[Row]:
        sheet, survey = load(title)
        table = sheet.to_python(skip_empty_area=False)
        for number in range(1, survey.height + 1):
            values = table[number - 1] if number <= len(table) else ()
            cells = [_show(value, survey.formats.get((number, at), "")) for at, value in enumerate(values)]
            cells += [""] * (survey.width - len(cells))
            for at in range(survey.width) if survey.texts else ():
                if (text := survey.texts.get((number, at), "")).startswith("=") and _COMPUTES.search(text):
                    grid.note("a formula has no result, and is blank until a spreadsheet saves it", number)
                elif text:
                    cells[at] = text
            yield number, cells if any(cells) else []

    return [Sheet(title, own, partial(rows, title), partial(merges, title)) for title, own in visible.items()]


def _xls_sheets(file: IO[bytes]) -> list[Sheet]:
    """Read xls with xlrd, which gives number formats and allocates only the row of a stray distant cell."""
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
    get, visible = _opened(file)
    load = cache(get)  # The chosen sheet has been read once already, to choose it.

    def merges(title: str) -> list[Merge]:
        return merged.get(title, [])

    def rows(title: str, grid: Grid) -> Iterator[Row]:
        for number, values in enumerate(load(title).to_python(skip_empty_area=False), 1):
            cells = [_show(value, "") for value in values]
            yield number, cells if any(cells) else []

    return [Sheet(title, own, partial(rows, title), partial(merges, title)) for title, own in visible.items()]


def _ods_merges(file: IO[bytes], name: str, limit: int) -> dict[str, list[Merge]]:
    """Each sheet's merged cells. Also checks the size, as an ods can repeat a cell a billion times."""
    found: dict[str, list[Merge]] = {}
    merges: list[Merge] = []
    row = column = height = width = cells = characters = in_row = 0
    has_value = False
    with zipfile.ZipFile(file) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            tag, own = element.tag.rpartition("}")[2], {k.rpartition("}")[2]: v for k, v in element.items()}
            if tag.endswith("table-cell"):
                if "number-rows-spanned" in own:
                    merges.append(Merge(row + 1, row + int(own["number-rows-spanned"]), column))
                column += (repeats := int(own.get("number-columns-repeated", 1)))
                in_row += repeats * len("".join(element.itertext()) or own.get("string-value", ""))
                if "value-type" in own or "formula" in own:
                    width, has_value = max(width, column), True
            elif tag == "table-row":
                row += (repeats := int(own.get("number-rows-repeated", 1)))
                characters, in_row = characters + repeats * in_row, 0
                height, column, has_value = row if has_value else height, 0, False
                element.clear()
            elif tag == "table":
                found[own["name"]], cells = merges, cells + height * width
                merges, row, height, width = [], 0, 0, 0
    if cells > MAX_HELD_CELLS:
        raise _too_wide(name, cells)
    if characters > limit:
        raise too_large(name)
    return found


def _too_wide(name: str, cells: int) -> InputError:
    return InputError(
        f"{name} spans {cells:,} cells, too many to hold. Delete any stray cells far from the table, or "
        "save it as CSV."
    )


def _show(value: Any, number_format: str) -> str:
    """A cell's value as it was typed, as far as the file records that."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float):
        return _show_number(value, number_format)
    return str(value)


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
