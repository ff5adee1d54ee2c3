"""Embeds many texts: each distinct one once, in batches of similar length."""

from array import array
from collections.abc import Sequence

import numpy as np

from contrasort.inference.embedding import embed_distinct
from contrasort.inference.embedding_cache import content_key
from contrasort.modeling.modeling_text import TextModel

TokenIds = Sequence[Sequence[int]]


def distinct_texts(model: TextModel, texts: Sequence[str]) -> tuple[list[str], list[list[int]], np.ndarray]:
    """The texts that the encoder can tell apart, their token ids, and each row's index among them or -1."""
    spellings = list(dict.fromkeys(filter(None, texts)))
    item_of_tokens: dict[tuple[int, ...], int] = {}
    item_of_text = {"": -1}
    items: list[str] = []
    token_ids: list[list[int]] = []
    for text, row in zip(spellings, model.tokenize(spellings), strict=True):
        item_of_text[text] = item_of_tokens.setdefault(tuple(row), len(items))
        if item_of_text[text] == len(items):
            items.append(text)
            token_ids.append(row)
    return items, token_ids, np.array([item_of_text[text] for text in texts], np.int64)


def embed_tokens(
    model: TextModel, token_ids: TokenIds, *, cache: bool = False, quantize: bool = False
) -> np.ndarray:
    """The encoder's (texts, d) embeddings of unpadded token ids. The options are `embed_distinct`'s."""
    keys = [content_key(array("i", ids).tobytes()) for ids in token_ids]
    by_key = dict(zip(keys, token_ids, strict=True))
    distinct = list(by_key.values())
    vectors = embed_distinct(
        model,
        list(by_key),
        lambda items: model.batches([distinct[item] for item in items]),
        unit="text",
        cache={} if cache else None,
        quantize=quantize,
    )
    if len(distinct) == len(keys):
        return vectors
    position = {key: index for index, key in enumerate(by_key)}
    return vectors[[position[key] for key in keys]]
