"""Reads a taxonomy model's answers for many texts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from contrasort.inference.arithmetic import choose_arithmetic
from contrasort.inference.engine import inference
from contrasort.inference.outliers import outlier_columns
from contrasort.inference.settling import ceiling_error, ceiling_slack, confidence_slack, settle
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer, PathDecoder, log_odds

_BLOCK_ROWS = 10_000


def cut(token_ids: TokenIds, limit: int) -> list[Sequence[int]]:
    """What the model's `shorten` does to a batch, for unpadded rows."""
    return [row if len(row) <= limit else [*row[: limit - 1], row[-1]] for row in token_ids]


def embed(model: Model, token_ids: TokenIds, **options: bool) -> np.ndarray:
    """The options are those of `embed_tokens`."""
    return embed_tokens(model, cut(token_ids, model.config.embedded_length), **options)


def batch_logits(
    model: Model, token_ids: TokenIds, embeddings: np.ndarray
) -> Iterator[tuple[list[int], Tensor]]:
    with inference(model):
        for indices, batch in model.batches(token_ids):
            yield indices, model.logits(torch.from_numpy(embeddings[indices]).to(model.device), **batch)


@torch.inference_mode()
def _ceiling(model: Model, embeddings: np.ndarray) -> Tensor:
    blocks = torch.from_numpy(embeddings).split(1024)
    return torch.cat([model.ceiling(block.to(model.device)) for block in blocks]).cpu()


def ceilings_of(model: Model, texts: Sequence[str], *, quantize: bool) -> list[float]:
    """The most confidence that each text may have."""
    token_ids = model.tokenize(texts, max_length=model.reach)
    return _ceiling(model, embed(model, token_ids, quantize=quantize)).tolist()


def answer_tokens(
    model: Model, token_ids: TokenIds, embeddings: np.ndarray, *, top_k: int = 1, min_confidence: float = 0.0
) -> list[Answer]:
    """The model's answers for `token_ids` that are already embedded."""
    decoder, ceiling = PathDecoder(model.config), _ceiling(model, embeddings)
    found: dict[int, Answer] = {}
    for indices, logits in batch_logits(model, token_ids, embeddings):
        answers = decoder(logits, ceiling[indices], top_k=top_k, min_confidence=min_confidence)
        found.update(zip(indices, answers, strict=True))
    return [found[row] for row in range(len(token_ids))]


def _settled_answers(model: Model, token_ids: TokenIds, embeddings: np.ndarray) -> list[Answer]:
    """`answer_tokens` for bfloat16 `embeddings`, with near ties embedded again in float32."""
    config, decoder = model.config, PathDecoder(model.config)
    slope = max(1.0, abs((config.calibration or [1.0])[0]))
    threshold = log_odds(torch.tensor(config.threshold, dtype=torch.float64))

    def deciding(logits: Tensor) -> Tensor:
        """The log-odds that the decoder compares, with each other or with the threshold."""
        by_paths = config.decoding == "paths"
        return log_odds(decoder.probabilities(logits)[1][:, decoder.ends]) if by_paths else logits.cpu()

    found: dict[int, Answer] = {}
    slack, ceiling = np.empty((len(token_ids), 2)), _ceiling(model, embeddings)
    for indices, logits in batch_logits(model, token_ids, embeddings):
        found.update(zip(indices, answers := decoder(logits, ceiling[indices]), strict=True))
        odds, confidence = deciding(logits), np.array([answer.confidence for answer in answers])
        gaps = [confidence_slack(confidence) / slope]
        if config.decoding == "paths" and odds.shape[1] > 1:
            gaps.append(-odds.topk(2).values.diff()[:, 0].numpy())
        if config.decoding != "paths" or config.multi_path:
            gaps.append((odds - threshold).abs().amin(1).numpy())
        slack[indices] = np.column_stack([np.min(gaps, axis=0), ceiling_slack(ceiling[indices], confidence)])

    def rows(items: np.ndarray) -> TokenIds:
        return [token_ids[item] for item in items]

    def error(items: np.ndarray, vectors: np.ndarray) -> tuple[float, float]:
        rounded, true = (
            torch.cat([deciding(logits) for _, logits in batch_logits(model, rows(items), own)])
            for own in (embeddings[items], vectors)
        )
        moved = (true - rounded).gather(1, rounded.topk(min(3, rounded.shape[1])).indices).abs().max()
        return float(moved), ceiling_error(ceiling[items], _ceiling(model, vectors)).max()

    items, vectors = settle(embeddings, slack, lambda items: embed(model, rows(items), exact=True), error)
    found.update(zip(items.tolist(), answer_tokens(model, rows(items), vectors), strict=True))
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
    exact = not quantize and (top_k > 1 or min_confidence > 0)  # These have too many kinds of tie to check.
    for start in range(0, len(distinct), _BLOCK_ROWS):
        some = distinct[start : start + _BLOCK_ROWS]
        token_ids = model.tokenize(some, max_length=model.reach)
        embeddings = embed(model, token_ids, cache=cache, quantize=quantize, exact=exact)
        if exact or choose_arithmetic(model, len(some), quantize=quantize) != "bfloat16":
            answers = answer_tokens(model, token_ids, embeddings, top_k=top_k, min_confidence=min_confidence)
        else:
            answers = _settled_answers(model, token_ids, embeddings)
        found.update(zip(some, answers, strict=True))
    return model.with_given_answers(texts, [found[text] for text in texts])


def flag_texts(
    model: Model, texts: Sequence[str], *, cache: bool = False, quantize: bool = False
) -> dict[str, list[Any]]:
    """What `flag_outliers` adds to `model.predict`, by column."""
    items = {text: item for item, text in enumerate(dict.fromkeys(filter(None, texts)))}
    token_ids = model.tokenize(list(items), max_length=model.reach)

    def exact(some: np.ndarray) -> np.ndarray:
        return embed(model, [token_ids[item] for item in some], exact=True)

    return outlier_columns(
        model,
        embed(model, token_ids, cache=cache, quantize=quantize),
        np.array([items.get(text, -1) for text in texts]),
        exact if choose_arithmetic(model, len(items), quantize=quantize) == "bfloat16" else None,
    )
