"""Opening gzip files and workbooks, and the limit on what any file unpacks to."""

import gzip
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from contrasort.configuration.errors import InputError

# Texts compress about 3 times, logs and sheets up to about 40. Deflate's maximum is about 1,000.
MAX_RATIO = 100
ALWAYS_ALLOWED = 64 << 20
_BLOCK = 1 << 20


def unpacked_limit(packed_bytes: int) -> int:
    return max(ALWAYS_ALLOWED, MAX_RATIO * packed_bytes)


def too_large(name: str, remedy: str = "If you trust it, save it as CSV.") -> InputError:
    return InputError(
        f"{name} unpacks to over {MAX_RATIO} times its size and over {ALWAYS_ALLOWED >> 20} MiB, which is "
        f"the limit. {remedy}"
    )


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` as a seekable stream. Pipes and gzip files go through a temporary file."""
    with path.open("rb") as file, tempfile.TemporaryFile() as piped, tempfile.TemporaryFile() as unpacked:
        if not file.seekable():
            shutil.copyfileobj(file, piped)
        source = file if file.seekable() else piped
        limit = unpacked_limit(source.seek(0, 2))
        source.seek(0)
        packed = source.read(2) == b"\x1f\x8b"
        source.seek(0)
        if not packed:
            yield source
            return
        try:
            with gzip.GzipFile(fileobj=source, mode="rb") as content:
                while block := content.read(_BLOCK):
                    if unpacked.write(block) and unpacked.tell() > limit:
                        raise too_large(path.name, "If you trust it, unpack it first.")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path.name} is a damaged gzip file ({error}). Copy it again.") from error
        unpacked.seek(0)
        yield unpacked


def check_archive(file: IO[bytes], name: str) -> list[str]:
    """Refuse a workbook that is too large to parse. Returns the names of its parts."""
    limit = unpacked_limit(file.seek(0, 2))
    with zipfile.ZipFile(file) as archive:
        if sum(part.file_size for part in archive.infolist()) > limit:
            raise too_large(name)
        return archive.namelist()
