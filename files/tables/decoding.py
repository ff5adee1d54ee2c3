"""Turning bytes into text."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from contrasort.configuration.errors import InputError

logger = logging.getLogger(__name__)

MAX_LINE, START_BYTES = 16_000_000, 1 << 21
NOT_UTF8 = "%s is not UTF-8; read as %s. If that is wrong, %s."
REMEDIES = {True: "give its --encoding", False: "save it as UTF-8"}  # By whether flags apply to the file.


def encoding_of(start: bytes, name: str, *, has_flags: bool = True) -> str:
    import chardet

    if not (found := chardet.detect(start, max_bytes=START_BYTES, prefer_superset=True)["encoding"]):
        raise InputError(
            f"{name} is not a text file. Give a table; or, if it is text, {REMEDIES[has_flags]}."
        )
    return "utf-8" if found == "Windows-1252" and start.isascii() else found  # UTF-8 fails loudly later.


@contextmanager
def decoded(
    file: IO[bytes], name: str, encoding: str | None, *, has_flags: bool = True
) -> Iterator[io.TextIOWrapper]:
    """Open `file` as text, in `encoding` or a detected one. Warns if it detects anything but UTF-8."""
    if encoding is None:
        encoding = encoding_of(file.read(START_BYTES), name, has_flags=has_flags)
        if not encoding.lower().startswith("utf-8"):
            logger.warning(NOT_UTF8, name, encoding, REMEDIES[has_flags])
        file.seek(0)
    try:
        yield io.TextIOWrapper(file, encoding=encoding, newline="")
    except UnicodeError as error:
        left = file.tell() - len(getattr(error, "object", b"")) + getattr(error, "start", 0)
        file.seek(0)
        line = 1 + sum(file.read(min(left - at, 1 << 20)).count(b"\n") for at in range(0, left, 1 << 20))
        raise InputError(
            f"Line {line} of {name} is not {encoding}. Fix it, or {REMEDIES[has_flags]}."
        ) from error


def read_lines(text: IO[str], name: str) -> Iterator[str]:
    """Lines with their endings, without byte-order marks or the end-of-file mark of DOS programs."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        if len(line) > MAX_LINE:
            raise InputError(f"Line {number} of {name} exceeds the {MAX_LINE:,}-character limit. Split it.")
        yield line.lstrip("\ufeff").removesuffix("\x1a")
