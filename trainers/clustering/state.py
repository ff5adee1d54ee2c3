"""What one stage of a fit hands to the next."""

import logging
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import take
from contrasort.algorithms.partition import Partition
from contrasort.algorithms.teaching import Lesson
from contrasort.inference.cluster_answers import head_answers
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.trainers.clustering.result import TrainingLog

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True, eq=False)
class FitState:
    """A model and its items. A stage returns a new state.

    Attributes:
        embeddings, words: As in `Clustering`.
        all_words: The sample's features with the rare terms too, which guide a fit but are not saved.
        sample: The items that heads are fitted on; all of them, unless there are very many.
        partition: The sample's clusters and neighbours.
        lesson: What seeds say of the sample, if they cut across its own topics. The head follows it.
    """

    model: ClusteringModel
    embeddings: np.ndarray
    words: sparse.csr_matrix | None = None
    all_words: sparse.csr_matrix | None = None
    sample: np.ndarray
    partition: Partition
    lesson: Lesson | None = None
    log: TrainingLog = field(default_factory=TrainingLog)

    @property
    def sample_embeddings(self) -> np.ndarray:
        return take(self.embeddings, self.sample)

    @property
    def sample_words(self) -> sparse.csr_matrix | None:
        return None if self.words is None else self.words[self.sample]

    def with_log(self, later: TrainingLog) -> Self:
        return replace(self, log=self.log + later)

    def with_answers(self, label: str) -> Self:
        """Note the model's present clusters, to be scored under `label`."""
        return self.with_log(
            TrainingLog(answers={label: head_answers(self.model, self.embeddings, self.words)[0]})
        )

    def with_warning(self, note: str) -> Self:
        logger.warning(note)
        return self.with_log(TrainingLog(notes=(note,)))
