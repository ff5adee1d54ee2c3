"""The embedding loop of texts and images: sharded among processes, and cached on disk."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from contrasort.inference.arithmetic import Arithmetic
from contrasort.inference.embedding_cache import EmbeddingCache
from contrasort.inference.engine import Batch, inference
from contrasort.inference.sharing import embed_shared
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.console import progress_bar
from contrasort.runtime.memory import release_freed_memory
from contrasort.runtime.processes import sharded

logger = logging.getLogger(__name__)

_SAMPLED = 48
_SECONDS_BETWEEN_WRITES = 10  # A killed run loses no more work than this.


def embed_distinct(
    model: ContrasortModel,
    keys: Sequence[bytes],
    batches: Callable[[list[int]], Iterable[Batch]],
    *,
    sample: Callable[[list[int]], Iterable[Batch]],
    unit: str,
    cache: Mapping[str, object] | None,
    arithmetic: Arithmetic,
) -> np.ndarray:
    """The (items, d) float32 embeddings of distinct items, not normalised. Every process must call it.

    Args:
        keys: Each item's content, hashed.
        batches: Gives model inputs for the listed items, each batch with its places in that list. An item
            that it leaves out gets zeros.
        sample: Gives one batch of some of the listed items, from which int8 takes its scales.
        cache: Preprocessor settings that change an embedding, as part of the cache key. None disables the
            disk cache, which helps only if the same encoder is used again.
    """
    store = None
    if cache is not None:
        settings = {
            "pooling": model.config.pooling,
            "quantize": arithmetic != "float32" and arithmetic,
            **cache,
        }
        if model.config.after_pooling:
            settings["after_pooling"] = model.config.after_pooling
        store = EmbeddingCache(model.encoder, settings)

    def embed(share: Sequence[int]) -> np.ndarray:
        own_keys = [keys[item] for item in share]
        vectors = np.zeros((len(share), model.config.embedding_size), np.float32)
        missing = store.fill(own_keys, vectors) if store else list(range(len(share)))
        if 0 < len(missing) < len(share):
            logger.info("Found %s of %s embeddings in the cache.", len(share) - len(missing), len(share))
        if not missing:
            return vectors
        unsaved: list[int] = []
        saved_at = time.monotonic()

        def save() -> None:
            if store and unsaved:
                store.write([own_keys[place] for place in unsaved], vectors[unsaved])
            unsaved.clear()

        spread = list(range(0, len(keys), 1 + len(keys) // _SAMPLED)) if arithmetic == "int8" else []
        first = next(iter(sample(spread)), None) if spread else None
        wanted = batches([share[place] for place in missing])
        with inference(model), progress_bar("Embedding", total=len(missing), unit=unit) as bar:
            try:
                for indices, found in embed_shared(model, arithmetic, first, wanted):
                    places = [missing[index] for index in indices]
                    vectors[places] = found
                    unsaved += places
                    bar.update(len(places))
                    if time.monotonic() > saved_at + _SECONDS_BETWEEN_WRITES:
                        save()
                        saved_at = time.monotonic()
            finally:
                save()
        return vectors

    vectors = sharded(embed, range(len(keys)))
    release_freed_memory()
    return vectors
