"""Takes images as a Python program has them."""

import os
from collections.abc import Mapping
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.images.collection import ImageCollection
from contrasort.files.images.reading import read_images
from contrasort.files.tables import Table


def as_images(X: Any) -> ImageCollection:
    """From a folder, a Parquet file or a Hub data set; or a list, array, pandas or `datasets` column."""
    if isinstance(X, str | os.PathLike):
        return read_images(X)
    if isinstance(X, ImageCollection):
        return X
    if isinstance(X, bytes | Mapping) or not hasattr(X, "__iter__") or hasattr(X, "column_names"):
        raise InputError(f"Expected a folder, or a list or column of images, got one {type(X).__name__}.")
    if getattr(X, "ndim", 1) == 2:
        if X.shape[1] != 1:
            raise InputError(f"Expected one column of images, got a table of shape {tuple(X.shape)}.")
        X = (X.to_numpy() if hasattr(X, "to_numpy") else X)[:, 0]
    if hasattr(X, "column_name") and hasattr(X.features, "decode") and hasattr(X.source, "cast_column"):
        # A `datasets` column would decode every image at once, and stop at the first broken one.
        images = X.source.cast_column(X.column_name, type(X.features)(decode=False))[X.column_name]
    else:
        images = X.to_pylist() if hasattr(X, "to_pylist") else list(X)
    names = [_name(image, number) for number, image in enumerate(images, 1)]
    return ImageCollection(images, Table.from_columns({"path": names}), names)


def _name(image: Any, number: int) -> str:
    path = image.get("path") if isinstance(image, Mapping) else getattr(image, "filename", image)
    return str(path) if isinstance(path, str | os.PathLike) and path else f"image {number}"
