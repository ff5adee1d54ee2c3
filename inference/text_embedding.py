"""Embeds many texts: each distinct one once, in batches of similar length."""

from array import array
from collections.abc import Sequence

import numpy as np

from contrasort.inference.arithmetic import choose_arithmetic
from contrasort.inference.embedding import embed_distinct
from contrasort.inference.embedding_cache import content_key
from contrasort.inference.engine import Batch
from contrasort.modeling.modeling_text import TextModel, pad_rows

_SAMPLE_TOKENS = 1024

TokenIds = Sequence[Sequence[int]]


def _content(row: Sequence[int]) -> bytes:
    return (row if isinstance(row, np.ndarray) else array("i", row)).tobytes()


def distinct_texts(model: TextModel, texts: Sequence[str]) -> tuple[list[str], list[list[int]], np.ndarray]:
    """The texts that the encoder can tell apart, their token ids, and each row's index among them or -1."""
    spellings = list(dict.fromkeys(filter(None, texts)))
    item_of_tokens: dict[bytes, int] = {}
    item_of_text = {"": -1}
    items: list[str] = []
    token_ids: list[list[int]] = []
    for text, row in zip(spellings, model.tokenize(spellings), strict=True):
        item_of_text[text] = item_of_tokens.setdefault(_content(row), len(items))
        if item_of_text[text] == len(items):
            items.append(text)
            token_ids.append(row)
    return items, token_ids, np.array([item_of_text[text] for text in texts], np.int64)


def embed_tokens(
    model: TextModel, token_ids: TokenIds, *, cache: bool = False, quantize: bool = False, exact: bool = False
) -> np.ndarray:
    """The encoder's (texts, d) embeddings of unpadded token ids.

    Args:
        cache: Keep them on disk.
        quantize: Use int8 on a CPU, which is faster and slightly inexact.
        exact: Use float32, even where bfloat16 is faster.
    """
    config = model.config
    keys = [content_key(_content(ids)) for ids in token_ids]
    by_key = dict(zip(keys, token_ids, strict=True))
    distinct = list(by_key.values())
    arithmetic = "float32" if exact else choose_arithmetic(model, len(keys), quantize=quantize)

    def sample(items: list[int]) -> list[Batch]:
        rows = [distinct[item][: min(64, config.max_length)] for item in items]
        rows = rows[:: 1 + len(rows) * max(map(len, rows)) // _SAMPLE_TOKENS]
        return [([], pad_rows(rows, pad_id=model.pad_id))]

    settings = {name: getattr(config, name) for name in ("unpooled_tokens", "chunk_frame")}
    settings = {name: value for name, value in settings.items() if value}
    settings |= {"chunk": config.max_length} if config.reads_chunks else {}
    vectors = embed_distinct(
        model,
        list(by_key),
        # Unpadded, a text is rounded alike in any batch, so neither the cache nor sharing changes a result.
        lambda items: model.batches([distinct[item] for item in items], unpadded=arithmetic != "float32"),
        sample=sample,
        unit="text",
        cache=settings if cache and not config.is_static else None,
        arithmetic=arithmetic,
    )
    if len(distinct) == len(keys):
        return vectors
    position = {key: index for index, key in enumerate(by_key)}
    return vectors[[position[key] for key in keys]]
