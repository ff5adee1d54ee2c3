"""Where a model's fitted items lie, so that it can tell new items that are unlike them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class PrototypeStore(nn.Module):
    """Means of small groups of similar items. It holds no item.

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

    def similarity(self, embeddings: Tensor) -> Tensor:
        """Each item's cosine with its nearest prototype."""
        directions = F.normalize(self.prototypes.float(), dim=1)
        return (F.normalize(embeddings.float(), dim=1) @ directions.T).amax(1)
