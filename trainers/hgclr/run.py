"""What one stage of an HGCLR run hands to the next, and the run's result."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from contrasort.configuration.taxonomy import Path
from contrasort.files.examples import Examples, Suspect
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer
from contrasort.trainers.hgclr.evaluation import Scores
from contrasort.trainers.hgclr.settings import HGCLRSettings

logger = logging.getLogger(__name__)


class ValidationScore(NamedTuple):
    loss: float
    micro_f1: float
    right: np.ndarray  # Whether each row's prediction is an exact match.


@dataclass(frozen=True, eq=False)
class HGCLRRun:
    """A model, its data, and what its stages have found. A stage returns a new one.

    Attributes:
        answers: For `validation`, from before the model was refitted on those rows too.
        scores: On `validation`: of the model, of its stages, and of a baseline.
        to_beat: The solved head's score on `validation`, if that has enough rows to tell two models apart.
        losses: In words, those that shaped the weights.
        facts: The settings of the stages, and which of them validation kept.
        notes: Warnings for the user.
        checks, guesses: The texts of the random checks, and their held-out predictions.
        replies: A teacher's labels, by text. An invalid reply has no paths.
    """

    model: Model
    settings: HGCLRSettings
    train: Examples
    validation: Examples
    notes: Sequence[str]
    answers: Sequence[Answer] = ()
    scores: Mapping[str, Scores] = field(default_factory=dict)
    to_beat: ValidationScore | None = None
    losses: Sequence[str] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    history: Sequence[dict[str, float]] = ()
    suspects: Sequence[Suspect] = ()
    label_vectors: np.ndarray | None = None
    kept_tokens: Sequence[list[tuple[str, bool]]] = ()
    checks: Collection[str] = ()
    guesses: Mapping[str, Answer] = field(default_factory=dict)
    replies: Mapping[str, Sequence[Path]] = field(default_factory=dict)

    def with_scores(self, row: str, scores: Scores) -> Self:
        return replace(self, scores={**self.scores, row: scores})

    def with_facts(self, **facts: object) -> Self:
        return replace(self, facts={**self.facts, **facts})

    def with_warning(self, note: str) -> Self:
        logger.warning(note)
        return replace(self, notes=[*self.notes, note])
