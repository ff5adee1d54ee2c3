"""Clusters images."""

import logging
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.estimators.clustering import Clusterer
from contrasort.estimators.fitted import Embedded, Fitted
from contrasort.files.images import ImageCollection, read_images

logger = logging.getLogger(__name__)

_LOGGED_REASONS = 5
_THUMBNAIL_SIDE = 256
# For fewer images, finding the encoder's cache takes about as long as embedding them.
_LEAST_TO_CACHE = 8


class ImageClusterer(Clusterer):
    """Clusters images with Contrastive Clustering.

    `X` is a folder, a Parquet file or a Hub data set; or a list, array, pandas or `datasets` column of
    paths, encoded bytes, PIL images or arrays. The arguments and other attributes are those of `Clusterer`.

    Attributes:
        paths_: What each fitted image is called. For a folder, its path within it, in the order of `labels_`.
        unreadable_: The index of each image that got cluster -1, to the reason.
    """

    _model_type = "contrastive-clustering"

    def _fit(self, X: Any, **settings: Any) -> Fitted:
        from contrasort.trainers.cc.recipe import CCSettings, fit_cc

        images, names, notes = _as_images(X)
        result = fit_cc(images, CCSettings(**settings))
        result.clustering.notes = [*notes, *result.clustering.notes]
        fields = {"items": names, "reasons": result.reasons, "thumbnail": partial(_thumbnail, images)}
        return Fitted(result.clustering, result.item_of_row, fields, _reason_column(result.reasons, names))

    def _adopt(self, fitted: Fitted) -> None:
        super()._adopt(fitted)
        self.paths_, self.unreadable_ = list(fitted.report_fields["items"]), fitted.report_fields["reasons"]

    def _embed(self, X: Any, *, cache: bool = False) -> Embedded:
        from contrasort.inference.image_embedding import distinct_images, embed_images

        images, names, _ = _as_images(X)
        cache = cache or len(images) >= _LEAST_TO_CACHE
        found, vectors = embed_images(
            self.model_, distinct_images(images), cache=cache, quantize=self.quantize
        )
        fields = {"items": names, "reasons": found.reasons, "thumbnail": partial(_thumbnail, images)}
        return Embedded(vectors, None, found.inverse, fields, _reason_column(found.reasons, names))


def _as_images(X: Any) -> tuple[Sequence[Any], Sequence[str], Sequence[str]]:
    """The images, their names, and any notes from finding them."""
    if isinstance(X, str | os.PathLike):
        X = read_images(X)
    if isinstance(X, ImageCollection):
        return X.images, X.names, X.notes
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
    return images, [_name(image, number) for number, image in enumerate(images, 1)], ()


def _name(image: Any, number: int) -> str:
    path = image.get("path") if isinstance(image, Mapping) else getattr(image, "filename", image)
    return str(path) if isinstance(path, str | os.PathLike) and path else f"image {number}"


def _reason_column(reasons: Mapping[int, str], names: Sequence[str]) -> dict[str, list[Any]]:
    """The output column that says why a row has no cluster. The first few are logged too."""
    for row, reason in list(reasons.items())[:_LOGGED_REASONS]:
        logger.warning("Cannot use %r: %s.", names[row], reason)
    if len(reasons) > _LOGGED_REASONS:
        logger.warning("%s more images cannot be used.", f"{len(reasons) - _LOGGED_REASONS:,}")
    return {"reason": [reasons.get(row, "") for row in range(len(names))]}


def _thumbnail(images: Sequence[Any], row: int) -> Any:
    from contrasort.modeling.image_decoding import UnreadableImage, decode_image

    try:
        image = decode_image(images[int(row)], draft_side=_THUMBNAIL_SIDE)
    except UnreadableImage:
        return None
    image.thumbnail((2 * _THUMBNAIL_SIDE, 2 * _THUMBNAIL_SIDE))
    return image
