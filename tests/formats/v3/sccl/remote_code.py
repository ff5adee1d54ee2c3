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


def sources_of(cls: type) -> dict[str, str]:
    """The files that define `cls`, and all that they import, by name and rewritten for one flat folder.

    Transformers resolves only imports from the same folder. The files are already flat when the model
    was itself loaded as remote code.
    """
    waiting, sources = [Path(inspect.getfile(cls))], {}
    while waiting:
        path = waiting.pop()
        if path.name in sources:
            continue
        source = path.read_text(encoding="utf-8")
        for elsewhere, name in _RELATIVE_IMPORT.findall(source):
            home = path.parent.parent / "configuration" if elsewhere else path.parent
            waiting.append(home / f"{name}.py")
        sources[path.name] = _ACROSS_FOLDERS.sub(r"\1.", source)
    return sources
