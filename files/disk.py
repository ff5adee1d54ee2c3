"""Writing files and folders so that they appear whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def _sibling(path: Path) -> Path:
    return path.with_name(f".{path.name[:64]}.{uuid.uuid4().hex[:8]}.partial")


@contextmanager
def atomic_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = _sibling(target)
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    temporary = _sibling(target)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        replace_folder(temporary, target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def replace_folder(source: Path, target: Path) -> None:
    """Rename `source` to `target`. An earlier `target` is deleted only once the new one is in place."""
    if not target.exists():
        source.rename(target)
        return
    earlier = target.rename(_sibling(target))
    try:
        source.rename(target)
    except BaseException:
        earlier.rename(target)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def remove_folder(path: Path) -> None:
    """Delete a folder without ever leaving part of it under its own name."""
    if path.exists():
        shutil.rmtree(path.rename(_sibling(path)), ignore_errors=True)


def digest(path: Path) -> str | None:
    """A file's SHA-256; None if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def cache_folder(name: str) -> Path:
    """A folder for results that can be computed again, which no other user can read.

    `CONTRASORT_CACHE` moves it.
    """
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "contrasort"
    folder = Path(os.environ.get("CONTRASORT_CACHE") or base) / name
    with suppress(OSError):  # The caller reports an unusable folder.
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    return folder
