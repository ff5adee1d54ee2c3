"""Opens the encoder that a user named, and says when it does not suit their texts."""

import json
import logging
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from safetensors import SafetensorError
from transformers import AutoConfig
from transformers.utils import cached_file

from contrasort.configuration.errors import InputError, first_line
from contrasort.modeling.modeling_text import TextModel
from contrasort.runtime.processes import default_device

logger = logging.getLogger(__name__)

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_DEFAULT_MAX_LENGTH = 256
# English WordPiece needs about 1.1 to 1.5 tokens a word for English, and above 2 for most other languages.
_FOREIGN_TOKENS_PER_WORD = 1.8
_MULTILINGUAL_VOCABULARY = 100_000
_COMMON_ENGLISH = frozenset(
    {"the", "of", "and", "to", "is", "for", "with", "my", "it", "on", "you", "how", "what", "not", "this"}
)

Model = TypeVar("Model", bound=TextModel)


@contextmanager
def encoder_errors(name: str) -> Iterator[None]:
    """Turn a failure to load the encoder `name` into one clear message."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(
            f"The encoder {name!r} needs a package that is not installed ({first_line(error)}). "
            "Install it, or choose another with --encoder."
        ) from error
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        raise InputError(
            f"Cannot load the encoder {name!r} ({first_line(error)}). Check the name and the connection, "
            "and give --encoder the Hub id or folder of a transformers model with safetensors weights."
        ) from error


def load_text_model(cls: type[Model], name: str, **config_values: Any) -> Model:
    """A new `cls` around the encoder `name`, on the default device.

    Pooling and length follow a sentence-transformers model's own files unless `config_values` sets them.
    Its normalisation stage is skipped: unit vectors flatten the Student-t assignment.
    """
    with encoder_errors(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if not hasattr(config, "vocab_size") or getattr(config, "is_encoder_decoder", False):
            raise InputError(
                f"{name!r} is a {config.model_type} model, not a text encoder. "
                f"Choose a BERT-like one with --encoder, such as {DEFAULT_TEXT_ENCODER}."
            )
        pooling = _optional_json(name, "1_Pooling/config.json")
        first_token = pooling.get("pooling_mode_cls_token") or pooling.get("pooling_mode") == "cls"
        own_length = _optional_json(name, "sentence_bert_config.json").get("max_seq_length")
        defaults = {
            "pooling": "cls" if first_token else "mean",
            "max_length": min(own_length or _DEFAULT_MAX_LENGTH, _DEFAULT_MAX_LENGTH),
        }
        model = cls.from_backbone(name, **(defaults | config_values))
    # RoBERTa-like encoders start counting positions after the padding id.
    offset = getattr(getattr(model.encoder, "embeddings", None), "padding_idx", -1) + 1
    positions = getattr(config, "max_position_embeddings", model.config.max_length + offset) - offset
    model.config.max_length = min(model.config.max_length, positions)
    return model.to(default_device())


def _optional_json(name: str, file: str) -> dict[str, Any]:
    path = cached_file(
        name, file, _raise_exceptions_for_missing_entries=False, _raise_exceptions_for_connection_errors=False
    )
    if path is None:
        return {}
    with open(path, encoding="utf-8") as stream:  # noqa: PTH123
        return json.load(stream)


def text_warnings(model: TextModel, texts: Sequence[str], token_ids: Sequence[Sequence[int]]) -> list[str]:
    """Log and return what a user should know about how the encoder reads `texts`."""
    limit = model.config.max_length
    full = [text for text, row in zip(texts, token_ids, strict=True) if len(row) >= limit]
    cut = model.count_truncated(full, limit=limit)
    notes = []
    if cut:
        notes.append(f"{cut:,} of {len(texts):,} texts were truncated to their first {limit} tokens.")
    if model.config.encoder_config.vocab_size < _MULTILINGUAL_VOCABULARY and _looks_foreign(model, texts):
        notes.append(
            "Many texts do not look English, and this encoder may know no other language. "
            f"Try --encoder {MULTILINGUAL_ENCODER}."
        )
    for note in notes:
        logger.warning(note)
    return notes


def _looks_foreign(model: TextModel, texts: Sequence[str]) -> bool:
    sample = " ".join(text[:200] for text in texts[:: max(1, len(texts) // 300)])
    letters = [letter for letter in sample if letter.isalpha()]
    if sum(not unicodedata.name(letter, "").startswith("LATIN") for letter in letters) > 0.25 * len(letters):
        return True
    words = [word for word in sample.lower().split() if word.isalpha()]
    if len(words) < 20 or sum(word in _COMMON_ENGLISH for word in words) > 0.03 * len(words):
        return False
    tokens = sum(map(len, model.preprocessor(words, add_special_tokens=False)["input_ids"]))
    return tokens > _FOREIGN_TOKENS_PER_WORD * len(words)
