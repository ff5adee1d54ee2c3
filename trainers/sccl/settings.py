"""What the SCCL recipe can be asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.settings import TextSettings

# The config values that the script takes as flags.
CONFIG_FLAGS = "objective instance_weight clustering_weight consistency_weight temperature alpha max_length"
FULL_AUGMENTATION = "deletion"
LEAST_STEPS = 120


@dataclass(frozen=True, kw_only=True)
class SCCLSettings(ClusteringSettings, TextSettings):
    """Adds how texts are fine-tuned on.

    Args:
        augmentation: `contextual` (paper), `contextual-insert`, `wordnet`, `back-translation`, `deletion`
            (full), `char-swap` or `dropout`; or several joined by `+`.
        augmentation_rate: The share of words that a view changes.
        augmentation_models: Hub ids or folders, in place of the augmenter's own.
        head_rate_multiplier: The projector's and centroids' learning rate, as a multiple of the encoder's.
        stable_share: Stop once less than this share of the texts change cluster in 100 steps.
    """

    augmentation: str | None = None
    augmentation_rate: float = 0.2
    augmentation_models: Sequence[str] | None = None
    head_rate_multiplier: float = 100.0
    stable_share: float | None = None
