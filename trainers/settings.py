"""What every recipe can be asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from contrasort.configuration.errors import InputError

PRESETS = ("auto", "fast", "full", "paper")


def resolve_preset(preset: str) -> str:
    """`auto` starts as `fast`. A recipe may go on to fine-tune, where that was measured to gain."""
    if preset not in PRESETS:
        raise InputError(f"The preset must be one of {', '.join(PRESETS)}; got {preset!r}.")
    return "fast" if preset == "auto" else preset


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How to run a recipe. None means the preset's choice.

    Args:
        encoder: A Hub id or folder; for texts, also a loaded `SentenceTransformer`.
        config: Values of the method's config, over the preset's.
        training: Trainer arguments for fine-tuning, over the preset's.
    """

    preset: str = "auto"
    encoder: Any = None
    seed: int = 0
    quantize: bool = False
    config: Mapping[str, Any] = field(default_factory=dict)
    training: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class TextSettings(Settings):
    """Adds how texts are read.

    Args:
        prompt: What is put before each text, or the name of one of the encoder's own prompts.
        keep_boilerplate: Read markup, signatures and disclaimers too, as `paper` always does.
    """

    prompt: str | None = None
    keep_boilerplate: bool = False
