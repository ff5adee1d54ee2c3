"""Contrastive Clustering (Li et al., AAAI 2021)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_cc import ContrastiveClusteringConfig
from .cluster_head import ClusterHead
from .losses import gather_rows, nt_xent
from .modeling_clustering import ClusteringModel, ClusteringOutput
from .modeling_image import ImageModel

# A head that starts from a partition gives an item's own cluster this many times the odds of all others.
_START_ODDS = 50
_START_RIDGE = 0.01


def cluster_contrast(first: Tensor, second: Tensor, *, temperature: float) -> Tensor:
    """NT-Xent over the columns of two (batch, clusters) assignments: each column describes a cluster."""
    return nt_xent(first.T, second.T, temperature=temperature)


def size_divergence(assignments: Tensor, expected: Tensor) -> Tensor:
    """KL(P || expected), where P is the column means of (batch, clusters) `assignments`.

    With equal expected shares this is the paper's entropy term, log K + sum P log P.
    """
    shares = assignments.mean(0)
    return (shares * (shares.clamp(min=1e-12).log() - expected.log())).sum()


def _projector(size: int, output_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, output_size))


class ContrastiveClusteringModel(ClusteringModel, ImageModel):
    """Clusters images.

    Attributes:
        instance_projector: Gives the paper's Z, if the objective has an instance loss.
        cluster_projector: Gives the logits of the paper's Y, if the objective has a cluster loss.
        expected_shares: What the entropy term draws the clusters' sizes to. They are equal, as in the
            paper, unless training starts from a partition.
    """

    config_class = ContrastiveClusteringConfig
    expected_shares: Tensor

    def __init__(self, config: ContrastiveClusteringConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        self.instance_projector: nn.Sequential | None = None
        self.cluster_projector: nn.Sequential | None = None
        if config.objective != "cluster":
            self.instance_projector = _projector(config.embedding_size, config.projection_size)
        if config.objective != "instance":
            self.cluster_projector = _projector(config.embedding_size, config.num_clusters)
        self.register_buffer("expected_shares", torch.full((config.num_clusters,), 1 / config.num_clusters))
        self.build_adapter()
        self.build_head()
        self.post_init()

    def build_head(self) -> None:
        config = self.config
        if config.assignment != "instance_centres":
            return super().build_head()
        self.head = ClusterHead(config.projection_size, config).to(self.device)

    @torch.no_grad()
    def start_from(self, embeddings: Tensor, clusters: Tensor) -> None:
        if self.config.assignment != "centres":  # The paper's heads do not start from a partition.
            return
        count = self.config.num_clusters
        members = F.one_hot(clusters, count).float()
        self.expected_shares = (members.sum(0).clamp(min=1) / len(members)).to(self.device)
        if self.cluster_projector is None:
            return
        # The hidden layer stays as it is, and the last is solved by ridge regression on the partition.
        hidden = self.cluster_projector[:2](embeddings.to(self.device)).to(members.device)
        centred = hidden - hidden.mean(0)
        gram = centred.T @ centred
        gram += torch.eye(len(gram), device=gram.device) * (_START_RIDGE * gram.diagonal().mean() + 1e-8)
        targets = members * math.log(_START_ODDS * (count - 1))
        weight = torch.linalg.solve(gram, centred.T @ targets)
        last = nn.Linear(len(weight), count)
        last.load_state_dict({"weight": weight.T, "bias": targets.mean(0) - hidden.mean(0) @ weight})
        self.cluster_projector[2] = last.to(self.device)

    def start_afresh(self, assignment: str) -> None:
        """Forget any partition, and answer by `assignment`: the start of the paper's training."""
        config = self.config
        config.assignment = assignment
        self.expected_shares = torch.full((config.num_clusters,), 1 / config.num_clusters, device=self.device)
        if self.cluster_projector is not None:
            self.cluster_projector = _projector(config.embedding_size, config.num_clusters).to(self.device)
        self.build_head()

    def reorder_clusters(self, order: Tensor) -> None:
        super().reorder_clusters(order)
        self.inherit_clusters(order)

    def inherit_clusters(self, sources: Tensor) -> None:
        self.expected_shares = self.expected_shares[sources] / self.expected_shares[sources].sum()
        if self.cluster_projector is not None:
            last = self.cluster_projector[2]
            assert isinstance(last, nn.Linear)
            last.weight, last.bias = (nn.Parameter(tensor.detach()[sources]) for tensor in last.parameters())
            last.out_features = len(sources)

    def batches_of(self, items: Sequence[Any]) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        return self.batches(items)

    def predict(self, items: Any, *, top_k: int = 1, flag_outliers: bool = False) -> list[dict[str, Any]]:
        """Each image's `cluster`, `cluster_name` and `confidence`. An unreadable one gets cluster -1.

        Args:
            items: Paths, encoded bytes, PIL images or arrays; or one path, file content or PIL image.
        """
        alone = isinstance(items, bytes | dict) or not hasattr(items, "__iter__")
        return super().predict([items] if alone else items, top_k=top_k, flag_outliers=flag_outliers)

    def adapt(self, embeddings: Tensor) -> Tensor:
        features = super().adapt(embeddings)
        if self.config.assignment == "instance_centres" and self.instance_projector is not None:
            return F.normalize(self.instance_projector(features), dim=-1)
        return features

    def score(self, embeddings: Tensor, words: Tensor | None = None) -> ClusteringOutput:
        embeddings = embeddings.to(self.dtype)
        if self.config.assignment != "cluster_head" or self.cluster_projector is None:
            return super().score(embeddings)
        features = self.adapt(embeddings)
        return ClusteringOutput(logits=self.cluster_projector(features).float(), embeddings=features)

    def forward(
        self,
        pixel_values: Tensor | None = None,
        *,
        embeddings: Tensor | None = None,
        instance_only: bool = False,
        pair_temperature: float | None = None,
        shares: Tensor | None = None,
        **unused: Any,
    ) -> ClusteringOutput:
        """Assign images to clusters, or, given views of them, compute the loss.

        Args:
            pixel_values: (batch, 3, height, width) to assign, or (batch, 2, 3, height, width) to train.
            embeddings: (batch, views, d) from the frozen encoder, in place of pixels, to train on. The
                first view is paired with each of the others.
            instance_only: Leave the cluster loss out, for images that may belong to no cluster.
            pair_temperature, shares: Given a temperature, the loss is `pair_loss` and not the paper's.
        """
        if embeddings is None:
            if pixel_values is None:
                raise ValueError("Pass pixel_values, or embeddings.")
            if pixel_values.dim() == 4:
                return self.assign(self.embed(pixel_values))
            # The views pass separately, so that each has batch statistics of its own.
            embeddings = torch.stack([self.embed(view) for view in pixel_values.unbind(1)], dim=1)
        views = super().adapt(embeddings.to(self.dtype))
        if pair_temperature is not None:
            return self.pair_loss(views, pair_temperature, shares)
        return self._losses(views, instance_only=instance_only)

    def _losses(self, views: Tensor, *, instance_only: bool) -> ClusteringOutput:
        config = self.config
        join = gather_rows if self.training else lambda rows: rows
        terms: dict[str, Tensor] = {}
        loss = views.new_zeros((), dtype=torch.float32)
        if self.instance_projector is not None:
            first, *others = join(self.instance_projector(views)).unbind(1)
            pairs = [nt_xent(first, other, temperature=config.instance_temperature) for other in others]
            terms["instance_loss"] = torch.stack(pairs).mean()
            loss = loss + terms["instance_loss"]
        if self.cluster_projector is not None:
            logits = self.cluster_projector(views).float()
            if instance_only:  # Distributed training waits for a gradient of every parameter.
                return ClusteringOutput(loss=loss + 0 * logits.sum(), loss_terms=terms)
            first, *others = join(logits.softmax(2)).unbind(1)
            pairs = [
                cluster_contrast(first, other, temperature=config.cluster_temperature) for other in others
            ]
            sizes = [size_divergence(view, self.expected_shares.float()) for view in (first, *others)]
            terms["cluster_loss"] = torch.stack(pairs).mean()
            terms["entropy_loss"] = sizes[0] + torch.stack(sizes[1:]).mean()
            loss = loss + terms["cluster_loss"] + config.entropy_weight * terms["entropy_loss"]
        return ClusteringOutput(loss=loss, loss_terms=terms)
