"""What the HGCLR recipe can be asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path
from contrasort.trainers.settings import TextSettings

# The config values that the script takes as flags.
CONFIG_FLAGS = """positives graph_encoder graph_layers graph_heads selector_heads label_ids name_embedding
    spatial_encoding edge_encoding contrastive_weight temperature keep_threshold gumbel_input
    gumbel_temperature adversarial_step bce_reduction dropout token_dropout decoding pooling max_length"""


@dataclass(frozen=True, kw_only=True)
class HGCLRSettings(TextSettings):
    """Adds the taxonomy, and how to fine-tune.

    Args:
        taxonomy: Every category that exists, with or without examples. By default, those in the labels.
        codes: Ids that may stand for the taxonomy's paths.
        descriptions: What belongs in some of its categories. They count where most rows are unlabelled.
        keep_share: The share of tokens that positive samples keep at first, which sets gamma; half if unset.
        head_rate_multiplier: The classifier's or label ids' learning rate, as a multiple of the encoder's.
        patience: Validations without a better Macro-F1 before fine-tuning stops (`paper`: 6).
    """

    taxonomy: Sequence[Path] | None = None
    keep_share: float | None = None
    head_rate_multiplier: float | None = None
    patience: int | None = None
    codes: Mapping[str, Path] | None = None
    descriptions: Mapping[Path, str] | None = None

    def __post_init__(self) -> None:
        if self.keep_share is not None and not 0 < self.keep_share <= 1:
            raise InputError(f"keep_share must be above 0 and at most 1; got {self.keep_share}.")
        for name in ("head_rate_multiplier", "patience"):
            if getattr(self, name) is not None and getattr(self, name) <= 0:
                raise InputError(f"{name} must be above 0; got {getattr(self, name)}.")
