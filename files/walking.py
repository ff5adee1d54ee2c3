"""Lists the files in a folder and all of its subfolders."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

from contrasort.configuration.errors import InputError

logger = logging.getLogger(__name__)

SKIP_MARKER = ".contrasort-links"
"""A subfolder that holds this file is not read. It marks the links that an earlier run wrote."""

_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini", ".DS_Store"})


def shown(name: str) -> str:
    """A name that is not valid UTF-8, with its odd bytes spelled out."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def list_files(root: Path, wanted: Callable[[Path], bool], kind: str) -> tuple[list[str], list[str]]:
    """The sorted relative paths of the `wanted` files, which are `kind`; and notes on the others."""
    passed_over: dict[str, list[Path]] = {}
    names = []
    for path in walk(root, passed_over):
        if wanted(path):
            names.append(path.relative_to(root).as_posix())
        else:
            passed_over.setdefault(f"file(s) that are not {kind}", []).append(path)
    notes = [
        f"Passed over {len(found):,} {what}, such as {shown(min(found).relative_to(root).as_posix())}."
        for what, found in sorted(passed_over.items())
    ]
    if not names:
        remedy = "Give a folder of images or of .txt files, or a table."
        raise InputError(" ".join([f"{root} holds no {kind}.", *notes, remedy]))
    for note in notes:
        logger.warning(note)
    return sorted(names), notes


def walk(root: Path, passed_over: dict[str, list[Path]]) -> Iterator[Path]:
    """Visit each real folder once. Links to folders wait until last, so that a real path is preferred."""
    waiting = deque([root])
    seen = set()
    while waiting:
        folder = waiting.popleft()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            names = sorted(entry.name for entry in folder.iterdir())
        except OSError as error:
            if folder == root:
                raise InputError(f"Cannot read {root}: {error.strerror}. Check its permissions.") from error
            passed_over.setdefault("folder(s) that cannot be opened", []).append(folder)
            continue
        if SKIP_MARKER in names and folder != root:
            continue
        for name in names:
            path = folder / name
            if (
                name in _SYSTEM_NAMES
                or name.startswith("._")
                or name in (SKIP_MARKER, ".lock", ".unfinished")
            ):
                continue
            if name.startswith("."):
                passed_over.setdefault("hidden file(s) or folder(s)", []).append(path)
            elif os.path.isdir(path):  # noqa: PTH112  # Unlike Path.is_dir, it never raises.
                (waiting.append if path.is_symlink() else waiting.appendleft)(path)
            else:
                yield path
