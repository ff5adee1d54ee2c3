"""Finds and opens saved models. Light to import."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from contrasort.configuration.errors import InputError, first_line
from contrasort.configuration.formats import check_format
from contrasort.configuration.hub_errors import hub_errors
from contrasort.configuration.methods import METHODS, Method
from contrasort.files.tables.reading import is_hub_id

if TYPE_CHECKING:
    from contrasort.modeling.modeling_base import ContrasortModel

_REMEDY = "Give the `model` folder that `cluster` or `train` wrote, or a Hub id."


class SavedModel(NamedTuple):
    """Where a model's `config.json` is, and what it says."""

    folder: Path
    config: dict[str, Any]
    method: Method


def locate_model(source: str | os.PathLike[str], *, revision: str | None = None) -> SavedModel:
    """Find and check a model folder, a command's output folder, or a Hub id. Needs no torch."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if revision is not None:
            raise InputError(f"A revision applies only to a Hub id, and {source} is a folder. Leave it out.")
        inner = folder / "model" / "config.json"
        path = inner if inner.is_file() else folder / "config.json"
    elif is_hub_id(source):
        path = _download_config(os.fspath(source), revision)
    else:
        raise InputError(f"There is no model folder {source}. {_REMEDY}")
    try:
        values = json.loads(path.read_bytes())
        known = values["model_type"] in METHODS
    except (OSError, ValueError, KeyError, TypeError):
        values, known = {}, False
    if known or "encoder_name" in values:  # A later release may have more methods.
        check_format(values.get("format_version", 1))
    if not known:
        raise InputError(f"{source} is not a contrasort model, or its config.json is damaged. {_REMEDY}")
    return SavedModel(path.parent, values, METHODS[values["model_type"]])


def _download_config(repo_id: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    try:
        with hub_errors(repo_id):
            return Path(hf_hub_download(repo_id, "config.json", revision=revision))
    except InputError as error:
        raise InputError(f"{error} There is no folder of that name either.") from error
    except RemoteEntryNotFoundError as error:
        raise InputError(f"{repo_id} is not a contrasort model: it has no config.json. {_REMEDY}") from error
    except (OSError, ValueError) as error:
        raise InputError(
            f"{repo_id} is no folder, and the Hub does not give it ({first_line(error)}). {_REMEDY}"
        ) from error


def _download_weights(repo_id: str, revision: str | None) -> None:
    """Download the weights first, as transformers would report a lost connection as missing weights."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        hf_hub_download(repo_id, "model.safetensors", revision=revision)
    except EntryNotFoundError:
        hf_hub_download(repo_id, "model.safetensors.index.json", revision=revision)


def load_model(source: str | os.PathLike[str], *, revision: str | None = None) -> "ContrasortModel":
    """Open a model with the installed code, on the default device. The code saved with it is never run."""
    folder, _, method = locate_model(source, revision=revision)
    cls = getattr(import_module(method.model_module), method.model)

    from safetensors import SafetensorError

    from contrasort.runtime.processes import default_device

    try:
        if Path(source).expanduser().is_dir():
            model = cls.from_pretrained(folder)
        else:
            with hub_errors(os.fspath(source)):
                _download_weights(os.fspath(source), revision)
                model = cls.from_pretrained(os.fspath(source), revision=revision)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"Cannot open the model {source} ({first_line(error)}). Copy or download it again."
        ) from error
    return model.to(default_device())
