"""The one result of clustering texts or images: after a fit, an update, an edit or a prediction."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import take
from contrasort.algorithms.keywords import Vocabulary
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.sampling import draw_sample
from contrasort.inference.arithmetic import choose_arithmetic
from contrasort.inference.cluster_answers import adapted, head_answers, settled_answers
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.modeling_clustering import ClusteringModel

UNTRAINED_ROW = "k-means on the untrained encoder"


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows that were given, and the distinct, usable items among them.

    Attributes:
        names: Each row's text, or its image's name.
        item_of_row: Each row's item, or -1 if it is blank or unreadable.
        reasons: Why each such row has no item, by its index.
        images: Each row's image, not decoded. None for texts.
        quantized: Whether they were embedded with int8, whose answers may differ from the saved model's.
    """

    names: Sequence[str]
    item_of_row: np.ndarray
    reasons: Mapping[int, str]
    images: Sequence[Any] | None = None
    quantized: bool = False
    _main_texts: list[str] = field(default_factory=list, init=False, repr=False)

    @classmethod
    def of_texts(cls, texts: Sequence[str], item_of_row: np.ndarray, *, quantized: bool = False) -> Self:
        reasons = {row: "The text is blank." for row, text in enumerate(texts) if not text}
        return cls(texts, item_of_row, reasons, quantized=quantized)

    @cached_property
    def _first_rows(self) -> np.ndarray:
        items, rows = np.unique(self.item_of_row, return_index=True)
        return rows[items >= 0]

    def distinct(self, items: np.ndarray | slice = slice(None)) -> list[Any]:
        """The text or image of each item, or of these."""
        values = self.names if self.images is None else self.images
        return [values[row] for row in self._first_rows[items].tolist()]

    @property
    def items(self) -> list[int | None]:
        """`item_of_row`, with None for a row that has no item."""
        return [None if item < 0 else item for item in self.item_of_row.tolist()]

    def main_texts(self, model: Any) -> list[str]:
        """Each row's text as `model` reads it. No edit changes that, so it is kept for the next."""
        if not self._main_texts:
            self._main_texts[:] = model.main_texts(self.names)
        return self._main_texts

    def item_names(self, model: Any) -> list[str]:
        """The same for each item; or, of an image, its name."""
        texts = self.main_texts(model) if self.images is None else self.names
        return [texts[row] for row in self._first_rows.tolist()]

    def are_rounded(self, model: Any) -> bool:
        """Whether they may have been embedded in bfloat16."""
        arithmetic = choose_arithmetic(model, len(self.names), quantize=self.quantized)
        return bool(len(self._first_rows)) and arithmetic == "bfloat16"

    def embed_exactly(self, model: Any, items: np.ndarray | slice = slice(None)) -> np.ndarray:
        if self.images is None:
            return embed_tokens(model, model.tokenize(self.distinct(items)), exact=True)
        from contrasort.inference.image_embedding import distinct_images, embed_again

        found = distinct_images(self.distinct(items))
        return embed_again(model, found, exact=True)[found.inverse]

    def answers(
        self, model: Any, embeddings: np.ndarray, words: sparse.csr_matrix | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each item's cluster and confidence, as the saved model will give them."""
        if not self.are_rounded(model):
            return head_answers(model, embeddings, words)
        return settled_answers(model, embeddings, words, partial(self.embed_exactly, model))

    def by_row(self, values: np.ndarray, blank: float) -> np.ndarray:
        """Spread one value an item over the rows. Those without an item get `blank`."""
        return np.concatenate([values, np.full((1, *values.shape[1:]), blank, values.dtype)])[
            self.item_of_row
        ]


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
        answers: The cluster that a person gave some rows. Copies of one item may each have their own.
        untrained: What the encoder gave before training. None unless these items were just fitted.
        kept_features: `features()`, which no edit changes, kept from one edit for the next.
        kept_pool: A sample of the items, and their neighbour graph, likewise.
        keywords: A list for each cluster, where they have been looked for.
        vocabulary: The phrases of the items' texts, likewise.
    """

    model: ClusteringModel
    inputs: Inputs
    embeddings: np.ndarray
    words: sparse.csr_matrix | None
    clusters: np.ndarray
    confidence: np.ndarray
    answers: Mapping[int, int] = field(default_factory=dict)
    untrained: np.ndarray | None = None
    kept_features: np.ndarray | None = None
    kept_pool: tuple[np.ndarray, Pool] | None = None
    keywords: Sequence[Sequence[str]] = ()
    vocabulary: Vocabulary | None = None
    log: TrainingLog = field(default_factory=TrainingLog)

    @classmethod
    def assigned(
        cls, model: ClusteringModel, inputs: Inputs, embeddings: np.ndarray, words: sparse.csr_matrix | None
    ) -> Self:
        """The answers that `model` gives to items that its encoder has embedded."""
        clusters, confidence = inputs.answers(model, embeddings, words)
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
        return replace(
            fresh, answers=self.answers, kept_features=self.kept_features, kept_pool=self.kept_pool
        )

    def keeping_features(self) -> Self:
        """The same result, with `features()` computed once for all that follows."""
        return replace(self, kept_features=self.features())

    def keeping_pool(self, first: Sequence[int], seed: int) -> Self:
        """The same result, with a pool that holds the items in `first`."""
        if self.kept_pool is not None and np.isin(first, self.kept_pool[0]).all():
            return self
        sample = draw_sample(len(self.clusters), None, seed, first=first)
        pool = Pool(take(self.features(), sample), None if self.words is None else self.words[sample])
        return replace(self, kept_pool=(sample, pool))

    def features(self) -> np.ndarray:
        """The embeddings as the head sees them."""
        return adapted(self.model, self.embeddings) if self.kept_features is None else self.kept_features

    def exact_embeddings(self) -> np.ndarray:
        """`embeddings`, without any rounding to bfloat16."""
        return (
            self.inputs.embed_exactly(self.model) if self.inputs.are_rounded(self.model) else self.embeddings
        )

    @property
    def labels(self) -> np.ndarray:
        """Each row's cluster, or -1."""
        labels = self.inputs.by_row(self.clusters, -1)
        labels[list(self.answers)] = list(self.answers.values())
        return labels

    def columns(self) -> dict[str, list[Any]]:
        """Each row's `cluster`, `cluster_name` and `confidence`."""
        labels, names = self.labels.tolist(), [*self.model.config.names, ""]
        return {
            "cluster": labels,
            "cluster_name": [names[label] for label in labels],
            "confidence": self.inputs.by_row(self.confidence, 0).tolist(),
        }
