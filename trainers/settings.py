"""What every recipe can be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to run a recipe. None means the preset's choice.

    Args:
        config: Values of the method's config, over the preset's.
        training: Trainer arguments for fine-tuning, over the preset's.
    """

    preset: str = "auto"
    encoder: str | None = None
    seed: int = 0
    quantize: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)
