"""The answers that a person gave, which a classifier repeats whatever its head says."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from ..configuration.text_cleaning import as_typed


def text_digest(text: str) -> int:
    """64 bits of a cleaned text, or of its own vector. A spreadsheet may add a leading apostrophe."""
    content = getattr(text, "content", None) or as_typed(text).lstrip("'").encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little", signed=True)


class AnsweredTexts(nn.Module):
    """Knows each answered text by a hash, which can confirm a guess of it but does not reveal it.

    Attributes:
        digests: (texts,), sorted.
        nodes: (texts, width): where each one's paths end, padded with -1.
    """

    digests: Tensor
    nodes: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("digests", torch.zeros(count, dtype=torch.int64))
        self.register_buffer("nodes", torch.zeros(count, width, dtype=torch.int32))

    @classmethod
    def of(cls, nodes_of_digest: Mapping[int, Sequence[int]]) -> Self:
        digests, width = sorted(nodes_of_digest), max(map(len, nodes_of_digest.values()))
        table = cls(len(digests), width)
        table.digests.copy_(torch.tensor(digests))
        table.nodes.copy_(torch.tensor([[*nodes_of_digest[key], *[-1] * width][:width] for key in digests]))
        return table

    def as_dict(self) -> dict[int, list[int]]:
        rows = zip(self.digests.tolist(), self.nodes.tolist(), strict=True)
        return {digest: [node for node in nodes if node >= 0] for digest, nodes in rows}

    def look_up(self, texts: Sequence[str]) -> dict[int, list[int]]:
        """The nodes of those `texts` that were answered, by position."""
        wanted = torch.tensor(list(map(text_digest, texts)), dtype=torch.int64, device=self.digests.device)
        places = torch.searchsorted(self.digests, wanted).clamp(max=len(self.digests) - 1)
        rows = (self.digests[places] == wanted).nonzero()[:, 0]
        found = zip(rows.tolist(), self.nodes[places[rows]].tolist(), strict=True)
        return {row: [node for node in nodes if node >= 0] for row, nodes in found}
