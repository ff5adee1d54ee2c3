"""What the text and image clustering models share after the encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.utils import ModelOutput

from .errors import InputError
from .text_cleaning import require_column
from .cluster_head import Adapter, ClusterHead, under_ceiling
from .losses import gather_rows, nt_xent, supervised_contrast
from .modeling_base import ContrasortModel
from .prototype_store import BLANK_FLAGS, PrototypeStore

CONFIDENCE_DIGITS = 3


@dataclass
class ClusteringOutput(ModelOutput):
    """A training call fills `loss` and `loss_terms`; any other, `logits` and `embeddings`.

    Attributes:
        logits: (batch, clusters). The largest is the cluster, and its softmax the confidence.
        embeddings: (batch, d), as the head saw them.
    """

    loss: Tensor | None = None
    loss_terms: dict[str, Tensor] | None = None
    logits: Any = None
    embeddings: Any = None


class ClusteringModel(ContrasortModel):
    """An encoder, an optional adapter, and the head that gives every preset's answers.

    A subclass calls `build_adapter`, `build_head` and `post_init` in its constructor. Its `forward` also
    takes `embeddings` of shape (batch, 3, d), an item and two views of it as the frozen encoder gave them,
    and returns the method's loss on those.
    """

    adapter: Adapter | None
    head: ClusterHead

    def build_adapter(self) -> None:
        """Make a fresh adapter, or none, as the config says."""
        size = self.config.adapter_size
        self.adapter = Adapter(self.config.embedding_size, size).to(self.device) if size else None

    def build_head(self) -> None:
        """Make an empty head of the config's shape."""
        self.head = ClusterHead(self.config.embedding_size, self.config).to(self.device)

    def start_from(self, embeddings: Tensor, clusters: Tensor) -> None:
        """Size the method's own layers for `config.num_clusters`, and start them from a partition.

        Args:
            embeddings: (items, d), after the adapter.
            clusters: (items,), with every cluster present.
        """
        raise NotImplementedError

    def reorder_clusters(self, order: Tensor) -> None:
        """Renumber the clusters, so that cluster `order[k]` becomes cluster k."""
        self.head.owner = order.argsort()[self.head.owner]
        self.head.prototype_owner = order.argsort()[self.head.prototype_owner]
        if self.head.corrections is not None:
            self.head.corrections.owner = order.argsort()[self.head.corrections.owner]

    def inherit_clusters(self, sources: Tensor) -> None:
        """Size the method's own layers for new clusters, of which k starts as a copy of `sources[k]`."""
        raise NotImplementedError

    def batches_of(self, items: Sequence[Any]) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        """Model inputs for raw items, each batch with its items' indices. Blank items are left out."""
        raise NotImplementedError

    def adapt(self, embeddings: Tensor) -> Tensor:
        return embeddings if self.adapter is None else self.adapter(embeddings)

    def assign(self, embeddings: Tensor, words: Tensor | None = None) -> ClusteringOutput:
        """Everything after the encoder: its (batch, d) embeddings and any word features, to logits."""
        output = self.score(embeddings, words)
        if self.config.edge is not None:
            output.logits = under_ceiling(output.logits, self.ceiling(output))
        return output

    def score(self, embeddings: Tensor, words: Tensor | None = None) -> ClusteringOutput:
        """`assign` without the confidence ceiling for outliers."""
        adapted = self.adapt(embeddings)
        return ClusteringOutput(logits=self.head(adapted, words), embeddings=adapted)

    def ceiling(self, scored: ClusteringOutput) -> Tensor:
        """Each item's confidence cap. Corrected items and those predicted as `(none)` are not capped."""
        features, free = scored.embeddings, scored.logits.argmax(1) == self.config.none_group
        if self.config.edge is None:
            return torch.ones_like(scored.logits[:, 0])
        if self.head.corrections is not None:
            with torch.autocast(features.device.type, enabled=False):
                free = free | (self.head.corrections(features) >= 0)
        return self.head.ceiling(features, self.config).masked_fill(free, 1)

    def prototype_store(self) -> PrototypeStore:
        return self.head

    def pair_loss(self, pairs: Tensor, temperature: float, shares: Tensor | None) -> ClusteringOutput:
        """A contrastive loss on (batch, 2, d) positive pairs, centred as in the neighbour search.

        Args:
            shares: (batch, clusters) soft labels. If given, the loss is supervised contrastive.
        """
        join = gather_rows if self.training else lambda rows: rows
        rows = join(F.normalize(pairs.float(), dim=2))
        rows = rows - rows.mean((0, 1))
        if shares is None:
            name, loss = "neighbour_loss", nt_xent(*rows.unbind(1), temperature=temperature)
        else:
            both = join(shares).repeat_interleave(2, dim=0)
            name, loss = (
                "supervised_loss",
                supervised_contrast(rows.flatten(0, 1), both, temperature=temperature),
            )
        return ClusteringOutput(loss=loss, loss_terms={name: loss})

    def describe(self, logits: Tensor, *, top_k: int = 1) -> list[dict[str, Any]]:
        """Turn logits into each item's `cluster`, `cluster_name` and `confidence`, and any `alternatives`."""
        order = logits.argmax(1, True) if top_k == 1 else (-logits).argsort(dim=1, stable=True)[:, :top_k]
        names = self.config.names
        answers: list[dict[str, Any]] = []
        for ranking in zip(order.tolist(), logits.float().softmax(1).gather(1, order).tolist(), strict=True):
            ranked: list[dict[str, Any]] = [
                {"cluster": key, "cluster_name": names[key], "confidence": round(value, CONFIDENCE_DIGITS)}
                for key, value in zip(*ranking, strict=True)
            ]
            answers.append(ranked[0] | {"alternatives": ranked[1:]} if top_k > 1 else ranked[0])
        return answers

    @torch.inference_mode()
    def predict(
        self, items: Sequence[Any], *, top_k: int = 1, flag_outliers: bool = False
    ) -> list[dict[str, Any]]:
        """Each raw item's `cluster`, `cluster_name` and `confidence`. A blank item gets cluster -1.

        A classifier's answers also have the name as their `label`.

        Args:
            top_k: Above 1, the next best are its `alternatives`.
            flag_outliers: Add `similarity`, the cosine with the nearest prototype, and `outlier`.
        """
        require_column(items)
        if top_k < 1:
            raise InputError(f"top_k must be at least 1; got {top_k}.")
        items = [items] if isinstance(items, str) else list(items)
        answers: list[dict[str, Any]] = [
            {
                "cluster": -1,
                "cluster_name": "",
                "confidence": 0.0,
                **({"alternatives": []} if top_k > 1 else {}),
                **(BLANK_FLAGS if flag_outliers else {}),
            }
            for _ in items
        ]
        was_training = self.training
        self.eval()
        try:
            for indices, batch in self.batches_of(items):
                output = self(**batch)
                found = self.describe(output.logits, top_k=top_k)
                if flag_outliers:
                    flags = self.head.flags(self.head.similarity(output.embeddings, self.config))
                    found = [answer | own for answer, own in zip(found, flags, strict=True)]
                for index, answer in zip(indices, found, strict=True):
                    answers[index] = answer
        finally:
            self.train(was_training)
        return (
            [own | {"label": own["cluster_name"]} for own in answers]
            if self.config.is_classifier
            else answers
        )
