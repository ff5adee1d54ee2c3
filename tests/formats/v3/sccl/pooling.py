"""From token states to one vector, and the layers after that, as sentence-transformers defines them."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def pool(states: Tensor, mask: Tensor, modes: str) -> Tensor:
    """Pool the (batch, tokens, width) `states` that `mask` marks, in each of the `modes` joined by `+`."""
    return torch.cat(
        [_pool(states, mask.unsqueeze(-1).to(states.dtype), mode) for mode in modes.split("+")], 1
    )


def _pool(states: Tensor, weights: Tensor, mode: str) -> Tensor:
    if mode == "max":
        return states.masked_fill(weights == 0, torch.finfo(states.dtype).min).amax(1) * weights.amax(1)
    if mode in ("cls", "lasttoken", "weightedmean"):
        places = torch.arange(1, states.shape[1] + 1, device=states.device)[:, None]
        weights = weights * (states.shape[1] + 1 - places if mode == "cls" else places)
        if mode != "weightedmean":
            return states.gather(1, weights.argmax(1, keepdim=True).expand(-1, 1, states.shape[2]))[:, 0]
    total = weights.sum(1).clamp(min=1)
    return (states * weights).sum(1) / (total.sqrt() if mode == "mean_sqrt_len_tokens" else total)


class Stage(nn.Module):
    """One entry of a config's `after_pooling`."""

    def __init__(self, width: int, values: Mapping[str, Any]) -> None:
        super().__init__()
        self.kind, self.size = values["kind"], values.get("size", width)
        if self.kind == "truncate":
            self.size = min(self.size, width)
        self.residual: nn.Module | None = None
        if self.kind == "dense":
            self.linear = nn.Linear(width, self.size, bias=values["bias"])
            self.activation = getattr(nn, values["activation"])()
            if values.get("residual"):
                self.residual = (
                    nn.Identity() if width == self.size else nn.Linear(width, self.size, bias=False)
                )
        if self.kind == "layer_norm":
            self.norm = nn.LayerNorm(width)

    def forward(self, vectors: Tensor) -> Tensor:
        if self.kind == "dense":
            vectors = vectors.to(self.linear.weight.dtype)
            result = self.activation(self.linear(vectors))
            return (result if self.residual is None else result + self.residual(vectors)).float()
        if self.kind == "layer_norm":
            return self.norm(vectors.to(self.norm.weight.dtype)).float()
        return F.normalize(vectors, dim=1) if self.kind == "normalize" else vectors[:, : self.size]


def stages(width: int, entries: Sequence[Mapping[str, Any]]) -> nn.Sequential:
    layers = nn.Sequential()
    for values in entries:
        layers.append(stage := Stage(width, values))
        width = stage.size
    return layers


def split_into_chunks(
    ids: Tensor, mask: Tensor, *, width: int, frame: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Cut right-padded texts into chunks of at most `width` tokens, each framed as the whole text is.

    Args:
        frame: How many tokens open every text (special ones and the prompt), and how many close it.
    Returns:
        (batch, chunks, tokens) ids and mask. A chunk past the end of its text holds only the frame.
    """
    (opening, closing), tokens = frame, ids.shape[1]
    step = width - opening - closing
    every, lengths = torch.arange(tokens, device=ids.device), mask.long().sum(1)[:, None, None]
    # An exported graph serves every length, so it may get a last chunk that is empty.
    starts = every if torch.compiler.is_exporting() else every[: max(1, tokens - opening - closing)]
    offsets, places, closes_at = starts[::step][None, :, None], every[:width], lengths - closing
    ends = opening + (closes_at - opening - offsets).clamp(0, step)
    sources = torch.where(
        places < opening, places, places + torch.where(places < ends, offsets, closes_at - ends)
    )
    chunks = ids.gather(1, sources.clamp(0, tokens - 1).flatten(1)).reshape(sources.shape)
    return chunks, (places < lengths.minimum(ends + closing)).long()
