"""The head that `full` fine-tunes with: cosines between a text and a vector for each label."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .configuration_hgclr import HGCLRConfig
from .label_encoders import LabelEncoder
from .path_scoring import EndHead


class VectorHead(EndHead):
    """Its label vectors lie among the texts' embeddings, so that the two can be contrasted.

    Attributes:
        centre: The mean embedding at the start, which every text loses.
        names: (k, d): the label encoder's feature for each node's name, or None.
        ends, parents: The nodes at which paths end, and each node's parent, with k for the root.
    """

    centre: Tensor
    names: Tensor | None
    ends: Tensor
    parents: Tensor

    def __init__(self, config: HGCLRConfig) -> None:
        super().__init__(config)
        width, count = config.embedding_size, len(config.taxonomy or ())
        self.temperature = config.temperature
        self.label_encoder = LabelEncoder(config, width)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("names", None if config.name_embedding == "none" else torch.zeros(count, width))
        self.register_buffer("ends", torch.tensor(config.ends()))
        self.register_buffer("parents", torch.tensor(config.tree().parents) % (count + 1))

    def vectors(self) -> Tensor:
        """(k, d), at unit length."""
        return F.normalize(self.label_encoder(self.names).float(), dim=1)

    def unit(self, embeddings: Tensor) -> Tensor:
        return F.normalize(embeddings.float() - self.centre, dim=1)

    def scores(self, embeddings: Tensor, vectors: Tensor) -> Tensor:
        """(batch, ends) logits."""
        with torch.autocast(embeddings.device.type, enabled=False):
            return self.unit(embeddings) @ vectors[self.ends].T / self.temperature

    def end_shares(self, labels: Tensor) -> Tensor:
        """From (batch, k) chances of being at or under each node, to each end point's share of a text."""
        below = labels.new_zeros(len(labels), labels.shape[1] + 1).index_add(1, self.parents, labels)
        return F.normalize((labels - below[:, :-1]).clamp(min=0)[:, self.ends], p=1, dim=1)

    def forward(self, embeddings: Tensor) -> Tensor:
        """(batch, k): the log-odds that a text belongs at or under each node."""
        return self.node_logits(self.scores(embeddings, self.vectors()))
