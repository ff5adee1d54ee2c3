"""The one result of clustering texts or images: after a fit, an update, an edit or a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.modeling.modeling_clustering import ClusteringModel

UNTRAINED_ROW = "k-means on the untrained encoder"
OTHER_COUNTS = "other numbers of clusters"  # Their key among the settings of `training_run`.


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows that were given, and the distinct, usable items among them.

    Attributes:
        names: Each row's text, or its image's name.
        item_of_row: Each row's item, or -1 if it is blank or unreadable.
        reasons: Why each such row has no item, by its index.
        images: Each row's image, not decoded. None for texts.
        known: The rows whose labels seeded the clusters.
    """

    names: Sequence[str]
    item_of_row: np.ndarray
    reasons: Mapping[int, str]
    images: Sequence[Any] | None = None
    known: frozenset[int] = frozenset()

    @classmethod
    def of_texts(cls, texts: Sequence[str], item_of_row: np.ndarray) -> Self:
        return cls(
            texts, item_of_row, {row: "The text is blank." for row, text in enumerate(texts) if not text}
        )

    def distinct(self) -> list[Any]:
        """Each item's text or image."""
        items, rows = np.unique(self.item_of_row, return_index=True)
        values = self.names if self.images is None else self.images
        return [values[row] for row in rows[items >= 0].tolist()]

    def by_row(self, values: np.ndarray, blank: float) -> np.ndarray:
        """Spread one value an item over the rows. Those without an item get `blank`."""
        return np.append(values, np.array([blank], values.dtype))[self.item_of_row]


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingLog:
    """What the stages of a fit report. Adding two appends the second stage to the first.

    Attributes:
        history: The Trainer's log of the last stage that ran, kept or not.
        losses, settings: Those of the stages that were kept.
        notes: Warnings for the user.
        answers: Other clusters of the items, by label, to score beside the model's own.
    """

    history: Sequence[dict[str, float]] = ()
    losses: tuple[str, ...] = ()
    settings: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    answers: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __add__(self, later: "TrainingLog") -> "TrainingLog":
        return TrainingLog(
            history=later.history or self.history,
            losses=self.losses + later.losses,
            settings={**self.settings, **later.settings},
            notes=self.notes + later.notes,
            answers={**self.answers, **later.answers},
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Clustering:
    """Some inputs, and what a model says of them. Arrays have one row an item. It is never saved.

    Attributes:
        embeddings: What the model's encoder gives, before any adapter.
        words: The model's word features, if it has any.
        untrained: What the encoder gave before training. None unless these items were just fitted.
        kept_features: `features()`, which no edit changes, kept from one edit for the next.
        keywords: A list for each cluster, where they have been looked for.
    """

    model: ClusteringModel
    inputs: Inputs
    embeddings: np.ndarray
    words: sparse.csr_matrix | None
    clusters: np.ndarray
    confidence: np.ndarray
    untrained: np.ndarray | None = None
    kept_features: np.ndarray | None = None
    keywords: Sequence[Sequence[str]] = ()
    log: TrainingLog = field(default_factory=TrainingLog)

    @classmethod
    def assigned(
        cls, model: ClusteringModel, inputs: Inputs, embeddings: np.ndarray, words: sparse.csr_matrix | None
    ) -> Self:
        """The answers that `model` gives to items that its encoder has embedded."""
        clusters, confidence = head_answers(model, embeddings, words)
        return cls(
            model=model,
            inputs=inputs,
            embeddings=embeddings,
            words=words,
            clusters=clusters,
            confidence=confidence,
        )

    def reassigned(self) -> Self:
        """The same items, after a change to the model's head."""
        fresh = self.assigned(self.model, self.inputs, self.embeddings, self.words)
        return replace(fresh, kept_features=self.kept_features)

    def keeping_features(self) -> Self:
        """The same result, with `features()` computed once for all that follows."""
        return replace(self, kept_features=self.features())

    def features(self) -> np.ndarray:
        """The embeddings as the head sees them."""
        return adapted(self.model, self.embeddings) if self.kept_features is None else self.kept_features

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster, or -1."""
        return self.inputs.by_row(self.clusters, -1)

    def columns(self) -> dict[str, list[Any]]:
        """Each row's `cluster`, `cluster_name` and `confidence`."""
        labels, names = self.labels.tolist(), [*self.model.config.names, ""]
        return {
            "cluster": labels,
            "cluster_name": [names[label] for label in labels],
            "confidence": self.inputs.by_row(self.confidence, 0).tolist(),
        }
