"""Reads what a sentence-transformers model's own files say about embedding a text."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

import torch
from huggingface_hub import snapshot_download, try_to_load_from_cache
from safetensors.torch import load_file
from torch import Tensor
from transformers import PreTrainedModel, PreTrainedTokenizerFast
from transformers.utils import cached_file

from contrasort.configuration.configuration_base import ACTIVATIONS, POOLINGS, StaticConfig
from contrasort.configuration.errors import InputError
from contrasort.modeling.static_encoder import StaticEncoder

# Earlier releases of sentence-transformers wrote a flag for each pooling. Their order is that of the result.
_POOLING_FLAGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean_tokens": "weightedmean",
    "lasttoken": "lasttoken",
}
# Earlier releases named the settings file after the architecture, and used `_args` for `_kwargs`.
_CONFIG_NAMES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_OPTIONS = [f"{part}_kwargs" for part in ("processing", "processor", "model", "config")]
_OPTIONS += [f"{part}_args" for part in ("tokenizer", "model", "config")]
_PLAIN_TEXT = {"method": "forward", "method_output_name": "last_hidden_state"}
_WHOLE_DOWNLOAD = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
_READABLE_FILES = ("*.json", "*.safetensors", "*.txt", "*.model")


@dataclass
class SentenceModel:
    """A sentence-transformers model's settings. The defaults are those of a plain transformers encoder.

    Attributes:
        source: The Hub id or folder of its first module.
        values: Values for a `TextConfig`.
        weights: The weights of the `after_pooling` layers.
        length: Its `max_seq_length`. None leaves the limit to its tokenizer.
        prompts: By name. The default one has the name "".
    """

    source: str
    is_listed: bool = False
    is_static: bool = False
    values: dict[str, Any] = field(default_factory=lambda: {"pooling": "mean"})
    weights: dict[str, Tensor] = field(default_factory=dict)
    length: int | None = None
    prompts: dict[str, str] = field(default_factory=dict)
    pools_prompt: bool = True


def _file(name: str, *parts: str) -> str | None:
    lenient = {
        "_raise_exceptions_for_missing_entries": False,
        "_raise_exceptions_for_connection_errors": False,
    }
    path = PurePosixPath(*parts)
    if path.is_absolute() or ".." in path.parts:
        raise _unsupported(name, f"a module outside its own folder ({path})")
    known = (
        None if Path(name).is_dir() or Path(name).is_absolute() else try_to_load_from_cache(name, str(path))
    )
    if known is not None:  # The file, or a mark that the Hub has none.
        return known if isinstance(known, str) else None
    return cached_file(name, str(path), **lenient)


def downloaded(name: str) -> str:
    """The folder of a Hub model's earlier download, which spares a dozen requests; or else `name`."""
    if Path(name).is_dir() or Path(name).is_absolute():
        return name
    paths = [try_to_load_from_cache(name, file) for file in _WHOLE_DOWNLOAD]
    return str(Path(str(paths[0])).parent) if all(isinstance(path, str) for path in paths) else name


def _json(name: str, *parts: str) -> Any:
    path = _file(name, *parts)
    return {} if path is None else json.loads(Path(path).read_bytes())


def _tensors(name: str, folder: str) -> dict[str, Tensor]:
    if (path := _file(name, folder, "model.safetensors")) is None:
        raise InputError(
            f"The encoder {name!r} has no {PurePosixPath(folder, 'model.safetensors')}, and contrasort loads "
            "no pickle. Load and save it with sentence-transformers, and give that folder."
        )
    return load_file(path)


def _unsupported(name: str, what: str) -> InputError:
    return InputError(
        f"The encoder {name!r} has {what}, which contrasort cannot reproduce. Choose another --encoder, or "
        "embed the texts with it yourself, and give them with --vectors."
    )


def first_module(name: str) -> str:
    """Where the transformers model of `name` is: `name` itself, unless sentence-transformers nested it."""
    folder = next((entry["path"] for entry in _json(name, "modules.json")), "")
    if folder in ("", ".") or not any(
        _file(name, folder, file) for file in ("config.json", "tokenizer.json")
    ):
        return name
    patterns = [f"{folder}/{pattern}" for pattern in _READABLE_FILES]
    return str(
        Path(name if Path(name).is_dir() else snapshot_download(name, allow_patterns=patterns), folder)
    )


