"""Attention in bfloat16 as plain products, which take half the time of torch's fused CPU kernel."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

_NAME = "contrasort_plain"
_PLAIN = ("bert", "distilbert", "roberta", "xlm-roberta", "dinov2", "vit")  # These add no bias to the scores.
_TOKENS_AT_ONCE = 512  # Their scores stay in cache.


def _attend(
    _: Any, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, *, scaling: float, **__: Any
) -> tuple[Tensor, None]:
    """From (batch, heads, tokens, size) each, to (batch, tokens, heads, size). `mask` is False at padding."""
    results, step = [], max(1, _TOKENS_AT_ONCE // keys.shape[2])
    for some in (slice(start, start + step) for start in range(0, len(keys), step)):
        # Centring the keys changes no softmax, and keeps the scores small enough for bfloat16's three digits.
        centred = keys[some] - keys[some].mean(2, keepdim=True)
        scores = centred @ (queries[some] * scaling).mT  # A key to a row: a short row's softmax is slow.
        if mask is not None:
            scores.masked_fill_(~mask[some].mT, torch.finfo(scores.dtype).min)
        results.append((scores.softmax(2).mT @ values[some]).transpose(1, 2))
    return torch.cat(results), None


def use_plain_attention(config: Any) -> None:
    """Switch the encoder that has this config, if it is of a plain kind and attends both ways."""
    if config.model_type in _PLAIN and not getattr(config, "is_decoder", False):
        AttentionInterface.register(_NAME, _attend)
        AttentionMaskInterface.register(_NAME, AttentionMaskInterface()["sdpa"])
        config._attn_implementation = _NAME
