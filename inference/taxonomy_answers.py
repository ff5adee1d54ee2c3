"""Reads a taxonomy model's answers for many texts."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from contrasort.inference.engine import inference
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer, PathDecoder

_BLOCK_ROWS = 10_000


def cut(token_ids: TokenIds, limit: int) -> list[Sequence[int]]:
    """What the model's `shorten` does to a batch, for unpadded rows."""
    return [row if len(row) <= limit else [*row[: limit - 1], row[-1]] for row in token_ids]


def embed(model: Model, token_ids: TokenIds, *, cache: bool = False, quantize: bool = False) -> np.ndarray:
    return embed_tokens(model, cut(token_ids, model.config.max_length), cache=cache, quantize=quantize)


def batch_logits(
    model: Model, token_ids: TokenIds, embeddings: np.ndarray
) -> Iterator[tuple[list[int], Tensor]]:
    with inference(model):
        for indices, batch in model.batches(token_ids):
            yield indices, model.logits(torch.from_numpy(embeddings[indices]).to(model.device), **batch)


def answer_tokens(
    model: Model, token_ids: TokenIds, embeddings: np.ndarray, *, top_k: int = 1, min_confidence: float = 0.0
) -> list[Answer]:
    """The model's answers for `token_ids` that are already embedded."""
    decoder = PathDecoder(model.config)
    found: dict[int, Answer] = {}
    for indices, logits in batch_logits(model, token_ids, embeddings):
        found.update(zip(indices, decoder(logits, top_k=top_k, min_confidence=min_confidence), strict=True))
    return [found[row] for row in range(len(token_ids))]


def answer_texts(
    model: Model,
    texts: Sequence[str],
    *,
    cache: bool = False,
    quantize: bool = False,
    top_k: int = 1,
    min_confidence: float = 0.0,
) -> list[Answer]:
    """What `model.predict` gives, with each distinct text embedded once, and the embedding sharded."""
    distinct, found = list(dict.fromkeys(filter(None, texts))), {"": Answer([], 0.0, [])}
    for start in range(0, len(distinct), _BLOCK_ROWS):
        some = distinct[start : start + _BLOCK_ROWS]
        token_ids = model.tokenize(some, max_length=model.reach)
        embeddings = embed(model, token_ids, cache=cache, quantize=quantize)
        answers = answer_tokens(model, token_ids, embeddings, top_k=top_k, min_confidence=min_confidence)
        found.update(zip(some, answers, strict=True))
    return [found[text] for text in texts]
