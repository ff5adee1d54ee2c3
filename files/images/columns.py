"""Images that are the cells of a table's column."""

import logging
import mmap
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.images.collection import ImageCollection
from contrasort.files.images.folders import named_like_image, starts_like_image
from contrasort.files.tables import Table
from contrasort.files.tables.arrow import column_values
from contrasort.files.tables.text import show_value

logger = logging.getLogger(__name__)


class StoredImages(Sequence[Any]):
    """Encoded images in a temporary file, so that a large table need not fit in memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._entries: list[slice | Path | None] = []
        self._size = 0
        weakref.finalize(self, self._file.close)

    def append(self, image: bytes | Path | None) -> None:
        if isinstance(image, bytes):
            start, self._size = self._size, self._size + self._file.write(image)
            self._entries.append(slice(start, self._size))
        else:
            self._entries.append(image)

    def finish(self) -> None:
        """Call once, after the last `append`. A mapping has no position for threads to fight over."""
        self._file.flush()
        self._content = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ) if self._size else b""

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # An open file cannot be copied or sent to another process.

    def __len__(self) -> int:
        return len(self._entries)

    def __getitem__(self, index: Any) -> Any:
        entry = self._entries[index]
        return self._content[entry] if isinstance(entry, slice) else entry


def image_columns(batch: Any) -> list[str]:
    """The columns of an Arrow batch that hold encoded images, or `datasets` records of them."""
    import pyarrow.types as types

    def is_image(cell: Any) -> bool:
        content, name = _parts(cell)
        return starts_like_image(content) if content is not None else named_like_image(name)

    return [
        name
        for name, column in zip(batch.column_names, batch.columns, strict=True)
        if any(kind(column.type) for kind in (types.is_struct, types.is_binary, types.is_large_binary))
        and any(is_image(cell.as_py()) for cell in column)
    ]


def _parts(cell: Any) -> tuple[bytes | None, str]:
    """A cell's encoded image, and its file name."""
    content, name = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
    return content if isinstance(content, bytes) else None, name if isinstance(name, str) else ""


def read_image_column(batches: Iterator[Any], *, name: str, path: Path | None) -> ImageCollection:
    """Read Arrow batches. In the rows that come back, each image's cell holds its file name, if it has one.

    Args:
        path: The file that is being read. A record with no bytes names an image in or beside its folder.
    """
    first = next(batches, None)
    found = [] if first is None else image_columns(first)
    if first is None or not found:
        raise InputError(f"{name} has no column of images. Give a folder of images, or a table with some.")
    column = "image" if "image" in found else found[0]
    logger.info("Reading images from the column %r.", column)
    position = first.column_names.index(column)
    images, rows, names = StoredImages(), [], []
    for batch in chain([first], batches):
        for record in zip(*column_values(batch), strict=True):
            content, file_name = _parts(record[position])
            beside = (path.parent if path else Path()) / file_name if file_name else None
            images.append(beside if content is None else content)
            rows.append(
                [file_name if at == position else show_value(value) for at, value in enumerate(record)]
            )
            names.append(file_name or f"row {len(rows)}")
    images.finish()
    return ImageCollection(images, Table(first.column_names, rows, name=name, path=path), names)
