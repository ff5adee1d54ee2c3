"""Saving and opening finished models. Commands, scripts and estimators all come through here."""

import json
import os
from importlib import import_module
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError, first_line
from contrasort.dataset_scripts.tables.reading import is_hub_id

_MODEL_CLASSES = {
    "sccl": ("modeling_sccl", "SCCLModel"),
    "hgclr": ("modeling_hgclr", "HGCLRForHierarchicalClassification"),
    "contrastive-clustering": ("modeling_cc", "ContrastiveClusteringModel"),
}
_REMEDY = "Give the `model` folder that `cluster` or `train` wrote, or a Hub id."


def save_model(model: Any, folder: str | os.PathLike[str]) -> None:
    """Write a self-contained model folder."""
    model.save_pretrained(folder)


def locate_model(source: str | os.PathLike[str], *, revision: str | None = None) -> Path:
    """The checked `config.json` of a model folder, a command's output folder, or a Hub id. Needs no torch."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        inner = folder / "model" / "config.json"
        path = inner if inner.is_file() else folder / "config.json"
    elif is_hub_id(source):
        from huggingface_hub import hf_hub_download

        try:
            path = Path(hf_hub_download(os.fspath(source), "config.json", revision=revision))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{source} is no folder, and the Hub does not give it ({first_line(error)}). {_REMEDY}"
            ) from error
    else:
        raise InputError(f"There is no model folder {source}. {_REMEDY}")
    try:
        if json.loads(path.read_bytes())["model_type"] in _MODEL_CLASSES:
            return path
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{source} is not a contrasort model, or its config.json is damaged. {_REMEDY}")


def load_model(source: str | os.PathLike[str], *, revision: str | None = None) -> Any:
    """Open a model with the installed code, on the default device. The code saved with it is never run."""
    config_file = locate_model(source, revision=revision)
    module, class_name = _MODEL_CLASSES[json.loads(config_file.read_bytes())["model_type"]]
    cls = getattr(import_module(f"contrasort.modeling.{module}"), class_name)

    from safetensors import SafetensorError

    from contrasort.trainers.processes import default_device

    try:
        if Path(source).expanduser().is_dir():
            model = cls.from_pretrained(config_file.parent)
        else:
            model = cls.from_pretrained(os.fspath(source), revision=revision)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(
            f"Cannot open the model {source} ({first_line(error)}). Copy or download it again."
        ) from error
    return model.to(default_device())
