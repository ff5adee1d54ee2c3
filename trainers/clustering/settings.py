"""What both clustering recipes can be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from contrasort.trainers.clustering.seeds import Seeds


@dataclass(kw_only=True)
class ClusteringSettings:
    """How to run a recipe. None means the preset's choice.

    Attributes:
        num_clusters: None finds the number.
        seeds: Clusters that the user already knows of.
        keep_trained: Keep the fine-tuned model even if the label-free check prefers its start.
        config: Values of the method's config, over the preset's.
        training: Trainer arguments for fine-tuning, over the preset's.
    """

    preset: str = "auto"
    encoder: str | None = None
    num_clusters: int | None = None
    seeds: Seeds | None = None
    seed: int = 0
    quantize: bool = False
    keep_trained: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
