"""TF-IDF computed in torch from token ids, so that a saved model needs no scikit-learn."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_PAIR_MULTIPLIER = 1_000_003


def term_keys(input_ids: Tensor, attention_mask: Tensor, *, vocab_size: int, pair_buckets: int) -> Tensor:
    """A key for every token, then a hashed key for every adjacent pair; 0 for padding.

    Returns:
        (batch, places) keys below `1 + vocab_size + pair_buckets`.
    """
    keys = (1 + input_ids) * attention_mask
    if not pair_buckets:
        return keys
    pairs = (input_ids[:, :-1] * _PAIR_MULTIPLIER + input_ids[:, 1:]) % pair_buckets
    return torch.cat([keys, (1 + vocab_size + pairs) * attention_mask[:, :-1] * attention_mask[:, 1:]], dim=1)


class WordFeatures(nn.Module):
    """Sublinear TF-IDF over a fixed list of terms, scaled to unit length.

    Attributes:
        term_of_key: For each key of `term_keys`, its term counted from 1, or 0 if it is not a term.
        idf: Each term's inverse document frequency.
        unknown_idf: The IDF of an out-of-vocabulary token. It counts in the norm, so that a text of rare
            words does not depend wholly on its few common ones.
    """

    term_of_key: Tensor
    idf: Tensor

    def __init__(
        self, vocab_size: int, num_terms: int, *, pair_buckets: int = 0, unknown_idf: float = 0.0
    ) -> None:
        super().__init__()
        self.vocab_size = vocab_size
        self.pair_buckets = pair_buckets
        self.unknown_idf = unknown_idf
        self.register_buffer("term_of_key", torch.zeros(1 + vocab_size + pair_buckets, dtype=torch.int32))
        self.register_buffer("idf", torch.zeros(num_terms))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Map (batch, tokens) ids to (batch, terms) features. A text with no known term gives zeros."""
        keys = term_keys(
            input_ids, attention_mask.long(), vocab_size=self.vocab_size, pair_buckets=self.pair_buckets
        )
        terms = self.term_of_key[keys].long()
        counts = torch.zeros(terms.shape[0], 1 + self.idf.shape[0], device=terms.device)
        counts = counts.scatter_add(1, terms, torch.ones_like(terms, dtype=counts.dtype))[:, 1:]
        frequency = counts.clamp(max=1) + counts.clamp(min=1).log()
        unknown = ((terms[:, : input_ids.shape[1]] == 0) * attention_mask).sum(1, keepdim=True).float()
        features = torch.cat([frequency * self.idf.float(), self.unknown_idf * unknown.sqrt()], dim=1)
        return F.normalize(features, dim=1)[:, :-1]
