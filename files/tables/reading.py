"""Choosing a reader for a source, and cutting its rows into tables."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.tables.decoding import open_bytes, open_text, read_lines
from contrasort.files.tables.delimited import read_delimited
from contrasort.files.tables.grid import Grid
from contrasort.files.tables.header import expected_names
from contrasort.files.tables.records import read_hub_dataset, read_json, read_parquet
from contrasort.files.tables.table import Table
from contrasort.files.tables.workbook import read_workbook

Source = str | os.PathLike[str]

_HUB_ID = re.compile(r"[A-Za-z0-9][\w-]*/\w[\w.-]*")
_FILE_SUFFIX = re.compile(r"\.[A-Za-z]+\d?$")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old (.xls) or password-protected workbook",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"<?xml": "an XML document",
}


def read_table(
    source: Source, *, sheet: str | None = None, split: str | None = None, expect: Sequence[str] = ()
) -> Table:
    """Read a file or a Hub data set whole.

    Args:
        source: CSV, TSV, xlsx, JSON Lines, Parquet or plain text, gzipped or not; or `org/name`.
        sheet: The sheet of a workbook.
        split: The split of a Hub data set.
        expect: Column specs that the user gave. They help to find the header, separator and sheet.
    """
    return next(iter_tables(source, chunk_rows=sys.maxsize, sheet=sheet, split=split, expect=expect))


def iter_tables(
    source: Source,
    *,
    chunk_rows: int,
    sheet: str | None = None,
    split: str | None = None,
    expect: Sequence[str] = (),
) -> Iterator[Table]:
    """Read as `read_table` does, in one or more tables of the same columns and at most `chunk_rows` rows.

    The call itself checks the whole file, so a fault in its last line is found before any work.
    """
    if chunk_rows < 1:
        raise ValueError(f"chunk_rows must be at least 1, got {chunk_rows}.")
    if is_hub_id(source):
        return _chunks(read_hub_dataset(str(source), split=split), chunk_rows, str(source), None)
    path = Path(source).expanduser()
    try:
        grid = _read_file(path, sheet, expected_names(expect))
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"The file {source} does not exist. Check its path.") from error
    except IsADirectoryError as error:
        raise InputError(f"{source} is a folder. Name a file of texts in it.") from error
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from error
    return _chunks(grid, chunk_rows, path.name, path)


def is_hub_id(source: Source) -> bool:
    """Whether `source` looks like `org/name`, and not like a mistyped path."""
    text = os.fspath(source)
    return bool(_HUB_ID.fullmatch(text)) and not _FILE_SUFFIX.search(text) and not Path(text).parent.exists()


def _read_file(path: Path, sheet: str | None, expected: frozenset[str]) -> Grid:
    """Go by content, because exports often carry the wrong suffix."""
    name = path.name
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    with open_bytes(path) as file:
        magic = file.read(8)
        file.seek(0)
        if magic.startswith(b"PK\x03\x04"):
            return read_workbook(file, name=name, sheet=sheet, expected=expected)
        if magic.startswith(b"PAR1\x15") or (suffix == ".parquet" and magic):
            return read_parquet(file, name=name)
        for start, description in _OTHER_FORMATS.items():
            if magic.startswith(start):
                raise InputError(f"{name} is {description}. Give a CSV, xlsx, JSON Lines or Parquet file.")
        text = open_text(file, name)
        is_json = suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(text.read(4096))
        text.seek(0)
        if is_json:
            return read_json(text, name=name)
        plain = suffix not in (".csv", ".tsv", ".tab", ".psv", ".xls", ".xlsx")
        return read_delimited(read_lines(text, name), name=name, expected=expected, plain=plain)


def _chunks(grid: Grid, size: int, name: str, path: Path | None) -> Iterator[Table]:
    width = len(grid.header)
    chunk = list(islice(grid.rows, size))
    while True:
        rows = [cells + [""] * (width - len(cells)) for _, cells in chunk]
        numbers = [number for number, _ in chunk]
        yield Table(grid.header, rows, name=name, unit=grid.unit, numbers=numbers, path=path)
        if not (chunk := list(islice(grid.rows, size))):
            return
