"""Embeds many texts: each distinct one once, in batches of like length, cached and sharded."""

import logging
from array import array
from collections.abc import Sequence

import numpy as np

from contrasort.inference.embedding_cache import EmbeddingCache, content_key
from contrasort.inference.engine import embed_batches, inference
from contrasort.inference.quantizing import INT8_METHOD
from contrasort.modeling.modeling_text import TextModel
from contrasort.runtime.console import progress_bar
from contrasort.runtime.memory import release_freed_memory
from contrasort.runtime.processes import sharded

logger = logging.getLogger(__name__)

Rows = Sequence[Sequence[int]]
_ROWS_PER_WRITE = 8192


def distinct_texts(model: TextModel, texts: Sequence[str]) -> tuple[list[str], list[list[int]], np.ndarray]:
    """The texts that the encoder can tell apart, their token ids, and each row's index among them or -1."""
    spellings = list(dict.fromkeys(filter(None, texts)))
    item_of_tokens: dict[tuple[int, ...], int] = {}
    item_of_text = {"": -1}
    items: list[str] = []
    rows: list[list[int]] = []
    for text, row in zip(spellings, model.tokenize(spellings), strict=True):
        item_of_text[text] = item_of_tokens.setdefault(tuple(row), len(items))
        if item_of_text[text] == len(items):
            items.append(text)
            rows.append(row)
    return items, rows, np.array([item_of_text[text] for text in texts], np.int64)


def embed_rows(model: TextModel, rows: Rows, *, cache: bool = False, quantize: bool = False) -> np.ndarray:
    """The encoder's (rows, d) float32 embeddings of unpadded token ids, not normalised.

    Args:
        cache: Read and write the disk cache. Worth it only for an encoder that will be met again.
        quantize: Use int8 matrix products on a CPU, which is faster and slightly inexact.
    """
    keys = [content_key(array("i", row).tobytes()) for row in rows]
    distinct = list(dict(zip(keys, rows, strict=True)).items())
    store = None
    if cache:
        store = EmbeddingCache(
            model.encoder, {"pooling": model.config.pooling, "quantize": quantize and INT8_METHOD}
        )
    vectors = sharded(lambda share: _embed_distinct(model, share, store, quantize), distinct)
    release_freed_memory()
    if len(distinct) == len(keys):
        return vectors
    position = {key: index for index, (key, _) in enumerate(distinct)}
    return vectors[[position[key] for key in keys]]


def _embed_distinct(
    model: TextModel,
    items: Sequence[tuple[bytes, Sequence[int]]],
    store: EmbeddingCache | None,
    quantize: bool,
) -> np.ndarray:
    vectors = np.empty((len(items), model.config.embedding_size), np.float32)
    missing: list[int] = []
    for start in range(0, len(items), _ROWS_PER_WRITE):
        keys = [key for key, _ in items[start : start + _ROWS_PER_WRITE]]
        known = store.read(keys) if store else {}
        for index, key in enumerate(keys, start):
            if key in known:
                vectors[index] = known[key]
            else:
                missing.append(index)
    if store and len(missing) < len(items):
        logger.info("Found %s of %s embeddings in the cache.", len(items) - len(missing), len(items))
    if not missing:
        return vectors
    missing.sort(key=lambda index: -len(items[index][1]))
    with (
        inference(model, quantize=quantize),
        progress_bar("Embedding", total=len(missing), unit="text") as bar,
    ):
        for start in range(0, len(missing), _ROWS_PER_WRITE):
            block = np.array(missing[start : start + _ROWS_PER_WRITE])
            for indices, found in embed_batches(model, model.batches([items[index][1] for index in block])):
                vectors[block[indices]] = found
                bar.update(len(indices))
            if store:
                store.write([items[index][0] for index in block], vectors[block])
    return vectors
