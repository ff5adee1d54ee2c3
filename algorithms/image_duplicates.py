"""Finds images that copy earlier ones, by their pixels. Embeddings confuse copies with similar photos."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image

# Copies are compared at half the smaller one's resolution, where resampling leaves little trace, up to this.
SIDE = 128
_THUMBNAIL = 8
_PATCH = 4
_CANDIDATES = 4
_KEPT_DECODED = 512
_MOST_STRETCH = 0.03
# In levels of 255: the largest difference of thumbnails, and the largest root-mean-reduced one of a patch.
_MOST_DIFFERENCE = 20
# Dark or pale images differ little anywhere, so the whole difference is held to a share of the contrast.
_SHARE_OF_CONTRAST = 0.25
_LEAST_CONTRAST = 8


class Picture(NamedTuple):
    """An image, reduced to compare it."""

    size: tuple[int, int]
    reduced: Image.Image
    thumbnail: np.ndarray


def picture(image: Image.Image) -> Picture:
    """Of an RGB image."""
    reduced = image.resize(
        (min(image.width, 2 * SIDE), min(image.height, 2 * SIDE)), Image.Resampling.BILINEAR
    )
    return Picture(image.size, reduced, _pixels(reduced, _THUMBNAIL).ravel().astype(np.int16))


def image_originals(pictures: Iterable[Picture | None], again: Callable[[int], Picture | None]) -> np.ndarray:
    """For each picture, the index of the first that it copies, or -1. None copies nothing.

    Only originals enter the index of thumbnails, so that no chain of small changes drifts.

    Args:
        again: Gives an earlier picture by its index, since they are too large to keep.
    """
    from usearch.index import Index

    index = Index(ndim=3 * _THUMBNAIL**2, metric="l2sq", dtype="f32")
    thumbnails: dict[int, np.ndarray] = {}
    again, originals = lru_cache(_KEPT_DECODED)(again), []

    def original_of(own: Picture) -> int:
        nearest = index.search(own.thumbnail.astype(np.float32), _CANDIDATES, threads=1).keys
        for other in sorted(nearest.tolist()):
            if np.abs(own.thumbnail - thumbnails[other]).max() <= _MOST_DIFFERENCE:
                earlier = again(other)
                if earlier is not None and _look_the_same(own, earlier):
                    return other
        return -1

    for place, own in enumerate(pictures):
        originals.append(-1 if own is None else original_of(own))
        if own is not None and originals[-1] < 0:
            thumbnails[place] = own.thumbnail
            index.add(place, own.thumbnail.astype(np.float32), threads=1)
    return np.array(originals, np.int64)


def _look_the_same(first: Picture, second: Picture) -> bool:
    shortest = min(*first.size, *second.size)
    stretch = first.size[0] * second.size[1] / (first.size[1] * second.size[0])
    if abs(np.log(stretch)) > _MOST_STRETCH + 1 / shortest:  # Sizes are rounded to whole pixels.
        return False
    patches = int(np.clip(shortest // 2, _THUMBNAIL, SIDE)) // _PATCH
    one, other = (_pixels(own.reduced, patches * _PATCH, "YCbCr") for own in (first, second))
    squares = ((one - other) ** 2).reshape(patches, _PATCH, patches, _PATCH, 3).mean(axis=(1, 3))
    contrast = max(one[..., 0].std(), other[..., 0].std(), _LEAST_CONTRAST)
    return bool(
        np.sqrt(squares.max()) <= _MOST_DIFFERENCE
        and np.sqrt(squares[..., 0].mean()) <= _SHARE_OF_CONTRAST * contrast
    )


def _pixels(image: Image.Image, side: int, mode: str = "RGB") -> np.ndarray:
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR).convert(mode), np.float32)
