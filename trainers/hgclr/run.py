"""What an HGCLR run is asked for, and what it has made so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path
from contrasort.files.examples import Examples
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import Answer
from contrasort.trainers.hgclr.evaluation import Doubt, Scores


@dataclass(frozen=True, kw_only=True)
class HGCLRSettings:
    """How to train. None leaves a choice to the preset.

    Args:
        taxonomy: Every category that exists, with or without examples. By default, those in the labels.
        keep_share: The share of tokens that positive samples keep at first, unless `config` sets gamma.
        head_rate_multiplier: The classifier's learning rate over the encoder's.
        patience: Validations without a better Macro-F1 before fine-tuning stops.
        config: `HGCLRConfig` values.
        training: Trainer arguments for fine-tuning.
    """

    preset: str = "auto"
    encoder: str | None = None
    seed: int = 0
    quantize: bool = False
    taxonomy: Sequence[Path] | None = None
    keep_share: float = 0.5
    head_rate_multiplier: float | None = None
    patience: int | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not 0 < self.keep_share <= 1:
            raise InputError(f"keep_share must be above 0 and at most 1; got {self.keep_share}.")
        for name in ("head_rate_multiplier", "patience"):
            if getattr(self, name) is not None and getattr(self, name) <= 0:
                raise InputError(f"{name} must be above 0; got {getattr(self, name)}.")


@dataclass
class HGCLRRun:
    """A model, its data, and what its stages have found.

    Attributes:
        answers: For `validation`, from before the model was refitted on those rows too.
        scores: On `validation`: of the model, of its stages, and of a baseline.
        losses: In words, those that shaped the weights.
        facts: The settings of the stages, and which of them validation kept.
        notes: Warnings for the user.
    """

    model: Model
    settings: HGCLRSettings
    train: Examples
    validation: Examples
    notes: list[str]
    answers: list[Answer] = field(default_factory=list)
    scores: dict[str, Scores] = field(default_factory=dict)
    losses: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    label_vectors: np.ndarray | None = None
    kept_tokens: list[list[tuple[str, bool]]] = field(default_factory=list)
