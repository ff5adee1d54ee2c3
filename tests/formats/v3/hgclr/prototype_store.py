"""Prototypes of a model's training items, for flagging outliers and capping their confidence."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_base import ContrasortConfig

FEWEST_AVERAGED = 5
SURE = 0.9  # The most confidence that an item at the edge may have.
BLANK_FLAGS = {"similarity": 0.0, "outlier": True}
# Inside the edge the cap's log-odds rise this many times as fast, so that it soon stops mattering.
_RISE = 5


class PrototypeStore(nn.Module):
    """Means of small groups of similar items. It holds no item.

    Prototypes of the group `(none)` are ignored in similarities, since items near them fit no group.

    Attributes:
        prototypes: (prototypes, size); each is the mean of a group of unit-length items.
        sizes, prototype_owner: (prototypes,); how many distinct items each had, and their cluster or node.
        outlier_similarity: An item whose cosine with every prototype is below this fits no group.
    """

    prototypes: Tensor
    sizes: Tensor
    prototype_owner: Tensor
    outlier_similarity: Tensor

    def __init__(self, size: int, count: int, groups: int = 1) -> None:
        super().__init__()
        self.register_buffer("prototypes", torch.zeros(count, size))
        self.register_buffer("sizes", torch.zeros(count))
        self.register_buffer("prototype_owner", torch.arange(count) % groups)
        self.register_buffer("outlier_similarity", torch.tensor(-1.0))

    def similarity(self, embeddings: Tensor, config: ContrasortConfig) -> Tensor:
        """Each item's cosine with its nearest prototype."""
        return self._cosines(embeddings, config).amax(1)

    def flags(self, similarity: Tensor) -> list[dict[str, Any]]:
        """Each item's `similarity`, as it is written, and whether that makes it an `outlier`."""
        least = float(self.outlier_similarity)
        return [{"similarity": round(own, 3), "outlier": own < least} for own in similarity.tolist()]

    def ceiling(self, embeddings: Tensor, config: ContrasortConfig) -> Tensor:
        """The most confidence that each item may have: 0.9 at `config.edge`, and 0.5 a width beyond it.

        A loose group gets a lower edge, so that its typical item is at least half a width inside.
        """
        assert config.edge is not None
        edge, width = config.edge
        edges = (self._usual_cosines(len(config.names)) - width / 2).clamp(max=edge)
        inside = (self._cosines(embeddings, config) - edges).amax(1) / width
        return (math.log(SURE / (1 - SURE)) * (1 + inside.maximum(_RISE * inside))).sigmoid()

    def _cosines(self, embeddings: Tensor, config: ContrasortConfig) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            cosines = F.normalize(embeddings.float(), dim=1) @ F.normalize(self.prototypes.float(), dim=1).T
        return cosines.masked_fill(self.prototype_owner == config.none_group, -1)

    def _usual_cosines(self, groups: int) -> Tensor:
        """Per prototype, the expected cosine for a new item of its group, from the prototypes' norms."""
        sizes, owner = self.sizes.float(), self.prototype_owner
        length, averaged = self.prototypes.float().norm(dim=1), sizes.clamp(min=FEWEST_AVERAGED)
        between_items = (averaged * length.square() - 1) / (averaged - 1)
        total, count = (
            sizes.new_zeros(groups).scatter_add(0, owner, values)[owner]
            for values in (sizes * between_items / length.clamp(min=1e-6), sizes)
        )
        return total / count.clamp(min=1)
