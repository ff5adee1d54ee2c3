"""Embeds many images: each distinct one once, decoded ahead of the model, cached and sharded."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch.distributed as dist

from contrasort.configuration.errors import InputError
from contrasort.inference.embedding_cache import EmbeddingCache, content_key
from contrasort.inference.engine import embed_batches, inference
from contrasort.inference.quantizing import INT8_METHOD
from contrasort.modeling.image_decoding import UnreadableImage, decode_image, image_source, open_source
from contrasort.modeling.modeling_image import ImageModel, read_ahead
from contrasort.runtime.console import progress_bar
from contrasort.runtime.processes import from_every_process, process_count

logger = logging.getLogger(__name__)

_IMAGES_PER_WRITE = 256  # An interrupted run loses no more than these.
_WINDOW = 32
CHANGED_MEANWHILE = (
    "An image that could be read at first no longer can. Leave the images as they are during training, "
    "and run the command again."
)


class Selection(Sequence[Any]):
    """Some of `images`, none of which is fetched until it is asked for."""

    def __init__(self, images: Sequence[Any], indices: Sequence[int]) -> None:
        self.images = images
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, position: Any) -> Any:
        return self.images[int(self.indices[position])]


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
        return DistinctImages(Selection(self.images, indices), keys, np.arange(len(keys)), {})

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
        return DistinctImages(Selection(self.images, kept), keys, renumbered[self.inverse], reasons)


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
    return DistinctImages(Selection(images, firsts), list(positions), inverse, reasons)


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
    return Selection(images, kept)


def image_cache(model: ImageModel, *, quantize: bool = False) -> EmbeddingCache:
    """The cache of this encoder, with this pooling and preprocessing."""
    settings = {
        "pooling": model.config.pooling,
        "quantize": quantize and INT8_METHOD,
        "pixels": model.preprocessor.to_dict(),
    }
    return EmbeddingCache(model.encoder, settings)


def embed_images(
    model: ImageModel, distinct: DistinctImages, *, cache: bool = False, quantize: bool = False
) -> tuple[DistinctImages, np.ndarray]:
    """Return the images that could be decoded, and their (images, d) float32 embeddings.

    Args:
        cache: Read and write the disk cache. Worth it only for an encoder that will be met again.
        quantize: Use int8 matrix products on a CPU, which is faster and slightly inexact.
    """
    store = image_cache(model, quantize=quantize) if cache else None
    count = process_count()
    share = range(dist.get_rank() if count > 1 else 0, len(distinct), count)
    vectors = np.empty((len(distinct), model.config.embedding_size), np.float32)
    failures: dict[int, str] = {}
    for rank, (part, failed) in enumerate(
        from_every_process(_embed(model, distinct, share, store, quantize))
    ):
        vectors[rank::count] = part
        failures |= failed
    return distinct.without(failures), np.delete(vectors, list(failures), axis=0) if failures else vectors


def embed_again(model: ImageModel, readable: DistinctImages) -> np.ndarray:
    """The embeddings, after some training, of images that `embed_images` has already decoded once."""
    found, vectors = embed_images(model, readable)
    if len(found) < len(readable):
        raise InputError(CHANGED_MEANWHILE)
    return vectors


def _embed(
    model: ImageModel, distinct: DistinctImages, share: range, store: EmbeddingCache | None, quantize: bool
) -> tuple[np.ndarray, dict[int, str]]:
    keys = [distinct.keys[index] for index in share]
    vectors = np.zeros((len(keys), model.config.embedding_size), np.float32)
    known = store.read(keys) if store else {}
    missing = [place for place, key in enumerate(keys) if key not in known]
    for place, key in enumerate(keys):
        if key in known:
            vectors[place] = known.pop(key)
    if len(missing) < len(keys):
        logger.info("Found %s of %s embeddings in the cache.", len(keys) - len(missing), len(keys))
    if not missing:
        return vectors, {}
    wanted = [share[place] for place in missing]
    reasons: dict[int, str] = {}
    unsaved: list[int] = []

    def save() -> None:
        if store and unsaved:
            store.write([keys[place] for place in unsaved], vectors[unsaved])
        unsaved.clear()

    with (
        inference(model, quantize=quantize),
        progress_bar("Embedding", total=len(wanted), unit="image") as bar,
    ):
        try:
            batches = model.batches(Selection(distinct.images, wanted), reasons=reasons)
            for indices, found in embed_batches(model, batches):
                places = [missing[index] for index in indices]
                vectors[places] = found
                unsaved += places
                bar.update(len(places))
                if len(unsaved) >= _IMAGES_PER_WRITE:
                    save()
        finally:
            save()
    return vectors, {wanted[index]: reason for index, reason in reasons.items()}