def read_sentence_model(name: str) -> SentenceModel:
    """Follow `modules.json`, and refuse whatever would otherwise be misread."""
    modules = [(_kind(name, entry), entry["path"]) for entry in _json(name, "modules.json")]
    whole = _json(name, "config_sentence_transformers.json")
    if whole.get("model_type", "SentenceTransformer") != "SentenceTransformer":
        raise _unsupported(name, f"the outputs of a {whole['model_type']}")
    kinds = [kind for kind, _ in modules]
    if kinds and kinds[:2] != ["Transformer", "Pooling"] and kinds[0] != "StaticEmbedding":
        raise _unsupported(name, f"the modules {', '.join(kinds)}")
    model = SentenceModel(
        first_module(name), is_listed=bool(kinds), is_static=kinds[:1] == ["StaticEmbedding"]
    )
    if not model.is_static:
        found = (_json(model.source, f"sentence_{kind}_config.json") for kind in _CONFIG_NAMES)
        _read_transformer(name, model, next(filter(None, found if kinds else islice(found, 1)), {}))
        _read_pooling(name, model, _json(name, modules[1][1] if modules else "1_Pooling", "config.json"))
    stages: list[dict[str, Any]] = []
    for kind, folder in modules[1 if model.is_static else 2 :]:
        if kind != "Dropout":
            stage = _stage(name, kind, {} if kind == "Normalize" else _json(name, folder, "config.json"))
            tensors = {} if kind == "Normalize" else _tensors(name, folder)
            model.weights |= {f"{len(stages)}.{key}": tensor for key, tensor in tensors.items()}
            stages.append(stage)
    if stages[-1:] == [{"kind": "normalize"}]:
        model.values["unit_length"] = bool(stages.pop())
    stages += [{"kind": "truncate", "size": size}] if (size := whole.get("truncate_dim")) else []
    model.values["after_pooling"] = stages or None
    model.prompts = {key: text for key, text in (whole.get("prompts") or {}).items() if text}
    if default := model.prompts.get(whole.get("default_prompt_name")):
        model.prompts[""] = default
    return model


def _kind(name: str, entry: Mapping[str, str]) -> str:
    if not entry["type"].startswith("sentence_transformers."):
        raise _unsupported(name, f"code of its own ({entry['type']})")
    return entry["type"].rpartition(".")[2]


def _read_transformer(name: str, model: SentenceModel, values: Mapping[str, Any]) -> None:
    modalities = values.get("modality_config") or {"text": _PLAIN_TEXT}
    if "message" in modalities:
        raise _unsupported(name, "a chat template for its texts")
    task = values.get("transformer_task", "feature-extraction")
    if task != "feature-extraction" or modalities.get("text") != _PLAIN_TEXT:
        raise _unsupported(name, "other outputs than its tokens' final states")
    for key in _OPTIONS:
        if set(values.get(key) or ()) - {"trust_remote_code"}:  # sentence-transformers ignores that one.
            raise _unsupported(name, f"the option {key}")
    model.length, model.values["lower_case"] = values.get("max_seq_length"), bool(values.get("do_lower_case"))


def _read_pooling(name: str, model: SentenceModel, values: Mapping[str, Any]) -> None:
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if values.get(f"pooling_mode_{flag}")]
    modes = values.get("pooling_mode") or flagged or "mean"
    modes = [modes] if isinstance(modes, str) else modes
    if not set(modes) <= set(POOLINGS):
        raise _unsupported(name, f"the pooling {modes}")
    model.values["pooling"], model.pools_prompt = "+".join(modes), values.get("include_prompt", True)


def _stage(name: str, kind: str, values: Mapping[str, Any]) -> dict[str, Any]:
    if {values.get(f"module_{end}_name") for end in ("input", "output")} - {None, "sentence_embedding"}:
        raise _unsupported(name, f"a {kind} module on something other than the pooled vector")
    if kind in ("Normalize", "LayerNorm"):
        return {"kind": "normalize" if kind == "Normalize" else "layer_norm"}
    if kind != "Dense":
        raise _unsupported(name, f"a {kind} module")
    activation = values.get("activation_function", "torch.nn.Tanh")
    if not activation.startswith("torch.nn.") or activation.rpartition(".")[2] not in ACTIVATIONS:
        raise _unsupported(name, f"the activation {activation}")
    return {
        "kind": "dense",
        "size": values["out_features"],
        "bias": values.get("bias", True),
        "activation": activation.rpartition(".")[2],
        "residual": values.get("use_residual", False),
    }


def load_static(source: str) -> tuple[PreTrainedModel, Any]:
    """The encoder and tokenizer of static embeddings, as sentence-transformers or model2vec saved them."""
    from tokenizers import Tokenizer

    tensors = _tensors(source, "")
    table = tensors["embedding.weight" if "embedding.weight" in tensors else "embeddings"].float()
    table = table[tensors["mapping"].long()] if "mapping" in tensors else table
    table = table * tensors["weights"].float()[:, None] if "weights" in tensors else table
    encoder = StaticEncoder(StaticConfig(vocab_size=table.shape[0], hidden_size=table.shape[1]))
    encoder.embed_tokens.weight = torch.nn.Parameter(table.contiguous())
    backend = Tokenizer.from_file(cached_file(source, "tokenizer.json"))
    length = (backend.truncation or {}).get("max_length")
    backend.post_processor = None  # Static embeddings use no special tokens.
    backend.no_padding()
    unknown = getattr(backend.model, "unk_token", None)
    options = {"model_max_length": length, "unk_token": unknown, "pad_token": backend.id_to_token(0)}
    return encoder, PreTrainedTokenizerFast(tokenizer_object=backend, **options)
