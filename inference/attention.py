"""A vision transformer's attention in bfloat16, as plain products, which beat torch's fused CPU kernel."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

_NAME = "contrasort_patches"
_PLAIN = ("dinov2", "vit")  # These attend both ways, with no mask or bias.


def _attend(
    _: Any, queries: Tensor, keys: Tensor, values: Tensor, *__: Any, scaling: float, **___: Any
) -> Any:
    results = []
    for query, key, value in zip(queries, keys, values, strict=True):  # An image's scores stay in cache.
        # Centring the keys changes no softmax, and keeps the scores small enough for bfloat16's three digits.
        scores = torch.bmm(query * scaling, (key - key.mean(1, keepdim=True)).mT)
        results.append(torch.bmm(scores.softmax(-1), value.contiguous()).transpose(0, 1))
    return torch.stack(results), None


def use_plain_attention(config: Any) -> None:
    """Switch the encoder that has this config, if it is of a plain kind."""
    if config.model_type in _PLAIN:
        AttentionInterface.register(_NAME, _attend)
        config._attn_implementation = _NAME
