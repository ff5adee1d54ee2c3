"""The files of a saved model: which are its own, and replacing only those."""

import filecmp
import json
import logging
import mmap
import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .errors import InputError

logger = logging.getLogger(__name__)

CARD_FILE = "README.md"
_CARD_MARK = b"made with contrasort"
# The `model_type` in an export's metadata, as protobuf writes it.
_EXPORT_MARK = re.compile(rb"\n\nmodel_type\x12.(sccl|hgclr|contrastive-clustering)", re.DOTALL)
_IMPORT = re.compile(r"^\s*from \.(\w+) import", re.MULTILINE)
# One of these, left by an earlier model in the same place, could be loaded instead of the new model's own.
_REPLACED = (
    "model.safetensors",
    "model.safetensors.index.json",
    "model-?????-of-?????.safetensors",
    "added_tokens.json",
    "preprocessor_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
)


def is_replaced(name: str) -> bool:
    """Whether a file of this name must go when another model is saved or pushed over it."""
    return any(fnmatchcase(name, pattern) for pattern in _REPLACED)


def saved_config(folder: Path) -> dict[str, Any] | None:
    """The config in `folder`, if contrasort saved a model there."""
    with suppress(OSError, ValueError, TypeError):
        config = json.loads((folder / "config.json").read_bytes())
        return dict(config) if {"format_version", "encoder_name", "training_run"} <= set(config) else None
    return None


def is_export(path: Path) -> bool:
    """Whether contrasort exported the ONNX file `path`."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        return bool(_EXPORT_MARK.search(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
    return False


def export_files(folder: Path) -> list[Path]:
    """What `contrasort export` has put in a model's folder."""
    graphs = [path for path in (*folder.glob("*.onnx"), *folder.glob("onnx/*.onnx")) if is_export(path)]
    return [path for graph in graphs for path in (graph, Path(f"{graph}.data")) if path.exists()]


def source_names(folder: Path) -> set[str]:
    """The source files of the model in `folder`: those that its config names, and all that they import."""
    waiting = [name.partition(".")[0] for name in (saved_config(folder) or {}).get("auto_map", {}).values()]
    names = set()
    while waiting:
        if (name := f"{waiting.pop()}.py") not in names:
            names.add(name)
            with suppress(OSError):
                waiting += _IMPORT.findall((folder / name).read_text(encoding="utf-8", errors="replace"))
    return names


def foreign_files(folder: Path, names: Iterable[str], *, besides: Path | None = None) -> list[Path]:
    """What saving these `names` in `folder` would replace or delete, and contrasort did not write."""
    # A save that was killed has left its config, which moves last, in its temporary folder.
    killed = (place for place in folder.glob(".partial-*") if not (besides and place.samefile(besides)))
    is_model = any(map(saved_config, [folder] if (folder / "config.json").exists() else killed))
    sources, wanted = source_names(folder), set(names)

    def is_own(path: Path) -> bool:
        if path.name == CARD_FILE:
            return path.is_file() and _CARD_MARK in path.read_bytes()
        return path.name in sources if path.suffix == ".py" else is_model

    touched = (path for path in sorted(folder.glob("*")) if path.name in wanted or is_replaced(path.name))
    return [path for path in touched if not is_own(path)]


def refusal(foreign: Path) -> InputError:
    return InputError(
        f"contrasort did not write {foreign}, and the model would replace that. "
        "Choose another folder, or move it away."
    )


def _is_same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def move_into(staged: Path, folder: Path) -> None:
    """Move a newly saved model into `folder`, where it replaces an earlier model and nothing else."""
    names = {path.name for path in staged.iterdir()}
    stale = source_names(folder) - names
    for path in foreign_files(folder, names, besides=staged):
        if not _is_same(path, staged / path.name):
            raise refusal(path)
    decisive = (name for name in names if name == "config.json" or is_replaced(name))
    if (exports := export_files(folder)) and not all(_is_same(staged / n, folder / n) for n in decisive):
        logger.warning("Removing %s, which holds the earlier model. Export it again.", exports[0])
        for path in exports:
            path.unlink()
        with suppress(OSError):
            (folder / "onnx").rmdir()
    # The config goes last, so that a new folder which has one is whole.
    for name in sorted(names, key=lambda name: name == "config.json"):
        if (staged / name).is_dir():
            shutil.rmtree(folder / name, ignore_errors=True)
        else:  # safetensors writes files that only their owner can read.
            shutil.copymode(staged / "config.json", staged / name)
        (staged / name).replace(folder / name)
    for path in folder.iterdir():
        if path.name in stale or (is_replaced(path.name) and path.name not in names):
            path.unlink()


def read_card(source: str | os.PathLike[str], **hub_options: Any) -> str | None:
    """The card of a model folder or Hub id, if it has one."""
    from transformers.utils import cached_file  # The commands check a folder before any heavy import.

    try:
        path = cached_file(source, CARD_FILE, **hub_options)
        return None if path is None else Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:  # A model needs no card to predict.
        return None
