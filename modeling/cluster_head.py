"""The layers that turn an embedding into a cluster, for texts and images alike."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class Adapter(nn.Module):
    """A residual layer on frozen embeddings. It starts as the identity, and ignores their scale."""

    def __init__(self, size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, hidden_size)
        self.output_weight = nn.Parameter(torch.zeros(size, hidden_size))

    def forward(self, embeddings: Tensor) -> Tensor:
        scale = embeddings.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-12)
        return embeddings + scale * F.linear(F.gelu(self.hidden(embeddings / scale)), self.output_weight)


class ClusterHead(nn.Module):
    """Scores centres linearly, and gives each cluster the score of its best centre.

    That holds nearest centroids (weight 2 mu, bias -|mu|^2), a linear classifier on embeddings and words,
    and clusters of several parts. It is fitted, not trained by gradients, so it has only buffers.

    Attributes:
        weight, word_weight, bias: (centres, size), (centres, terms) and (centres,).
        owner: (centres,); the cluster of each centre.
        prototypes: (centres, size); the mean direction of each centre's items.
        sizes: (centres,); how many distinct items each centre had.
        outlier_similarity: An item whose cosine with every prototype is below this fits no cluster.
    """

    weight: Tensor
    word_weight: Tensor
    bias: Tensor
    owner: Tensor
    prototypes: Tensor
    sizes: Tensor
    outlier_similarity: Tensor

    def __init__(
        self, size: int, *, num_clusters: int, num_centres: int, num_terms: int, normalize: bool
    ) -> None:
        super().__init__()
        self.num_clusters = num_clusters
        self.normalize = normalize
        self.register_buffer("weight", torch.zeros(num_centres, size))
        self.register_buffer("word_weight", torch.zeros(num_centres, num_terms) if num_terms else None)
        self.register_buffer("bias", torch.zeros(num_centres))
        self.register_buffer("owner", torch.arange(num_centres) % num_clusters)
        self.register_buffer("prototypes", torch.zeros(num_centres, size))
        self.register_buffer("sizes", torch.zeros(num_centres))
        self.register_buffer("outlier_similarity", torch.tensor(-1.0))

    def forward(self, embeddings: Tensor, words: Tensor | None = None) -> Tensor:
        """Map (batch, size) embeddings and (batch, terms) word features to (batch, clusters) logits."""
        with torch.autocast(embeddings.device.type, enabled=False):
            features = F.normalize(embeddings.float(), dim=1) if self.normalize else embeddings.float()
            scores = F.linear(features, self.weight.float(), self.bias.float())
            if words is not None and self.word_weight is not None:
                scores = scores + words @ self.word_weight.float().T
            lowest = scores.new_full((scores.shape[0], self.num_clusters), torch.finfo(scores.dtype).min)
            return lowest.scatter_reduce(1, self.owner.expand_as(scores), scores, "amax")

    def similarity(self, embeddings: Tensor) -> Tensor:
        """Each item's cosine with its nearest prototype."""
        return (F.normalize(embeddings.float(), dim=1) @ self.prototypes.float().T).amax(1)
