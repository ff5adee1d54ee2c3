"""Formats whose rows are records with typed values: JSON, Parquet and Hub data sets."""

import json
import logging
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

from contrasort.configuration.errors import InputError
from contrasort.files.hub_datasets import load_hub_dataset
from contrasort.files.tables.decoding import read_lines
from contrasort.files.tables.grid import MAX_COLUMNS, Grid, Row, check_cells, spool
from contrasort.files.tables.text import fold, is_missing, quoted

logger = logging.getLogger(__name__)


class _TypedFloat(float):
    """A JSON number that remembers its spelling, so that 1.50 does not come back as 1.5."""

    def __init__(self, typed: str) -> None:
        self.typed = typed

    def __str__(self) -> str:
        return self.typed


_DECODER = json.JSONDecoder(parse_float=_TypedFloat, strict=False)


def show_value(value: object) -> str:
    """A typed value as a cell. Lists and objects become JSON."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=show_value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"({len(value)} bytes)"
    return str(value)


def read_json(text: IO[str], *, name: str) -> Grid:
    """Read JSON Lines, or one JSON document that holds a list of records."""
    start = text.read(1 << 16).lstrip()
    text.seek(0)
    first_line = start.partition("\n")[0].strip()
    if start.startswith("[") or first_line == "{" or first_line == start.strip():
        try:
            document = _DECODER.decode(text.read())
        except (ValueError, RecursionError) as error:
            if first_line in ("[", "{"):
                raise InputError(f"{name} is not valid JSON: {error}. Correct it there.") from error
            text.seek(0)
        else:
            return _from_records(enumerate(_listed(document), 1), name, "record")
    return _from_records(_json_lines(read_lines(text, name), name), name, "line")


def _listed(document: Any) -> list[Any]:
    if isinstance(document, list):
        return document
    if isinstance(document, dict) and "text" not in document:
        lists = [v for v in document.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            return lists[0]
    return [document]


def _json_lines(lines: Iterable[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield number, _DECODER.decode(line.strip().removesuffix(","))
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {name} is not valid JSON ({getattr(error, 'msg', error)}). "
                    "Each line must hold one whole object."
                ) from error


def _from_records(records: Iterable[tuple[int, Any]], name: str, unit: str) -> Grid:
    header: list[str] = []
    positions: dict[str, int] = {}
    folded: dict[str, str] = {}

    def rows() -> Iterator[Row]:
        for number, record in records:
            if isinstance(record, str) or record is None:
                record = {"text": record}
            if not isinstance(record, dict):
                raise InputError(
                    f"{unit.capitalize()} {number} of {name} is not an object. "
                    'Write each row as {"text": "..."}.'
                )
            for key in (key for key in record if key not in positions):
                twin = folded.setdefault(fold(key), key)
                if twin in record:
                    positions[key] = len(header)
                    header.append(key)
                else:  # The same column, spelled differently in this row.
                    positions[key] = positions[twin]
            if len(header) > MAX_COLUMNS:
                raise InputError(f"{name} has over {MAX_COLUMNS:,} different keys. Write one object a row.")
            cells = [""] * len(header)
            for key, value in record.items():
                if cells[positions[key]]:
                    raise InputError(f"{unit.capitalize()} {number} of {name} has {key!r} twice. Rename one.")
                cells[positions[key]] = show_value(value)
            yield number, cells

    spooled = spool(rows(), name, unit)
    if not header:
        raise InputError(f"{name} is empty.")
    return Grid(header, spooled, unit)


def _from_batches(header: list[str], batches: Iterable[Any], name: str) -> Grid:
    """Read Arrow batches, whose columns are known in advance."""

    def rows() -> Iterator[Row]:
        values = (zip(*(column.to_pylist() for column in batch.columns), strict=True) for batch in batches)
        for number, record in enumerate(chain.from_iterable(values), 1):
            row = number, [show_value(value) for value in record]
            check_cells(row, name, "row")
            yield row

    return Grid(header, rows(), "row")


def read_parquet(file: IO[bytes], *, name: str) -> Grid:
    import pyarrow
    import pyarrow.parquet

    try:
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        header = [column for column in parquet.schema_arrow.names if not column.startswith("__index_level_")]
        grid = _from_batches(header, parquet.iter_batches(1024, columns=header, use_threads=False), name)
        return Grid(header, spool(grid.rows, name, grid.unit), grid.unit)
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Export it again.") from error


def hub_batches(repo_id: str, *, split: str | None) -> tuple[list[str], Iterator[Any]]:
    """The columns and Arrow batches of one split of a Hub data set, with class numbers as their names."""
    import datasets
    import pyarrow

    splits = load_hub_dataset(repo_id)
    if split is None and (len(splits) == 1 or "train" in splits):
        split = "train" if "train" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s: reading the split 'train'. Choose another with --split.", repo_id)
    if split not in splits:
        raise InputError(f"{repo_id} has the splits {quoted(splits)}. Choose one with --split.")
    data = splits[split]

    def batches() -> Iterator[Any]:
        for batch in data.with_format("arrow").iter(1024):
            for position, (column, feature) in enumerate(data.features.items()):
                if isinstance(feature, datasets.ClassLabel):
                    names = dict(enumerate(feature.names))
                    cells = pyarrow.array([names.get(number) for number in batch[column].to_pylist()])
                    batch = batch.set_column(position, column, cells)
            yield batch

    return data.column_names, batches()


def read_hub_dataset(repo_id: str, *, split: str | None) -> Grid:
    return _from_batches(*hub_batches(repo_id, split=split), repo_id)
