"""Parquet files and Hub data sets."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from contrasort.configuration.errors import InputError
from contrasort.files.hub_datasets import load_hub_dataset
from contrasort.files.tables.rows import Grid
from contrasort.files.tables.text import quoted, show_value
from contrasort.files.tables.unpacking import too_large, unpacked_limit

logger = logging.getLogger(__name__)


def column_values(batch: Any) -> list[list[Any]]:
    """Each column of an Arrow batch as Python values, with class numbers as their names."""
    import pyarrow

    features = {}
    with suppress(KeyError, TypeError, ValueError):
        features = dict(json.loads(batch.schema.metadata[b"huggingface"])["info"]["features"])

    def values(column: Any) -> list[Any]:
        if column.type in (pyarrow.float32(), pyarrow.float16()):  # As a double, 19.99 would gain digits.
            return [str(x) if x == x else None for x in column.to_numpy(zero_copy_only=False)]
        try:
            return column.to_pylist()
        except (OverflowError, ValueError):  # Python's dates end in 9999, and have no nanoseconds.
            return column.cast(pyarrow.string()).to_pylist()

    return [_named(values(batch[at]), features.get(name)) for at, name in enumerate(batch.column_names)]


def _named(value: Any, feature: Any) -> Any:
    feature = feature[0] if isinstance(feature, list) and feature else feature
    names = feature.get("feature", feature).get("names") if isinstance(feature, dict) else None
    if not isinstance(names, list):
        return value
    if isinstance(value, list):
        return [_named(item, feature) for item in value]
    return names[value] if isinstance(value, int) and 0 <= value < len(names) else None


def read_batches(header: list[str], batches: Iterable[Any], grid: Grid) -> Grid:
    grid.header = header
    records = (record for batch in batches for record in zip(*column_values(batch), strict=True))
    return grid.fill(enumerate(([*map(show_value, record)] for record in records), 1))


@contextmanager
def parquet_batches(file: IO[bytes], name: str, rows: int) -> Iterator[tuple[list[str], Iterator[Any]]]:
    """A Parquet file's columns and Arrow batches."""
    import pyarrow
    import pyarrow.parquet

    limit = unpacked_limit(file.seek(0, 2))
    try:
        parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        rows = min(rows, _rows_within(parquet.metadata, limit, name))
        header = [column for column in parquet.schema_arrow.names if not column.startswith("__index_level_")]
        batches = parquet.iter_batches(rows, columns=header, use_threads=False)
        yield header, (batch.replace_schema_metadata(parquet.schema_arrow.metadata) for batch in batches)
    except pyarrow.ArrowException as error:
        raise InputError(f"{name} is a damaged Parquet file ({error}). Export it again.") from error


def _rows_within(metadata: Any, limit: int, name: str) -> int:
    """A batch size that stays under `limit` bytes, even if every row repeats its column's longest value."""
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [[group.column(at) for at in range(group.num_columns)] for group in groups]
    if sum(own.total_uncompressed_size + own.num_values for group in chunks for own in group) > limit:
        raise too_large(name)
    longest = (
        sum(
            own.total_uncompressed_size * own.num_values // max(group.num_rows, 1)
            for own in columns
            if own.physical_type == "BYTE_ARRAY"
        )
        for group, columns in zip(groups, chunks, strict=True)
    )
    return max(1, limit // max(1, *longest, 1))


def hub_batches(repo_id: str, split: str | None, rows: int) -> tuple[list[str], Iterator[Any]]:
    """The columns and Arrow batches of one split of a Hub data set."""
    splits = load_hub_dataset(repo_id)
    if split is None and (len(splits) == 1 or "train" in splits):
        split = "train" if "train" in splits else next(iter(splits))
        if len(splits) > 1:
            logger.warning("%s: reading the split 'train'. Choose another with --split.", repo_id)
    if split not in splits:
        raise InputError(f"{repo_id} has the splits {quoted(splits)}. Choose one with --split.")
    data = splits[split]
    metadata = data.features.arrow_schema.metadata
    tables = (table.replace_schema_metadata(metadata) for table in data.with_format("arrow").iter(rows))
    return data.column_names, (batch for table in tables for batch in table.to_batches())
