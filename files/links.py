"""Writes one folder of links for each cluster. The images themselves are never changed or moved."""

import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.images import SKIP_MARKER

_UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]+')
_NAME_BYTES = 100
_FILE_NAME_BYTES = 240
LINKS = "clusters"
UNREADABLE = "unreadable"


def folder_name(cluster: int, name: str, *, digits: int) -> str:
    """A single path component for any name. The number keeps it unique, and never `..` or a device."""
    if cluster < 0:
        return UNREADABLE
    safe = _UNSAFE.sub(" ", "" if name == f"cluster {cluster}" else name)
    safe = " ".join(safe.encode(errors="ignore")[:_NAME_BYTES].decode(errors="ignore").split())
    return f"{cluster:0{digits}} {safe}".rstrip(". ")


def write_links(target: Path, paths: Sequence[Path], clusters: Sequence[int], names: Sequence[str]) -> None:
    """Create `target`, with a folder for each cluster and in it a link to each of its images.

    Args:
        paths, clusters: One per image. Images in cluster -1 go to the folder `unreadable`.
        names: One per cluster.
    """
    target.mkdir(parents=True)
    (target / SKIP_MARKER).touch()
    digits = len(str(len(names) - 1))
    taken: dict[tuple[int, str], int] = {}
    for path, cluster in zip(paths, map(int, clusters), strict=True):
        folder = target / folder_name(cluster, names[cluster] if cluster >= 0 else "", digits=digits)
        folder.mkdir(exist_ok=True)
        _link(folder / _free_name(path, cluster, taken), path.absolute())


def _free_name(path: Path, cluster: int, taken: dict[tuple[int, str], int]) -> str:
    """The file's own name, numbered if its cluster has one like it. Many disks ignore case."""

    def key(name: str) -> tuple[int, str]:
        return cluster, unicodedata.normalize("NFC", name).casefold()

    name = path.name
    while key(name) in taken:
        taken[key(path.name)] += 1
        ending = f" ({taken[key(path.name)]}){path.suffix[:10]}"
        name = os.fsencode(path.stem)[: _FILE_NAME_BYTES - len(ending)].decode(errors="ignore") + ending
    taken[key(name)] = 1
    return name


def _link(link: Path, original: Path) -> None:
    try:
        link.symlink_to(original)
    except OSError as error:
        try:
            link.hardlink_to(original)  # Windows lets only some users make symbolic links.
        except OSError:
            raise InputError(
                f"Cannot make links in the output folder ({error.strerror}). Choose an --out folder on a "
                "disk that has links, or leave --links out."
            ) from error
