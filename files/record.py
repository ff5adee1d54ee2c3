"""What an output folder remembers of its rows, for the commands that go on from it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.ownership import RECORD


def write_record(folder: Path, facts: Mapping[str, Any]) -> None:
    (folder / RECORD).write_text(json.dumps({"contrasort": 1, **facts}), encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any] | None:
    """None for a folder of format 1, which has no record."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder / RECORD} is damaged. Restore it, or delete it.") from error
