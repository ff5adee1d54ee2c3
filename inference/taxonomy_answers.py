"""Reads a taxonomy model's answers for many texts."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from contrasort.inference.engine import inference
from contrasort.inference.text_embedding import Rows, embed_rows
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer, PathDecoder

_BLOCK_ROWS = 10_000


def cut(rows: Rows, limit: int) -> list[Sequence[int]]:
    """What the model's `shorten` does to a batch, for unpadded rows."""
    return [row if len(row) <= limit else [*row[: limit - 1], row[-1]] for row in rows]


def embed(model: Model, rows: Rows, *, cache: bool = False, quantize: bool = False) -> np.ndarray:
    return embed_rows(model, cut(rows, model.config.max_length), cache=cache, quantize=quantize)


def batch_logits(model: Model, rows: Rows, embeddings: np.ndarray) -> Iterator[tuple[list[int], Tensor]]:
    with inference(model):
        for indices, batch in model.batches(rows):
            yield indices, model.logits(torch.from_numpy(embeddings[indices]).to(model.device), **batch)


def answer_rows(
    model: Model, rows: Rows, embeddings: np.ndarray, *, top_k: int = 1, min_confidence: float = 0.0
) -> list[Answer]:
    """The model's answers for token `rows` that are already embedded."""
    decoder = PathDecoder(model.config)
    found: dict[int, Answer] = {}
    for indices, logits in batch_logits(model, rows, embeddings):
        found.update(zip(indices, decoder(logits, top_k=top_k, min_confidence=min_confidence), strict=True))
    return [found[row] for row in range(len(rows))]


def answer_texts(
    model: Model, texts: Sequence[str], *, quantize: bool = False, top_k: int = 1, min_confidence: float = 0.0
) -> list[Answer]:
    """What `model.predict` gives, with each distinct text embedded once, and the embedding sharded."""
    distinct, found = list(dict.fromkeys(filter(None, texts))), {"": Answer([], 0.0, [])}
    for start in range(0, len(distinct), _BLOCK_ROWS):
        some = distinct[start : start + _BLOCK_ROWS]
        rows = model.tokenize(some, max_length=model.reach)
        embeddings = embed(model, rows, quantize=quantize)
        answers = answer_rows(model, rows, embeddings, top_k=top_k, min_confidence=min_confidence)
        found.update(zip(some, answers, strict=True))
    return [found[text] for text in texts]
