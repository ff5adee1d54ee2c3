"""Turning bytes into text."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from contrasort.configuration.errors import InputError

logger = logging.getLogger(__name__)

MAX_LINE_CHARACTERS = 16_000_000
_START_BYTES = 1 << 21


@contextmanager
def decoded(file: IO[bytes], name: str, encoding: str | None, said: set[str]) -> Iterator[IO[str]]:
    """`file` as text, in `encoding` or else the one that its start shows, which is named unless `said`."""
    if encoding is None:
        import chardet

        start = file.read(_START_BYTES)
        encoding = chardet.detect(start, max_bytes=len(start) or 1, prefer_superset=True)["encoding"]
        if encoding is None:
            raise InputError(f"{name} is not a text file. Give a table; or, if it is text, its --encoding.")
        if encoding == "Windows-1252" and start.isascii():  # Of ASCII's supersets, UTF-8 fails loudly.
            encoding = "utf-8"
        if not encoding.lower().startswith("utf-8") and encoding not in said:
            said.add(encoding)
            logger.warning("%s is not UTF-8; read as %s. --encoding overrules that.", name, encoding)
        file.seek(0)
    text = io.TextIOWrapper(file, encoding=encoding, newline="")
    try:
        yield text
    except UnicodeError as error:
        left = file.tell() - len(getattr(error, "object", b"")) + getattr(error, "start", 0)
        file.seek(0)
        line = 1 + sum(file.read(min(left - at, 1 << 20)).count(b"\n") for at in range(0, left, 1 << 20))
        raise InputError(f"Line {line} of {name} is not {encoding}. Fix it, or use --encoding.") from error


def read_lines(text: IO[str], name: str) -> Iterator[str]:
    """Lines with their endings, without byte-order marks or the end-of-file mark of DOS programs."""
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            limit = f"{MAX_LINE_CHARACTERS:,} characters"
            raise InputError(f"Line {number} of {name} is over the limit of {limit}. Put one item a line.")
        yield line.lstrip("\ufeff").removesuffix("\x1a")
