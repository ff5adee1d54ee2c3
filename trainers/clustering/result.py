"""A clustering in progress: the model, and all that later stages, cards and reports need."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import take
from contrasort.algorithms.partition import Partition
from contrasort.modeling.modeling_clustering import ClusteringModel

UNTRAINED_ROW = "k-means on the untrained encoder"


@dataclass(kw_only=True)
class Clustering:
    """Arrays have one row for each distinct item, unless they are said to cover the sample.

    Attributes:
        embeddings: What the model's encoder now gives, before any adapter.
        untrained: What the encoder gave before any training.
        words: The model's word features, if it has any.
        sample: The indices of the items that heads are fitted on; all of them, unless there are very many.
        partition: The sample's current clusters and neighbours.
        history: The Trainer's log of the last stage that ran, kept or not.
        losses: The losses of the stages that were kept.
        notes: Warnings for the user.
        stages: Other answers to score beside the model's own, by their label; each covers all items.
        clusters, confidence: The model's own answers. `finish` fills them.
    """

    model: ClusteringModel
    embeddings: np.ndarray
    untrained: np.ndarray
    words: sparse.csr_matrix | None
    sample: np.ndarray
    partition: Partition
    history: list[dict[str, float]] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    stages: dict[str, np.ndarray] = field(default_factory=dict)
    clusters: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    confidence: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def sample_embeddings(self) -> np.ndarray:
        return take(self.embeddings, self.sample)

    @property
    def sample_words(self) -> sparse.csr_matrix | None:
        return None if self.words is None else self.words[self.sample]
