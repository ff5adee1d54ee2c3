"""Tells contrasort's results from a user's files of the same name, by their content."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import METHODS
from contrasort.files.images import SKIP_MARKER

LOCK, IDENTITY, UNFINISHED = ".lock", ".run-identity", ".unfinished"
RESULTS, CHECKPOINTS, MOVING = "results", "checkpoints", "moving"  # Inside `UNFINISHED`.
SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
_SIGNATURES = {
    "report.html": re.compile("<title>.* · contrasort</title>".encode(), re.DOTALL),
    # A spreadsheet may have changed the separator, quoted the cells or added columns.
    "assignments.csv": re.compile(rb"cluster\W+cluster_name\W+confidence"),
    LOCK: re.compile(rb"\A\d*\s*\Z"),
}
_SIGNATURE_BYTES = 1 << 20
_WORK_NAMES = {RESULTS, CHECKPOINTS, MOVING, IDENTITY, *SYSTEM_FILES}


def require_own(result: Path) -> None:
    """Refuse to go on if `result` exists, and replacing it would lose something of the user's."""
    if os.path.lexists(result) and (foreign := _first_foreign(result)):
        raise InputError(
            f"contrasort did not write {foreign}, and its results would replace that. "
            "Choose another --out folder, or move it away."
        )


def _first_foreign(result: Path) -> Path | None:
    try:
        if result.name in _SIGNATURES:
            with result.open("rb") as file:
                return None if _SIGNATURES[result.name].search(file.read(_SIGNATURE_BYTES)) else result
        if result.name == UNFINISHED:
            return next((path for path in result.iterdir() if path.name not in _WORK_NAMES), None)
        if (result / SKIP_MARKER).is_file():
            return next(filter(_is_only_copy, result.rglob("*")), None)
        if result.name != "model":
            return result
        if not any(result.iterdir()):
            return None
        config = json.loads((result / "config.json").read_bytes())
        return None if {"format_version", "encoder_name", "training_run"} <= set(config) else result
    except (OSError, ValueError, TypeError):
        return result


def _is_only_copy(path: Path) -> bool:
    is_link = path.is_symlink() or path.stat().st_nlink > 1
    return not (is_link or path.is_dir() or path.name in (SKIP_MARKER, *SYSTEM_FILES))


def keep_added_files(old: Path, new: Path) -> None:
    """Copy into the model folder `new` whatever a user has put in the one that it replaces."""
    from transformers.dynamic_module_utils import get_relative_import_files

    from contrasort.modeling.saved_files import is_replaced

    own = {path.name for path in new.iterdir()}
    for source in (old / f"modeling_{method.name}.py" for method in METHODS.values()):
        with suppress(OSError):
            own |= {source.name, *(Path(file).name for file in get_relative_import_files(source))}

    def written_by_us(folder: str, names: list[str]) -> list[str]:
        if Path(folder) == old:
            return [name for name in names if name in own or is_replaced(name)]
        return ["model.onnx", "model.onnx.data"] if Path(folder) == old / "onnx" else []

    shutil.copytree(old, new, symlinks=True, ignore=written_by_us, dirs_exist_ok=True)
    if (new / "onnx").is_dir() and not any((new / "onnx").iterdir()):
        (new / "onnx").rmdir()
