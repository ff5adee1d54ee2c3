"""Checkpoint folders, and the training state in them, which is safetensors and never a pickle."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file

from contrasort.files.ownership import STATE_FILE


def save_state(state: Any, folder: Path) -> None:
    """Write nested dicts, lists and tuples of tensors, arrays and plain values."""
    tensors: dict[str, torch.Tensor] = {}

    def flatten(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            name = str(len(tensors))
            tensors[name] = value.detach().cpu().contiguous()
            return {"tensor": name}
        if isinstance(value, np.ndarray):
            return {"array": [value.tolist(), value.dtype.name]}
        if isinstance(value, dict):
            return {"dict": [[key, flatten(item)] for key, item in value.items()]}
        if isinstance(value, list | tuple):
            return {"list" if isinstance(value, list) else "tuple": [flatten(item) for item in value]}
        return value

    outline = json.dumps(flatten(state))
    save_file(tensors, folder / STATE_FILE, metadata={"outline": outline})


def load_state(folder: str | Path, part: str) -> Any:
    """Read one top-level entry of what `save_state` wrote."""
    with safe_open(Path(folder) / STATE_FILE, framework="pt") as file:

        def restore(value: Any) -> Any:
            match value:
                case {"tensor": name}:
                    return file.get_tensor(name).clone()
                case {"array": [items, dtype]}:
                    return np.array(items, dtype)
                case {"dict": pairs}:
                    return {key: restore(item) for key, item in pairs}
                case {"list": items}:
                    return [restore(item) for item in items]
                case {"tuple": items}:
                    return tuple(restore(item) for item in items)
            return value

        return restore(dict(json.loads(file.metadata()["outline"])["dict"])[part])


def random_state(device: torch.device) -> dict[str, Any]:
    state = {"python": random.getstate(), "numpy": np.random.get_state(), "cpu": torch.get_rng_state()}
    if device.type != "cpu":
        state[device.type] = torch.get_device_module(device).get_rng_state(device)
    return state


def set_random_state(state: dict[str, Any], device: torch.device) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["cpu"])
    if device.type != "cpu" and device.type in state:
        torch.get_device_module(device).set_rng_state(state[device.type], device)
