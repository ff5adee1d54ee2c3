"""Chooses a reader for a source of images: a folder, one file, a Parquet file or a Hub data set."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.images.collection import ImageCollection
from contrasort.files.images.columns import image_columns, read_image_column
from contrasort.files.images.folders import is_image_file, read_folder
from contrasort.files.tables import Table
from contrasort.files.tables.arrow import hub_batches, parquet_batches
from contrasort.files.tables.folder import is_text_file
from contrasort.files.tables.reading import is_hub_id
from contrasort.files.walking import walk

logger = logging.getLogger(__name__)

Source = str | os.PathLike[str]
_BATCH_ROWS = 64


def holds_images(source: Source, *, split: str | None = None) -> bool:
    """Whether `source` is a folder with images, an image file, or a table with a column of images."""
    path = Path(source).expanduser()
    if path.is_dir():
        return any(map(is_image_file, walk(path, {}))) or not any(map(is_text_file, walk(path, {})))
    if path.is_file() and is_image_file(path):
        return True
    if not (is_hub_id(source) or _is_parquet(path)):
        return False
    return any(map(image_columns, islice(_batches(source, split), 1)))


def read_images(source: Source, *, split: str | None = None) -> ImageCollection:
    """Find the images in `source`. None is decoded yet, so a broken one is not an error here.

    Args:
        source: A folder, which is searched to any depth; one image file; or a Parquet file or Hub data
            set with a column of images.
        split: The split of a Hub data set.
    """
    found = _read(source, split)
    logger.info("Read %s images of %s.", f"{len(found.images):,}", source)
    return found


def _read(source: Source, split: str | None) -> ImageCollection:
    path = Path(source).expanduser()
    if path.is_dir():
        return read_folder(path)
    if is_hub_id(source):
        return read_image_column(_batches(source, split), name=str(source), path=None)
    if not path.exists():
        raise InputError(f"The folder or file {source} does not exist. Check its path.")
    if _is_parquet(path):
        return read_image_column(_batches(source, split), name=path.name, path=path)
    if is_image_file(path):
        return ImageCollection([path], Table(["path"], [[path.name]], path=path), [path.name], path.parent)
    raise InputError(f"{source} holds no images. Give a folder of images, or a Parquet file with some.")


def _is_parquet(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(5) == b"PAR1\x15"
    return False


def _batches(source: Source, split: str | None) -> Iterator[Any]:
    if is_hub_id(source):
        yield from hub_batches(str(source), split, _BATCH_ROWS)[1]
        return
    path = Path(source).expanduser()
    with path.open("rb") as file, parquet_batches(file, path.name, _BATCH_ROWS) as (_, batches):
        yield from batches
