"""The formats that rows are written in. Each opener yields a function that takes the header, then a row."""

import csv
import gzip
import io
import json
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import guard_formula

Cell = str | int | float | None
WriteRow = Callable[[Sequence[Any]], object]

_NOT_WRITTEN = {".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".feather", ".arrow", ".pkl", ".html", ".xml"}
_NOT_WRITTEN |= {".pdf", ".docx", ".db", ".sqlite", ".zip", ".bz2", ".xz", ".zst", ".yaml", ".npy"}
_NOT_XML = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_SHEET_ROWS = 1_048_576
_SHEET_CELL_CHARACTERS = 32_767


def opener_for(path: Path) -> Callable[[Path], AbstractContextManager[WriteRow]]:
    """The format that the name of `path` asks for. A suffix that names no format gives CSV."""
    name = path.name.lower()
    suffix, packed = Path(name.removesuffix(".gz")).suffix, name.endswith(".gz")
    binary = {".xlsx": _open_workbook, ".parquet": _open_parquet, ".pq": _open_parquet}
    if suffix in _NOT_WRITTEN or (packed and suffix in binary):
        raise InputError(
            f"Cannot write {path.name}. End the name in .csv, .tsv, .xlsx, .json, .jsonl or .parquet."
        )
    if suffix in binary:
        return binary[suffix]
    if suffix in (".json", ".jsonl", ".ndjson"):
        return partial(_open_json, packed=packed, array=suffix == ".json")
    return partial(_open_delimited, packed=packed, separator="\t" if suffix in (".tsv", ".tab") else ",")


@contextmanager
def _open_text(path: Path, packed: bool) -> Iterator[IO[str]]:
    with path.open("wb") as file:
        stream: Any = gzip.GzipFile("", "wb", fileobj=file, mtime=0) if packed else file
        with io.TextIOWrapper(stream, encoding="utf-8", errors="replace", newline="") as text:
            yield text


@contextmanager
def _open_delimited(path: Path, *, packed: bool, separator: str) -> Iterator[WriteRow]:
    with _open_text(path, packed) as file:
        write = csv.writer(file, delimiter=separator).writerow
        yield lambda cells: write([guard_formula(cell) if isinstance(cell, str) else cell for cell in cells])


@contextmanager
def _open_json(path: Path, *, packed: bool, array: bool) -> Iterator[WriteRow]:
    keys: list[str] = []
    between = ""

    def write_row(cells: Sequence[Any]) -> None:
        nonlocal between
        if not keys:
            keys.extend(Table(cells, []).columns)
            return
        file.write(between + json.dumps(dict(zip(keys, cells, strict=True)), ensure_ascii=False))
        between = ",\n" if array else "\n"

    with _open_text(path, packed) as file:
        file.write("[\n" * array)
        yield write_row
        file.write("\n" * bool(between) + "]\n" * array)


@contextmanager
def _open_parquet(path: Path) -> Iterator[WriteRow]:
    """Rows wait in a temporary file, as a column's type is known only after its last value."""
    import pyarrow
    import pyarrow.parquet

    with path.open("wb") as file, tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as rows:
        names: list[str] = []
        kinds: list[set[type]] = []

        def write_row(cells: Sequence[Any]) -> None:
            if not names:
                names.extend(Table(cells, []).columns)
                kinds.extend(set() for _ in names)
                return
            for own, cell in zip(kinds, cells, strict=True):
                own.add(type(cell or None) if isinstance(cell, str) else type(cell))
            rows.write(json.dumps(cells, ensure_ascii=False) + "\n")

        yield write_row
        types = [next((kind for kind in (str, float, int, bool) if kind in own), str) for own in kinds]
        arrow = {str: pyarrow.string(), float: pyarrow.float64(), int: pyarrow.int64(), bool: pyarrow.bool_()}
        schema = pyarrow.schema(zip(names, map(arrow.get, types), strict=True))
        rows.seek(0)
        with pyarrow.parquet.ParquetWriter(file, schema) as writer:
            while batch := [json.loads(line) for line in islice(rows, 10_000)]:
                columns = [
                    [
                        None if cell is None or (cell == "" and kind is not str) else kind(cell)
                        for cell in cells
                    ]
                    for kind, cells in zip(types, zip(*batch, strict=True), strict=True)
                ]
                writer.write_table(pyarrow.table(columns, schema=schema))


@contextmanager
def _open_workbook(path: Path) -> Iterator[WriteRow]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("Results")
    count = 0

    def as_text(text: str) -> Any:
        text = _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if len(text) > _SHEET_CELL_CHARACTERS:
            raise InputError(
                f"Row {count} has a cell over xlsx's {_SHEET_CELL_CHARACTERS:,} characters. Write a CSV."
            )
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # Otherwise "=1+1" would be stored as a formula, and "#N/A" as an error.
        if guard_formula(text) != text:
            cell.quotePrefix = True  # It stays text when it is edited, too.
        return cell

    def write_row(cells: Sequence[Cell]) -> None:
        nonlocal count
        count += 1
        if count > _SHEET_ROWS:
            raise InputError(f"An xlsx sheet holds at most {_SHEET_ROWS:,} rows. Write a .csv file.")
        sheet.append([as_text(cell) if isinstance(cell, str) else cell for cell in cells])

    with path.open("wb") as file:
        try:
            yield write_row
        except BaseException:
            sheet.close()
            raise
        book.save(file)
