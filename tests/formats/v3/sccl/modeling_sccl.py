"""SCCL: Supporting Clustering with Contrastive Learning (Zhang et al., NAACL 2021)."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedModel

from .configuration_sccl import SCCLConfig
from .losses import gather_rows, nt_xent
from .modeling_clustering import ClusteringModel, ClusteringOutput
from .modeling_text import TextModel


def student_t_log_assignment(embeddings: Tensor, centroids: Tensor, *, alpha: float) -> Tensor:
    """log q: (batch, d) embeddings and (clusters, d) centroids to (batch, clusters), in float32."""
    with torch.autocast(embeddings.device.type, enabled=False):
        rows, centres = embeddings.float(), centroids.float()
        squared = rows.square().sum(1, keepdim=True) - 2 * rows @ centres.T + centres.square().sum(1)
        return (-(alpha + 1) / 2 * torch.log1p(squared.clamp(min=0) / alpha)).log_softmax(1)


def target_log_distribution(log_q: Tensor) -> Tensor:
    """log p: q squared and divided by each cluster's share of the batch, as a constant."""
    return (2 * log_q - log_q.logsumexp(0)).log_softmax(1).detach()


def mean_kl(log_target: Tensor, log_q: Tensor) -> Tensor:
    """KL(target || q), averaged over the rows."""
    return F.kl_div(log_q, log_target, reduction="batchmean", log_target=True)


class SCCLModel(ClusteringModel, TextModel):
    """Clusters short texts.

    Attributes:
        projector: The paper's g, if the objective has an instance loss.
        centroids: The paper's mu, if the objective has a clustering loss.
    """

    config_class = SCCLConfig

    def __init__(self, config: SCCLConfig, encoder: PreTrainedModel | None = None) -> None:
        super().__init__(config, encoder)
        size = config.embedding_size
        self.projector: nn.Module | None = None
        self.centroids: nn.Parameter | None = None
        if config.objective != "clustering":
            self.projector = nn.Sequential(
                nn.Linear(size, size), nn.ReLU(), nn.Linear(size, config.projection_size)
            )
        if config.objective != "instance":
            self.centroids = nn.Parameter(torch.randn(config.num_clusters, size))
        self.build_adapter()
        self.build_head()
        self.post_init()

    def start_from(self, embeddings: Tensor, clusters: Tensor) -> None:
        if self.centroids is not None:
            sums = embeddings.new_zeros(self.config.num_clusters, embeddings.shape[1]).index_add(
                0, clusters, embeddings
            )
            sizes = clusters.bincount(minlength=len(sums)).clamp(min=1)
            self.centroids = nn.Parameter((sums / sizes[:, None]).to(self.device))

    def reorder_clusters(self, order: Tensor) -> None:
        super().reorder_clusters(order)
        self.inherit_clusters(order)

    def inherit_clusters(self, sources: Tensor) -> None:
        if self.centroids is not None:
            self.centroids = nn.Parameter(self.centroids.detach()[sources])

    def predict(
        self, items: Sequence[Any], *, top_k: int = 1, flag_outliers: bool = False
    ) -> list[dict[str, Any]]:
        """Each text's `cluster`, `cluster_name` and `confidence`. A blank one gets cluster -1."""
        return super().predict(self.read_items(items), top_k=top_k, flag_outliers=flag_outliers)

    def batches_of(self, items: Sequence[Any]) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        filled = [index for index, text in enumerate(items) if text]
        for indices, batch in self.batches(self.tokenize([items[index] for index in filled])):
            yield [filled[index] for index in indices], batch

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        *,
        embeddings: Tensor | None = None,
        objective: str | None = None,
        pair_temperature: float | None = None,
        shares: Tensor | None = None,
        **unused: Any,
    ) -> ClusteringOutput:
        """Assign texts to clusters, or, given views of them, compute the loss.

        Args:
            input_ids, attention_mask: (batch, tokens) to assign. To train, (batch, 3, tokens): the original
                and two augmentations; or (batch, 2, tokens), where the original is the first view too.
            embeddings: (batch, views, d) from the frozen encoder, in place of tokens, to train on.
            objective: One phase of the `sequential` objective: `instance` or `clustering`.
            pair_temperature, shares: Given a temperature, the loss is `pair_loss` and not the paper's.
        """
        if embeddings is None:
            if input_ids is None:
                raise ValueError("Pass input_ids, or embeddings.")
            mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
            if input_ids.dim() == 2 or self.config.takes_vectors:
                words = None if self.words is None else self.words(input_ids, mask)
                return self.assign(self.embed(input_ids, mask), words)
            embeddings = self.embed(input_ids.flatten(0, 1), mask.flatten(0, 1)).unflatten(
                0, input_ids.shape[:2]
            )
        if pair_temperature is not None:
            return self.pair_loss(self.adapt(embeddings), pair_temperature, shares)
        return self._losses(self.adapt(embeddings), objective or self.config.objective)

    def _losses(self, views: Tensor, objective: str) -> ClusteringOutput:
        config = self.config
        join = gather_rows if self.training else lambda rows: rows
        terms, weights = {}, {}
        if self.projector is not None and objective != "clustering":
            first, second = join(self.projector(views[:, -2:])).unbind(1)
            terms["instance_loss"] = nt_xent(first, second, temperature=config.temperature)
            weights["instance_loss"] = config.instance_weight
        if self.centroids is not None and objective != "instance":
            log_q = student_t_log_assignment(views.flatten(0, 1), self.centroids, alpha=config.alpha)
            original, *others = join(log_q.unflatten(0, views.shape[:2])).unbind(1)
            terms["clustering_loss"] = mean_kl(target_log_distribution(original), original)
            weights["clustering_loss"] = config.clustering_weight
            if config.consistency_weight and others:
                terms["consistency_loss"] = torch.stack(
                    [mean_kl(original.detach(), view) for view in others]
                ).sum()
                weights["consistency_loss"] = config.consistency_weight
        loss = torch.stack([weights[name] * term for name, term in terms.items()]).sum()
        return ClusteringOutput(loss=loss, loss_terms=terms)
