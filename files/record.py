"""What an output folder remembers of its rows, and the answers that a person has left in it."""

import hashlib
import json
import logging
import shutil
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file
from contrasort.files.ownership import JOURNAL, RECORD

logger = logging.getLogger(__name__)

SHEET = "assignments.csv"


def write_record(folder: Path, facts: Mapping[str, Any]) -> None:
    """Call this once the sheet is written."""
    record = {"contrasort": 1, "sheet": digest(folder / SHEET), **facts}
    (folder / RECORD).write_text(json.dumps(record), encoding="utf-8")


def read_record(folder: Path) -> dict[str, Any] | None:
    """None for a folder of format 1, which has no record."""
    try:
        return dict(json.loads((folder / RECORD).read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder / RECORD} is damaged. Restore it, or delete it.") from error


def digest(path: Path) -> str | None:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def mark_answered(folder: Path) -> None:
    """Record that the sheet holds answers that no input has."""
    write_record(folder, {**(read_record(folder) or {}), "sheet": None})


def keep_answered_sheet(folder: Path) -> None:
    """Copy a sheet that is about to be replaced, if a person has changed it or saved a review in it."""
    with suppress(InputError):
        if (record := read_record(folder)) and digest(folder / SHEET) not in (None, record.get("sheet")):
            names = (folder / f"assignments-earlier-{number}.csv" for number in count(1))
            copy = next(path for path in names if not path.exists())
            with atomic_file(copy) as temporary:
                shutil.copyfile(folder / SHEET, temporary)
            logger.warning("The earlier %s held answers or changes, so it is kept as %s.", SHEET, copy)


def warn_of_unsaved(folder: Path) -> None:
    with suppress(OSError):
        if (folder / JOURNAL).read_bytes().count(b"\n") > 1:
            logger.warning(
                "A review of %s has unsaved answers, which are left out. To use them, review it and Save.",
                folder,
            )
