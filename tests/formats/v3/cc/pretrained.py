"""Loads pretrained weights and tokenizers: whole, and with no side effect on the Hub."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import AutoTokenizer

from .errors import InputError

# Left to itself, transformers unpickles old weights, and on a GPU fetches and runs kernels from the Hub.
PLAIN_LOADING = {"use_safetensors": True, "use_kernels": False}
_NO_CONVERSION = "DISABLE_SAFETENSORS_CONVERSION"
# Checkpoints often come without these, and no embedding depends on them.
_UNUSED = re.compile(r"(^|\.)(pooler\.|mask_token$)")
_LAYER_NUMBER = re.compile(r"\.\d+\.")


class IncompleteWeights(InputError):
    """A checkpoint does not fill the model that its config describes."""


@contextmanager
def no_conversion_request() -> Iterator[None]:
    """Stop transformers from asking a bot to open a pull request on a repository that has only pickles."""
    earlier = os.environ.get(_NO_CONVERSION)
    os.environ[_NO_CONVERSION] = "1"
    try:
        yield
    finally:
        del os.environ[_NO_CONVERSION]
        if earlier is not None:
            os.environ[_NO_CONVERSION] = earlier


def load_weights(auto_class: Any, name: str, *, dtype: Any) -> Any:
    """The model `name`, unless transformers had to leave layers random, or drop some."""
    with no_conversion_request():
        model, details = auto_class.from_pretrained(
            name,
            dtype=dtype,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,  # Its own error only points to a report that is not shown.
            output_loading_info=True,
            **PLAIN_LOADING,
        )
    if faults := weight_faults(model, details):
        raise IncompleteWeights(
            f"The weights of {name} do not match its {type(model).__name__}: {faults}. It is damaged, or "
            "needs code of its own, which contrasort does not run. Download it again, or choose another."
        )
    return model


def weight_faults(model: Any, details: dict[str, Any]) -> str:
    """In words, what the loading `details` show to be wrong; or nothing. A head left over is no fault."""
    layers = {_LAYER_NUMBER.sub(".", name) for name in model.state_dict() if _LAYER_NUMBER.search(name)}
    spare = (name.removeprefix(f"{model.base_model_prefix}.") for name in details["unexpected_keys"])
    kinds = {
        "missing": [name for name in details["missing_keys"] if not _UNUSED.search(name)],
        "of another shape": [name for name, *_ in details["mismatched_keys"]],
        "for layers that its config lacks": [
            name for name in spare if _LAYER_NUMBER.sub(".", name) in layers
        ],
    }
    return "; ".join(
        f"{len(names)} {'tensor is' if len(names) == 1 else 'tensors are'} {kind}, such as {min(names)}"
        for kind, names in kinds.items()
        if names
    )


def load_tokenizer(source: str | os.PathLike[str], config: Any, **hub_options: Any) -> Any:
    """The tokenizer of a model with this `config`. Given none, transformers makes an empty one."""
    tokenizer = AutoTokenizer.from_pretrained(source, config=config, trust_remote_code=False, **hub_options)
    # An empty sentencepiece model still knows the mark for a space.
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise InputError(
            f"{source} has no tokenizer, so every text would look the same. Put its tokenizer.json back, or "
            "copy or download it again."
        )
    if tokenizer.vocab_size > getattr(config, "vocab_size", tokenizer.vocab_size):
        raise InputError(
            f"The tokenizer in {source} has {tokenizer.vocab_size:,} tokens, but its weights know only "
            f"{config.vocab_size:,}. It belongs to another model. Copy or download the model again."
        )
    return tokenizer
