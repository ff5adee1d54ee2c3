"""The files of a saved model, beyond those that transformers looks after."""

import os
import shutil
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from transformers.utils import cached_file

CARD_FILE = "README.md"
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


def move_into(staged: Path, folder: Path) -> None:
    """Move a newly saved model into `folder`, whose other files stay."""
    names = {path.name for path in staged.iterdir()}
    # The config goes last, so that a new folder which has one is whole.
    for name in sorted(names, key=lambda name: name == "config.json"):
        if (staged / name).is_dir():
            shutil.rmtree(folder / name, ignore_errors=True)
        else:  # safetensors writes files that only their owner can read.
            shutil.copymode(staged / "config.json", staged / name)
        (staged / name).replace(folder / name)
    for path in folder.iterdir():
        if is_replaced(path.name) and path.name not in names:
            path.unlink()


def read_card(source: str | os.PathLike[str], **hub_options: Any) -> str | None:
    """The card of a model folder or Hub id, if it has one."""
    try:
        path = cached_file(source, CARD_FILE, **hub_options)
        return None if path is None else Path(path).read_text(encoding="utf-8", errors="replace")
    except OSError:  # A model needs no card to predict.
        return None
