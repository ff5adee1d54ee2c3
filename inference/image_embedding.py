"""Embeds many images: each distinct one once, decoded ahead of the model."""

import hashlib
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from torch.utils.data import Subset

from contrasort.configuration.errors import InputError
from contrasort.inference.arithmetic import choose_arithmetic
from contrasort.inference.embedding import embed_distinct
from contrasort.inference.embedding_cache import content_key
from contrasort.inference.engine import Batch
from contrasort.modeling.image_decoding import UnreadableImage, decode_image, image_source, open_source
from contrasort.modeling.modeling_image import ImageModel, read_ahead
from contrasort.runtime.console import progress_bar
from contrasort.runtime.processes import from_every_process

logger = logging.getLogger(__name__)

_WINDOW = 32
_DECODING = 2  # In the cache's key. Raise it when a file comes to give other pixels.
CHANGED_MEANWHILE = (
    "An image that could be read at first no longer can. Leave the images as they are during training, "
    "and run the command again."
)


def select(images: Sequence[Any], indices: Sequence[int]) -> Sequence[Any]:
    """Some of `images`, none of which is fetched until it is asked for."""
    return cast(Sequence[Any], Subset(cast(Any, images), indices))


@dataclass(frozen=True, eq=False)
class DistinctImages:
    """The different, readable images among some items.

    Attributes:
        images: One of each. Copies of a file are one image.
        keys: Each one's content, hashed.
        inverse: (items,); each item's index in `images`, or -1 if it is unreadable.
        reasons: An unreadable item's index to the cause.
    """

    images: Sequence[Any]
    keys: Sequence[bytes]
    inverse: np.ndarray
    reasons: dict[int, str]

    def __len__(self) -> int:
        return len(self.keys)

    def only(self, indices: Sequence[int]) -> "DistinctImages":
        """Some of `images`, as items of their own."""
        keys = [self.keys[index] for index in indices]
        return DistinctImages(select(self.images, indices), keys, np.arange(len(keys)), {})

    def without(self, failures: dict[int, str]) -> "DistinctImages":
        """The same, less the images that failed to decode, given by their index in `images`."""
        if not failures:
            return self
        kept = [index for index in range(len(self)) if index not in failures]
        renumbered = np.full(len(self) + 1, -1)
        renumbered[kept] = range(len(kept))
        found = {
            item: failures[index] for item, index in enumerate(self.inverse.tolist()) if index in failures
        }
        reasons = dict(sorted((self.reasons | found).items()))
        keys = [self.keys[index] for index in kept]
        return DistinctImages(select(self.images, kept), keys, renumbered[self.inverse], reasons)


def distinct_images(images: Sequence[Any]) -> DistinctImages:
    """Find the copies among `images`. Files are read, and not yet decoded."""
    positions: dict[bytes, int] = {}
    firsts: list[int] = []
    inverse = np.full(len(images), -1)
    reasons = {}
    with progress_bar("Reading", total=len(images), unit="image") as bar:
        for index, key in enumerate(read_ahead(_key_or_reason, images, window=_WINDOW)):
            if isinstance(key, str):
                reasons[index] = key
            else:
                inverse[index] = positions.setdefault(key, len(positions))
                firsts += [index] * (len(firsts) < len(positions))
            bar.update()
    return DistinctImages(select(images, firsts), list(positions), inverse, reasons)


def _key_or_reason(item: Any) -> bytes | str:
    source = image_source(item)
    try:
        if isinstance(source, str | os.PathLike | bytes | bytearray | memoryview):
            with open_source(source) as file:
                return hashlib.file_digest(file, "sha256").digest()[:16]  # type: ignore[call-overload]
        image = decode_image(source)
        return content_key(repr(image.size).encode() + image.tobytes())
    except UnreadableImage as error:
        return str(error)
    except OSError as error:
        return f"cannot be read: {error.strerror or error}"


def readable_images(images: Sequence[Any]) -> Sequence[Any]:
    """Those of `images` that decode, for training on images that are never embedded."""

    def decodes(item: Any) -> bool:
        try:
            return bool(decode_image(item, draft_side=1))
        except UnreadableImage:
            return False

    kept = [index for index, good in enumerate(read_ahead(decodes, images, window=_WINDOW)) if good]
    if len(kept) < len(images):
        logger.warning("Left out %s unreadable images of %s.", len(images) - len(kept), len(images))
    return select(images, kept)


def embed_images(
    model: ImageModel,
    distinct: DistinctImages,
    *,
    cache: bool = False,
    quantize: bool = False,
    exact: bool = False,
) -> tuple[DistinctImages, np.ndarray]:
    """The images that could be decoded, and their embeddings. The options are `embed_tokens`'s."""
    wanted: list[int] = []
    reasons: dict[int, str] = {}

    def batches(items: list[int]) -> Iterator[Batch]:
        wanted.extend(items)
        return model.batches(select(distinct.images, items), reasons=reasons)

    vectors = embed_distinct(
        model,
        distinct.keys,
        batches,
        sample=lambda items: model.batches(select(distinct.images, items[:: 1 + len(items) // 4])),
        unit="image",
        cache={"pixels": model.preprocessor.to_dict(), "decoding": _DECODING} if cache else None,
        arithmetic="float32" if exact else choose_arithmetic(model, len(distinct), quantize=quantize),
    )
    shares = from_every_process({wanted[place]: reason for place, reason in reasons.items()})
    failures = {item: reason for share in shares for item, reason in share.items()}
    return distinct.without(failures), np.delete(vectors, list(failures), axis=0) if failures else vectors


def embed_again(model: ImageModel, readable: DistinctImages, *, exact: bool = False) -> np.ndarray:
    """The embeddings of images that `embed_images` has already decoded once."""
    found, vectors = embed_images(model, readable, exact=exact)
    if len(found) < len(readable) or (exact and found.reasons):
        raise InputError(CHANGED_MEANWHILE)
    return vectors
