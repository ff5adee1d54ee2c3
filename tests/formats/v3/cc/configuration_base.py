"""What every method's config holds."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .errors import InputError
from .formats import FORMAT_VERSION, check_format
from .taxonomy import NONE

POOLINGS = ("mean", "cls", "max", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
STAGES = ("dense", "layer_norm", "normalize", "truncate")
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid", "LeakyReLU", "ELU", "Mish", "Softplus")


class StaticConfig(PreTrainedConfig):
    """The shape of an encoder that is only a table of word embeddings."""

    model_type = "contrasort-static"

    vocab_size: int = 1
    hidden_size: int = 2


def encoder_config_from(values: dict[str, Any]) -> PreTrainedConfig:
    if values.get("model_type") == StaticConfig.model_type:
        return StaticConfig(vocab_size=values["vocab_size"], hidden_size=values["hidden_size"])
    return AutoConfig.for_model(**values)


class ContrasortConfig(PreTrainedConfig):
    """The encoder, and where the model came from.

    Args:
        encoder_config: The nested config of any transformers encoder.
        encoder_name: The pretrained encoder that training started from, if any.
        after_pooling: The encoder's own layers on the pooled vector, in order. Each has a `kind` of
            `STAGES`, and perhaps its output's `size`. A dense one has `bias`, `activation` and `residual`.
        edge: Caps the confidence of outliers: (cosine, width). The cap is 0.9 at that cosine with the nearest
            prototype, and 0.5 one width below it. None sets no cap, as in the formats before 3.
        format_version: An older format is read as the newest, and a newer one is refused.
        input_columns: The table columns used in training, which `predict` looks for.
        training_run: Facts about the run that produced the weights, for the model card.
    """

    sub_configs = {"encoder_config": AutoConfig}  # noqa: RUF012
    default_encoder_type = "bert"

    encoder_config: Any = None
    encoder_name: str | None = None
    after_pooling: list[dict[str, Any]] | None = None
    edge: list[float] | None = None
    format_version: int = FORMAT_VERSION
    input_columns: list[str] | None = None
    training_run: dict[str, Any] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        check_format(self.format_version)
        self.format_version = FORMAT_VERSION
        if self.encoder_config is None:
            self.encoder_config = AutoConfig.for_model(self.default_encoder_type)
        elif isinstance(self.encoder_config, dict):
            self.encoder_config = encoder_config_from(self.encoder_config)
        self.check()
        super().__post_init__(**kwargs)

    def check(self) -> None:
        """Raise `InputError` for a value that cannot work. Subclasses extend this."""
        for stage in self.after_pooling or ():
            if stage.get("kind") not in STAGES or stage.get("activation", "Identity") not in ACTIVATIONS:
                raise InputError(f"after_pooling has an unknown layer: {stage}. Upgrade contrasort.")
        if self.edge is not None and not (len(self.edge) == 2 and self.edge[1] > 0):
            raise InputError(f"edge must be a cosine and a width above 0; got {self.edge}.")

    def require_choice(self, name: str, choices: tuple[str, ...]) -> None:
        if getattr(self, name) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}; got {getattr(self, name)!r}.")

    def require_positive(self, *names: str, or_zero: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if not (value > 0 or (or_zero and value == 0)):
                raise InputError(f"{name} must be {'at least' if or_zero else 'above'} 0; got {value}.")

    @property
    def names(self) -> list[str]:
        """The names of the clusters or nodes, in the order of the logits."""
        raise NotImplementedError

    @property
    def none_group(self) -> int:
        """The id of the group for items that fit no other, or -1."""
        names = self.names
        return names.index(NONE) if NONE in names else -1

    @property
    def pooled_size(self) -> int:
        encoder = self.encoder_config
        return int(getattr(encoder, "hidden_size", None) or encoder.hidden_sizes[-1])

    @property
    def embedding_size(self) -> int:
        """The width d of an item's embedding."""
        sizes = [stage["size"] for stage in self.after_pooling or () if "size" in stage]
        return sizes[-1] if sizes else self.pooled_size


class TextConfig(ContrasortConfig):
    """How a text becomes an embedding and word features.

    Args:
        strip_markup: Whether HTML and Markdown links are reduced to their text.
        strip_mail: Whether the headers of quoted mail are left out.
        boilerplate: The hashes of passages that are left out.
        prompt: Put before each cleaned text.
        lower_case: Whether the prompt and text are lower-cased before tokenising.
        max_length: The encoder sees this many tokens at a time.
        chunked_length: If above `max_length`, read this many tokens, in chunks that are averaged by length.
        chunk_frame: How many of a text's first tokens, and of its last, every chunk repeats.
        pooling: Of the final states, special tokens included: one of `POOLINGS`, or several joined by `+`.
        unpooled_tokens: How many of the first tokens, which are the prompt's, pooling leaves out.
        unit_length: Whether `encode` scales embeddings to length 1. The heads read them before that, as
            unit vectors flatten SCCL's Student-t assignment.
        takes_vectors: Whether the items are the user's own vectors, and not texts.
        vector_column: The table column of vectors in training, which `predict` looks for.
        per: `sentence` or `clause`, if commands split rows that way. The model itself never splits.
        answer_boilerplate: The hashes of passages that commands leave out when they split rows.
        num_terms: How many terms the word features hold; 0 for none.
        term_rows: A term's minimum document frequency, unless it is in a category's name.
        unknown_idf: The IDF of an out-of-vocabulary token, used when normalising the word features.
        pair_buckets: The size of the hash table that finds terms of two tokens; 0 for single tokens only.
    """

    strip_markup: bool = False
    strip_mail: bool = False
    boilerplate: list[str] | None = None
    prompt: str = ""
    lower_case: bool = False
    max_length: int = 128
    chunked_length: int = 0
    chunk_frame: list[int] | None = None
    pooling: str = "mean"
    unpooled_tokens: int = 0
    unit_length: bool = False
    takes_vectors: bool = False
    vector_column: str | None = None
    per: str | None = None
    answer_boilerplate: list[str] | None = None
    num_terms: int = 0
    term_rows: int = 2
    unknown_idf: float = 0.0
    pair_buckets: int = 0

    def check(self) -> None:
        super().check()
        if not set(self.pooling.split("+")) <= set(POOLINGS):
            self.require_choice("pooling", POOLINGS)
        self.require_positive("max_length")
        if self.reads_chunks and sum(self.chunk_frame or ()) >= self.max_length:
            raise InputError(f"max_length must be above the {self.chunk_frame} tokens that frame a chunk.")

    @property
    def is_static(self) -> bool:
        return self.encoder_config.model_type == StaticConfig.model_type

    @property
    def reads_chunks(self) -> bool:
        return self.chunked_length > self.max_length

    @property
    def embedded_length(self) -> int:
        """How many tokens of a text its embedding is made from."""
        return max(self.max_length, self.chunked_length)

    @property
    def pooled_size(self) -> int:
        return super().pooled_size * len(self.pooling.split("+"))
