"""What every method's config holds."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .errors import InputError

FORMAT_VERSION = 2  # The newest that this code reads.


class ContrasortConfig(PreTrainedConfig):
    """The encoder, and where the model came from.

    Args:
        encoder_config: The nested config of any transformers encoder.
        encoder_name: The pretrained encoder that training started from, if any.
        format_version: The oldest format that can hold this model. One newer than this code is refused.
        input_columns: The table columns used in training, which `predict` looks for.
        training_run: Facts about the run that produced the weights, for the model card.
    """

    sub_configs = {"encoder_config": AutoConfig}  # noqa: RUF012
    default_encoder_type = "bert"

    encoder_config: Any = None
    encoder_name: str | None = None
    format_version: int = 1
    input_columns: list[str] | None = None
    training_run: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise InputError(
                f"This model was saved in format {self.format_version}, and this contrasort reads formats "
                f"up to {FORMAT_VERSION}. Upgrade contrasort to open it."
            )
        if self.encoder_config is None:
            self.encoder_config = AutoConfig.for_model(self.default_encoder_type)
        elif isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        self.check()
        super().__post_init__(**kwargs)

    def check(self) -> None:
        """Raise `InputError` for a value that cannot work. Subclasses extend this."""

    def require_choice(self, name: str, choices: tuple[str, ...]) -> None:
        if getattr(self, name) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}.")

    def require_positive(self, *names: str, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if not (value > 0 or (or_zero and value == 0)):
                raise InputError(f"{name} must be {'at least' if or_zero else 'above'} 0; got {value}.")

    @property
    def embedding_size(self) -> int:
        """The width d of the encoder's pooled output."""
        encoder = self.encoder_config
        return int(getattr(encoder, "hidden_size", None) or encoder.hidden_sizes[-1])


class TextConfig(ContrasortConfig):
    """How a text becomes an embedding and word features.

    Args:
        max_length: Texts are cut to this many tokens.
        pooling: `mean` of the final states, special tokens included, or the first token's (`cls`).
        num_terms: How many terms the word features hold; 0 for none.
        pair_buckets: The size of the hash table that finds terms of two tokens; 0 for single tokens only.
    """

    max_length: int = 128
    pooling: str = "mean"
    num_terms: int = 0
    pair_buckets: int = 0

    def check(self) -> None:
        super().check()
        self.require_choice("pooling", ("mean", "cls"))
        self.require_positive("max_length")
