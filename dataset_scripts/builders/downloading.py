"""Fetching a publisher's files and checking them."""

import hashlib
import http.client
import shutil
import tarfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from tqdm.auto import tqdm

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.registry import Download
from contrasort.files.disk import atomic_folder, cache_folder


def download(files: Sequence[Download]) -> Path:
    """Return a cached folder that holds `files`, verified, with archives unpacked."""
    key = hashlib.sha256(repr(files).encode()).hexdigest()[:24]
    folder = cache_folder("downloads") / key
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir():
            with atomic_folder(folder) as temporary:
                for file in files:
                    _unpack(_fetch(file, temporary))
    return folder


def _fetch(file: Download, folder: Path) -> Path:
    path = folder / file.url.rpartition("/")[2]
    algorithm, _, expected = file.checksum.partition(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    try:
        with (
            urllib.request.urlopen(file.url, timeout=60) as response,
            path.open("wb") as output,
            tqdm(
                total=response.length, desc=path.name, unit="B", unit_scale=True, delay=1, disable=None
            ) as bar,
        ):
            while block := response.read(1 << 20):
                digest.update(block)
                bar.update(output.write(block))
    except (OSError, http.client.HTTPException) as error:
        raise InputError(
            f"Cannot download {file.url} ({error}). Try again, or name a local copy with --data-dir."
        ) from error
    if digest.hexdigest() != expected:
        raise InputError(
            f"{file.url} has the checksum {digest.hexdigest()}, not {expected}. It was cut short or has "
            "changed. Try again, or name a copy that you trust with --data-dir."
        )
    return path


def _unpack(path: Path) -> None:
    if path.name.endswith((".tar.gz", ".zip")):
        # Python has tar filters from 3.11.4. Before that, the archive's checksum is the only guard.
        filters = path.suffix == ".gz" and hasattr(tarfile, "data_filter")
        shutil.unpack_archive(path, path.parent, **({"filter": "data"} if filters else {}))  # type: ignore[arg-type]
        path.unlink()
