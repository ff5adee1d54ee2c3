"""Stores a person's answers, which override a classifier's head."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from .text_cleaning import as_typed


def text_digest(text: str) -> int:
    """A 64-bit hash of a cleaned text or its vector, ignoring a spreadsheet's leading apostrophes."""
    content = getattr(text, "content", None) or as_typed(text).lstrip("'").encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(content, digest_size=8).digest(), "little", signed=True)


class AnsweredTexts(nn.Module):
    """Answers keyed by a hash of the text, which can confirm a guessed text but does not reveal it.

    Attributes:
        digests: (texts,), sorted.
        nodes: (texts, width): where each one's paths end, padded with -1.
        agreement: (texts,): the share of a text's answered copies that have this answer.
    """

    digests: Tensor
    nodes: Tensor
    agreement: Tensor

    def __init__(self, count: int, width: int) -> None:
        super().__init__()
        self.register_buffer("digests", torch.zeros(count, dtype=torch.int64))
        self.register_buffer("nodes", torch.zeros(count, width, dtype=torch.int32))
        self.register_buffer("agreement", torch.ones(count))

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

    def set_agreement(self, shares: Mapping[int, float]) -> None:
        """Set the agreement of the texts with these digests."""
        self.agreement.copy_(torch.tensor([shares.get(key, old) for key, old in self.agreements().items()]))

    def agreements(self) -> dict[int, float]:
        return dict(zip(self.digests.tolist(), self.agreement.tolist(), strict=True))

    def look_up(self, texts: Sequence[str]) -> dict[int, tuple[list[int], float]]:
        """The nodes and agreement of those `texts` that were answered, by position."""
        wanted = torch.tensor(list(map(text_digest, texts)), dtype=torch.int64, device=self.digests.device)
        places = torch.searchsorted(self.digests, wanted).clamp(max=len(self.digests) - 1)
        rows = (self.digests[places] == wanted).nonzero()[:, 0]
        found = zip(
            *(own.tolist() for own in (rows, self.nodes[places[rows]], self.agreement[places[rows]])),
            strict=True,
        )
        return {row: ([node for node in nodes if node >= 0], share) for row, nodes, share in found}
