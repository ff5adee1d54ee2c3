"""The layers that turn an embedding into a cluster, for texts and images alike."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .configuration_clustering import ClusteringConfig
from .prototype_store import PrototypeStore

HASH_BITS = 128
# Hashes within this many bits (a cosine of about 0.995) are the same item, at any embedding precision.
HASH_RADIUS = 4
_CORRECTED_LEAD = 20.0
# Logits times this give nearly uniform probabilities in the same order.
_FLAT = 0.01
# A smaller mixing weight changes no reported confidence, and would mostly add rounding error.
_LEAST_MIXED = 3e-4


def under_ceiling(logits: Tensor, ceiling: Tensor) -> Tensor:
    """Cap each row's top probability at `ceiling`, by mixing in a nearly uniform distribution."""
    chances, flat = logits.softmax(1), (_FLAT * logits).softmax(1)
    best = chances.amax(1, keepdim=True)
    share = ((best - ceiling[:, None]) / (best - flat.amax(1, keepdim=True)).clamp(min=1e-6)).clamp(0, 1)
    return torch.where(share > _LEAST_MIXED, ((1 - share) * chances + share * flat).log(), logits)


class Adapter(nn.Module):
    """A residual layer on frozen embeddings. It starts as the identity, and ignores their scale."""

    def __init__(self, size: int, hidden_size: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(size, hidden_size)
        self.output_weight = nn.Parameter(torch.zeros(size, hidden_size))

    def forward(self, embeddings: Tensor) -> Tensor:
        scale = embeddings.square().mean(-1, keepdim=True).sqrt().clamp(min=1e-12)
        hidden = self.hidden((embeddings / scale).to(self.output_weight.dtype))
        return embeddings + scale * F.linear(F.gelu(hidden), self.output_weight)


class Corrections(nn.Module):
    """Recognises corrected items by a SimHash, from which no text or embedding can be read back.

    Attributes:
        planes, levels: (bits, size) and (bits,). A bit tells the side of a plane that a unit item lies on.
            The planes pass through the mean item.
        hashes, owner: (items, bits) of 1 and -1, and (items,); each corrected item, and its cluster.
    """

    planes: Tensor
    levels: Tensor
    hashes: Tensor
    owner: Tensor

    def __init__(self, size: int, count: int) -> None:
        super().__init__()
        self.register_buffer("planes", torch.zeros(HASH_BITS, size, dtype=torch.int8))
        self.register_buffer("levels", torch.zeros(HASH_BITS))
        self.register_buffer("hashes", torch.zeros(count, HASH_BITS, dtype=torch.int8))
        self.register_buffer("owner", torch.zeros(count, dtype=torch.int64))

    def hash(self, embeddings: Tensor) -> Tensor:
        heights = F.linear(F.normalize(embeddings.float(), dim=1), self.planes.float())
        return 2 * (heights > self.levels.float()).float() - 1

    def forward(self, embeddings: Tensor) -> Tensor:
        """The cluster of the corrected item that each embedding is, or -1. The nearest hash wins."""
        agreement, nearest = (self.hash(embeddings) @ self.hashes.float().T).max(1)
        return torch.where(agreement >= HASH_BITS - 2 * HASH_RADIUS, self.owner[nearest], -1)


class ClusterHead(PrototypeStore):
    """Scores centres linearly, and gives each cluster the score of its best centre.

    This covers nearest centroids (weight 2 mu, bias -|mu|^2), a linear classifier on embeddings and words,
    and clusters of several parts. It is fitted, not trained by gradients, so it has only buffers.

    A gate divides a cluster without moving its outer boundary. The cluster's centres are doubled, one copy
    for each side, and a copy loses as much of its score as the item lies on the gate's other side.

    Attributes:
        weight, word_weight, bias: (rows, size), (rows, terms) and (rows,): the centres, then the gates.
        owner: (centres,); the cluster of each centre.
        gate_sides: (centres, gates); 1 or -1 for the side of a gate that a centre serves, 0 for both.
        corrections: The items that a user has put in a cluster, if any. They get it whatever the scores say.
    """

    weight: Tensor
    word_weight: Tensor
    bias: Tensor
    owner: Tensor
    gate_sides: Tensor

    def __init__(self, size: int, config: ClusteringConfig) -> None:
        super().__init__(size, config.num_prototypes or config.num_clusters, config.num_clusters)
        self.num_clusters = clusters = config.num_clusters
        self.normalize = config.normalize_head_input
        centres, gates = config.num_centres or clusters, config.num_gates
        terms = getattr(config, "num_terms", 0)
        self.register_buffer("weight", torch.zeros(centres + gates, size))
        self.register_buffer("word_weight", torch.zeros(centres + gates, terms) if terms else None)
        self.register_buffer("bias", torch.zeros(centres + gates))
        self.register_buffer("owner", torch.arange(centres) % clusters)
        self.register_buffer("gate_sides", torch.zeros(centres, gates) if gates else None)
        self.corrections = Corrections(size, config.num_corrections) if config.num_corrections else None

    def forward(self, embeddings: Tensor, words: Tensor | None = None) -> Tensor:
        """Map (batch, size) embeddings and (batch, terms) word features to (batch, clusters) logits."""
        logits = self.scores(embeddings, words)
        if self.corrections is None:
            return logits
        with torch.autocast(embeddings.device.type, enabled=False):
            given = self.corrections(embeddings)[:, None] == torch.arange(logits.shape[1]).to(logits.device)
        return torch.where(given, logits.amax(1, keepdim=True) + _CORRECTED_LEAD, logits)

    def scores(self, embeddings: Tensor, words: Tensor | None = None) -> Tensor:
        """The logits that the centres and gates give, without the corrections."""
        with torch.autocast(embeddings.device.type, enabled=False):
            features = F.normalize(embeddings.float(), dim=1) if self.normalize else embeddings.float()
            scores = F.linear(features, self.weight.float(), self.bias.float())
            if words is not None and self.word_weight is not None:
                scores = scores + words @ self.word_weight.float().T
            if self.gate_sides is not None:
                sides = self.gate_sides.float().T
                scores, gates = scores[:, : sides.shape[1]], scores[:, sides.shape[1] :]
                scores = scores - F.relu(-gates) @ F.relu(sides) - F.relu(gates) @ F.relu(-sides)
            lowest = scores.new_full((scores.shape[0], self.num_clusters), torch.finfo(scores.dtype).min)
            return lowest.scatter_reduce(1, self.owner.expand_as(scores), scores, "amax")
