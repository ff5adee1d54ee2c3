"""Which tokens of a text survive in its positive sample."""

import torch
from torch import Tensor, nn

from .configuration_hgclr import HGCLRConfig
from .errors import InputError
from .label_encoders import Dense, split_heads

_TINY = 1e-20


def gumbel_noise(like: Tensor) -> Tensor:
    return -torch.empty_like(like).exponential_().clamp(min=_TINY).log()


def true_label_share(scores: Tensor, targets: Tensor, *, temperature: float) -> Tensor:
    """The paper's s: how much of each token's Gumbel-softmax over the labels falls on its text's labels.

    Args:
        scores: (batch, tokens, k), before the noise.
        targets: (batch, k), multi-hot.
    Returns:
        (batch, tokens).
    """
    return (((scores + gumbel_noise(scores)) / temperature).softmax(-1) * targets[:, None]).sum(-1)


def straight_through_mask(share: Tensor, *, threshold: float) -> Tensor:
    """Exactly 1 where `share` is above `threshold`, with `share`'s gradient; elsewhere 0, with none."""
    return (share > threshold) * (1 + (share - share.detach()))


def random_mask(targets: Tensor, tokens: int, config: HGCLRConfig) -> Tensor:
    """(batch, tokens) Bernoulli draws, at the rate that the selector has when it prefers no label."""
    scores = targets.new_zeros(len(targets), tokens, targets.shape[1])
    share = true_label_share(scores, targets, temperature=config.gumbel_temperature)
    return (share > config.keep_threshold).to(targets.dtype)


class TokenSelector(nn.Module):
    """Keeps the tokens that attend to a text's true labels.

    Args:
        word_width, width: Those of the word embeddings, and of the label vectors.
    """

    def __init__(self, config: HGCLRConfig, word_width: int, width: int) -> None:
        super().__init__()
        self.config = config
        self.heads = config.selector_heads or config.graph_heads
        if width % self.heads:
            raise InputError(f"selector_heads must divide the encoder's width, {width}; got {self.heads}.")
        self.query = Dense(word_width, width)
        self.key = Dense(width, width)

    def share(self, words: Tensor, targets: Tensor, label_vectors: Tensor) -> Tensor:
        """One draw of the paper's s, for (batch, tokens, width) word embeddings and (k, width) labels."""
        keys = split_heads(self.key(label_vectors), self.heads)
        queries = split_heads(self.query(words), self.heads) * keys.shape[-1] ** -0.5
        scores = torch.einsum("bhtw,hkw->bhtk", queries, keys).float().softmax(-1).mean(1)
        if self.config.gumbel_input == "log_probabilities":
            scores = scores.clamp(min=_TINY).log()
        return true_label_share(scores, targets, temperature=self.config.gumbel_temperature)

    def forward(self, words: Tensor, targets: Tensor, label_vectors: Tensor) -> Tensor:
        """The (batch, tokens) mask."""
        share = self.share(words, targets, label_vectors)
        return straight_through_mask(share, threshold=self.config.keep_threshold)
