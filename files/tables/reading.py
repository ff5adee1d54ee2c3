"""Choosing a reader for a source, and cutting its rows into tables."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables.arrow import hub_batches, parquet_batches, read_batches
from contrasort.files.tables.decoding import decoded, read_lines
from contrasort.files.tables.delimited import read_delimited
from contrasort.files.tables.folder import read_text_files
from contrasort.files.tables.records import read_json
from contrasort.files.tables.rows import LEFT_OUT, Grid, Hints
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import fold, quoted
from contrasort.files.tables.unpacking import open_bytes, unpacked_limit
from contrasort.files.tables.workbook import read_workbook

Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"[A-Za-z0-9][\w-]*/\w[\w.-]*")
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]+\d?$")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1\x15"
TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", ".xls", ".xlsx", ".ods")
_MARKUP = re.compile(r"\W*?(<(\?xml|!doctype|html|head|meta|style|table)\b|MIME-Version:)", re.IGNORECASE)
_BATCH_ROWS = 1024
_OTHER_FORMATS = {
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
}


def read_table(source: Source, **options: Any) -> Table:
    """Read a source whole. The options are those of `iter_tables`."""
    return next(iter_tables(source, chunk_rows=sys.maxsize, **options))


def iter_tables(
    source: Source,
    *,
    chunk_rows: int,
    sheet: str | None = None,
    split: str | None = None,
    expect: Sequence[str] = (),
    header: int | None = None,
    encoding: str | None = None,
    has_flags: bool = True,
) -> Iterator[Table]:
    """Read one or more tables of the same columns and at most `chunk_rows` rows.

    The call itself checks the whole file, so a fault in its last line is found before any work.

    Args:
        source: A table or plain text, gzipped or not; a folder of text files; or a Hub data set.
        sheet: The sheet of a workbook.
        split: The split of a Hub data set, or the key of a list in a JSON document.
        expect: Column specs that the user gave. They help to find the header, separator and sheet.
        header: The line or row of the header, from 1, or 0 for none. By default the table's shape tells.
        encoding: A text file's encoding. By default it is detected.
        has_flags: Whether the user can set these options for this source, so that messages may suggest them.
    """
    if chunk_rows < 1:
        raise ValueError(f"chunk_rows must be at least 1, got {chunk_rows}.")
    if is_hub_id(source):
        grid = read_batches(*hub_batches(str(source), split, _BATCH_ROWS), Grid(str(source), "row"))
        return _chunks(grid, chunk_rows)
    path = Path(source).expanduser()
    try:
        if path.is_dir():
            grid = read_text_files(path, encoding=encoding)
        else:
            grid = Grid(path.name, "row", has_flags=has_flags)
            grid = _read_file(path, grid, Hints(_names(expect), header), sheet, split, encoding)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"The file {source} does not exist. Check its path.") from error
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source}: {error.strerror or error}.") from error
    return _chunks(grid, chunk_rows, path)


def is_hub_id(source: Source) -> bool:
    """Whether `source` looks like `org/name`, and not like a mistyped path."""
    text = os.fspath(source)
    return bool(_HUB_ID.fullmatch(text)) and not _FILE_SUFFIX.search(text) and not Path(text).parent.exists()


def _names(expect: Sequence[str]) -> frozenset[str]:
    """Every column name that the user's `COL[,COL...]` specs could mean, folded."""
    names = set()
    for spec in [expect] if isinstance(expect, str) else expect:
        pieces = spec.split(",")
        for start in range(len(pieces)):
            names |= {fold(",".join(pieces[start:end])) for end in range(start + 1, len(pieces) + 1)}
    return frozenset(names - {""})


def read_whole_text(path: Path) -> tuple[str, str | None]:
    """The text and detected encoding of a file, or ("", None) for a binary format."""
    with open_bytes(path) as file:
        if file.read(8).startswith((*_WORKBOOKS, _PARQUET, *_OTHER_FORMATS)):
            return "", None
        file.seek(0)
        with decoded(file, path.name, None, has_flags=False) as text:
            return text.read().lstrip("\ufeff"), text.encoding


def _read_file(
    path: Path, grid: Grid, hints: Hints, sheet: str | None, split: str | None, encoding: str | None
) -> Grid:
    """Choose the reader by content, because exports often carry the wrong suffix."""
    name = path.name
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    with open_bytes(path) as file:
        grid.limit = unpacked_limit(file.seek(0, 2))
        file.seek(0)
        magic = file.read(8)
        file.seek(0)
        if not magic:
            raise InputError(f"{name} is empty.")
        if magic.startswith(_WORKBOOKS):
            return read_workbook(file, grid, hints, sheet=sheet)
        if magic.startswith(_PARQUET) or suffix == ".parquet":
            with parquet_batches(file, name, _BATCH_ROWS) as (columns, batches):
                return read_batches(columns, batches, grid)
        for signature, description in _OTHER_FORMATS.items():
            if magic.startswith(signature):
                raise InputError(f"{name} is {description}. Give a CSV, xlsx, JSON Lines or Parquet file.")
        with decoded(file, name, encoding, has_flags=grid.has_flags) as text:
            start = text.read(4096)
            text.seek(0)
            if _MARKUP.match(start) and (suffix != ".txt" or start.startswith("<?xml")):
                raise InputError(
                    f"{name} holds HTML or XML. Open it in a spreadsheet, and save it as xlsx or CSV."
                )
            if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(start):
                return read_json(text, grid, hints, split=split)
            plain = suffix not in TABLE_SUFFIXES
            return read_delimited(read_lines(text, name), replace(grid, unit="line"), hints, plain=plain)


def _chunks(grid: Grid, size: int, path: Path | None = None) -> Iterator[Table]:
    width = len(grid.header)
    chunk = list(islice(grid.rows, size))
    while True:
        rows = [cells + [""] * (width - len(cells)) for _, cells in chunk]
        numbers = [number for number, _ in chunk]
        table = Table(grid.header, rows, name=grid.name, unit=grid.unit, numbers=numbers, path=path)
        table.account, table.whole_length = _account(grid, table.columns), grid.count
        yield table
        if not (chunk := list(islice(grid.rows, size))):
            return


def _account(grid: Grid, columns: Sequence[str]) -> str:
    count = sum(count for what, (_, count) in grid.notes.items() if what.endswith(LEFT_OUT))
    left_out = f"{count:,} {grid.unit}{'s' * (count > 1)}" if count else "nothing"
    rows = f"{grid.count:,} row{'s' * (grid.count != 1)}"
    return f"Read {rows} of {grid.name}; {grid.heading}: {quoted(columns, limit=4)}; {left_out} left out"
