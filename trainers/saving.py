"""Saving and opening finished models. Commands, scripts and estimators all come through here."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError

_MODEL_CLASSES = {
    "sccl": ("modeling_sccl", "SCCLModel"),
    "hgclr": ("modeling_hgclr", "HGCLRForHierarchicalClassification"),
    "contrastive-clustering": ("modeling_cc", "ContrastiveClusteringModel"),
}


def save_model(model: Any, folder: str | os.PathLike[str]) -> None:
    """Write a self-contained model folder."""
    model.save_pretrained(folder)


def load_model(source: str | os.PathLike[str], *, revision: str | None = None) -> Any:
    """Open a model folder or Hub id with the installed code, on the default device.

    The code saved beside the weights is never run.
    """
    from safetensors import SafetensorError
    from transformers import PreTrainedConfig

    from contrasort.trainers.processes import default_device

    name = os.fspath(source)
    if (Path(name) / "model" / "config.json").is_file():  # The output folder of a command.
        name = str(Path(name) / "model")
    try:
        values, _ = PreTrainedConfig.get_config_dict(name, revision=revision)
        if values.get("model_type") not in _MODEL_CLASSES:
            raise InputError(
                f"{name} is not a contrasort model. Give the `model` folder that `cluster` or `train` wrote."
            )
        module, class_name = _MODEL_CLASSES[values["model_type"]]
        cls = getattr(import_module(f"contrasort.modeling.{module}"), class_name)
        model = cls.from_pretrained(name, revision=revision)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
        raise InputError(
            f"Cannot open the model {name} ({reason}). Give a whole model folder or a Hub id."
        ) from error
    return model.to(default_device())
