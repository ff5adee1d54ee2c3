"""Lists the images in a folder and all of its subfolders."""

import logging
import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.images.collection import ImageCollection
from contrasort.files.tables import Table

logger = logging.getLogger(__name__)

SKIP_MARKER = ".contrasort-links"
"""A subfolder that holds this file is not read. It marks the links that an earlier run wrote."""

# A file with such a name keeps its row even if it cannot be decoded, so that the user learns why.
_IMAGE_SUFFIX = re.compile(
    r"\.(jpe?g|jpe|jfif|mpo|a?png|gif|webp|tiff?|bmp|avif|hei[cf]|hif|jp2|j2k|jxl|p[bgpn]m|psd|ico|tga"
    r"|svg|dng|cr[23]|nef|arw|orf|raf|rw2)$",
    re.IGNORECASE,
)
_IMAGE_START = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0|\0\0\0\x0cjP  "
    rb"|....ftyp(hei[cxms]|hev[cx]|mif1|msf1|avi[fs])",
    re.DOTALL,
)
_SYSTEM_NAMES = frozenset({"__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini", ".DS_Store"})


def starts_like_image(content: bytes) -> bool:
    return bool(_IMAGE_START.match(content))


def named_like_image(name: str) -> bool:
    return bool(_IMAGE_SUFFIX.search(name))


def is_image_file(path: Path) -> bool:
    """Whether a file is named like an image, or begins like one."""
    if named_like_image(path.name):
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return starts_like_image(file.read(12))
    return False


def read_folder(folder: Path) -> ImageCollection:
    """Find every image under `folder`, sorted by path. Nothing is decoded, and nothing is changed."""
    passed_over: dict[str, list[Path]] = {}
    paths = list(_walk(folder, passed_over))
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    notes = [
        f"Passed over {len(found):,} {kind}, such as {_shown(min(found).relative_to(folder).as_posix())}."
        for kind, found in sorted(passed_over.items())
    ]
    if not names:
        raise InputError(
            " ".join([f"{folder} holds no images.", *notes, "Give a folder of images, or a file of texts."])
        )
    for note in notes:
        logger.warning(note)
    shown = [_shown(name) for name in names]
    table = Table(["path"], [[name] for name in shown], name=str(folder))
    return ImageCollection([folder / name for name in names], table, shown, folder, notes)


def _shown(name: str) -> str:
    """A name that is not valid UTF-8, with its odd bytes spelled out."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def _walk(root: Path, passed_over: dict[str, list[Path]]) -> Iterator[Path]:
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
            elif is_image_file(path):
                yield path
            else:
                passed_over.setdefault("file(s) that are not images", []).append(path)
