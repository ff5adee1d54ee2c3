"""Copies a model's source files beside its weights, so that it loads without contrasort."""

import inspect
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    # A file travels only if another imports it. Really importing this one would slow every command.
    from .pipelines import ContrasortPipeline  # noqa: F401

_RELATIVE_IMPORT = re.compile(r"^\s*from \.(\.configuration\.)?(\w+) import", re.MULTILINE)
_ACROSS_FOLDERS = re.compile(r"^(\s*from )\.\.configuration\.", re.MULTILINE)


def class_reference(cls: type) -> str:
    """The name by which `auto_map` finds a class among the flat files."""
    return f"{cls.__module__.rpartition('.')[2]}.{cls.__name__}"


def custom_pipelines(main_input_name: str) -> dict[str, Any]:
    """The config entry by which `pipeline` finds ours. The task is the card's `pipeline_tag`."""
    task = "image-classification" if main_input_name == "pixel_values" else "text-classification"
    return {task: {"impl": "pipelines.ContrasortPipeline", "pt": ["AutoModel"]}}


def write_sources(classes: list[type], folder: Path) -> None:
    """Write the files that define `classes`, and all that they import, flat into `folder`.

    Transformers resolves only imports from the same folder. The files are already flat when the model
    was itself loaded as remote code.
    """
    waiting = [Path(inspect.getfile(cls)) for cls in classes]
    written = set()
    while waiting:
        path = waiting.pop()
        if path.name in written:
            continue
        written.add(path.name)
        source = path.read_text(encoding="utf-8")
        for elsewhere, name in _RELATIVE_IMPORT.findall(source):
            home = path.parent.parent / "configuration" if elsewhere else path.parent
            waiting.append(home / f"{name}.py")
        (folder / path.name).write_text(_ACROSS_FOLDERS.sub(r"\1.", source), encoding="utf-8")
