"""Opens the encoder that a user named, to read texts as its authors meant."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from operator import eq
from typing import Any, Protocol, TypeVar

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, PreTrainedModel

from contrasort.configuration.configuration_base import StaticConfig
from contrasort.configuration.errors import InputError, first_line
from contrasort.inference.sentence_models import SentenceModel, downloaded, load_static, read_sentence_model
from contrasort.modeling.modeling_text import TextModel
from contrasort.modeling.pooling import stages
from contrasort.modeling.pretrained import load_weights
from contrasort.modeling.static_encoder import HALVED, StaticEncoder, auto_class
from contrasort.runtime.processes import default_device

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CHUNKED_LENGTH = 1024
_PLAIN_LENGTH = 256  # For an encoder whose files give none.
_LONGEST = 8192


class LoadedEncoder(Protocol):
    """A `SentenceTransformer`."""

    def save_pretrained(self, path: str, *, create_model_card: bool) -> None: ...


Encoder = str | LoadedEncoder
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


def load_text_model(
    cls: type[Model],
    encoder: Encoder,
    *,
    prompt: str | None = None,
    task: str = "",
    whole: bool = False,
    **config_values: Any,
) -> Model:
    """A new `cls` around `encoder`, on the default device. It follows the encoder's own files.

    Args:
        prompt: The name of one of the encoder's prompts, or a prompt's text. None takes its default one, or
            else the one that is named as the `task`.
        whole: Read long texts in chunks.
        **config_values: These overrule the files. Another pooling also drops the layers after it.
    """
    if isinstance(encoder, str | os.PathLike):
        return _load(cls, os.fspath(encoder), os.fspath(encoder), prompt, task, whole, config_values)
    if not (hasattr(encoder, "save_pretrained") and hasattr(encoder, "prompts")):
        raise InputError(
            f"encoder must be a Hub id, a folder or a SentenceTransformer; got a {type(encoder).__name__}."
        )
    name = getattr(getattr(encoder, "model_card_data", None), "base_model", None) or ""
    # Windows cannot delete weights that are still mapped into memory.
    with tempfile.TemporaryDirectory(prefix="contrasort-", ignore_cleanup_errors=True) as folder:
        encoder.save_pretrained(folder, create_model_card=False)
        return _load(cls, folder, name, prompt, task, whole, config_values)


def _load(
    cls: type[Model],
    source: str,
    name: str,
    prompt: str | None,
    task: str,
    whole: bool,
    given: dict[str, Any],
) -> Model:
    with encoder_errors(source):
        own = read_sentence_model(source)
        encoder, tokenizer = load_static(own.source) if own.is_static else _load_transformer(cls, own.source)
        values: dict[str, Any] = own.values | {"max_length": _length(own, tokenizer)}
        if given.get("pooling", values["pooling"]) != values["pooling"]:
            values["after_pooling"] = None
        values |= _prompt_values(own, tokenizer, prompt, task) | given
        # RoBERTa-like encoders start counting positions after the padding id.
        offset = getattr(getattr(encoder, "embeddings", None), "padding_idx", -1) + 1
        positions = getattr(encoder.config, "max_position_embeddings", values["max_length"] + offset) - offset
        values["max_length"] = min(values["max_length"], positions)
        if 2 * sum(frame := values.pop("chunk_frame")) > values["max_length"] and values["prompt"]:
            raise InputError(
                f"The prompt takes {sum(frame)} of the {values['max_length']} tokens that the encoder reads "
                "at a time. Shorten it."
            )
        if whole and "max_length" not in given and values["max_length"] < CHUNKED_LENGTH:
            values |= {"chunked_length": CHUNKED_LENGTH, "chunk_frame": frame}
        if entries := values.get("after_pooling"):
            _add_stages(encoder, len(values["pooling"].split("+")), entries, own)
        return cls.from_parts(name, encoder, tokenizer, **values).to(default_device())


def _load_transformer(cls: type[TextModel], source: str) -> tuple[PreTrainedModel, Any]:
    name, source = source, downloaded(source)
    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    has_decoder = getattr(config, "is_encoder_decoder", False) and config.model_type not in HALVED
    if not hasattr(config, "vocab_size") or has_decoder:
        raise InputError(
            f"{name!r} is a {config.model_type} model, not a text encoder. "
            f"Choose a BERT-like one with --encoder, such as {DEFAULT_TEXT_ENCODER}."
        )
    tokenizer = cls.load_preprocessor(source)
    return load_weights(auto_class(config), source, dtype=torch.float32), tokenizer


def _length(own: SentenceModel, tokenizer: Any) -> int:
    if own.is_static:
        return min(tokenizer.model_max_length, CHUNKED_LENGTH)
    return min(own.length or (tokenizer.model_max_length if own.is_listed else _PLAIN_LENGTH), _LONGEST)


def _prompt_values(own: SentenceModel, tokenizer: Any, prompt: str | None, task: str) -> dict[str, Any]:
    if prompt is None:
        by_name = {name.lower(): text for name, text in own.prompts.items()}
        prompt = by_name.get("") or by_name.get(task, "")
    elif prompt:
        prompt = own.prompts.get(prompt, prompt)

    def ids(text: str) -> list[int]:
        return tokenizer(text.lower() if own.values.get("lower_case") else text)["input_ids"]

    # Two texts that differ in their only word show which tokens come before any text, and which after.
    first, second = ids(prompt + "a"), ids(prompt + "b")
    frame = [len([*takewhile(bool, map(eq, first[::step], second[::step]))]) for step in (1, -1)]
    unpooled = 0
    if prompt and not own.pools_prompt:
        unpooled = len(ids(prompt)) - (ids(prompt)[-1] in tokenizer.all_special_ids)
    return {
        "prompt": prompt,
        "unpooled_tokens": unpooled,
        "chunk_frame": frame if first != second else [0, 0],
    }


def _add_stages(encoder: PreTrainedModel, poolings: int, entries: list[Any], own: SentenceModel) -> None:
    encoder.after_pooling = stages(poolings * encoder.config.hidden_size, entries)
    for entry, stage in zip(entries, encoder.after_pooling, strict=True):
        if "size" in entry:
            entry["size"] = stage.size
    try:
        encoder.after_pooling.load_state_dict(own.weights)
    except RuntimeError as error:
        raise ValueError("the weights of its layers after pooling do not match their configs") from error


def new_vector_model(cls: type[Model], size: int, **config_values: Any) -> Model:
    """A new `cls` whose items are vectors of this `size`."""
    encoder = StaticEncoder(StaticConfig(hidden_size=size))
    values = config_values | {"takes_vectors": True, "pooling": "mean"}
    return cls.from_parts("", encoder, None, **values).to(default_device())
