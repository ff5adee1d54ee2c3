"""Reads a folder of text files, one row per file."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from contrasort.configuration.errors import InputError
from contrasort.files.tables.decoding import NOT_UTF8, REMEDIES, START_BYTES, decoded, encoding_of
from contrasort.files.tables.rows import MAX_CELL_CHARACTERS, Grid, Row
from contrasort.files.tables.unpacking import open_bytes
from contrasort.files.walking import list_files, shown

logger = logging.getLogger(__name__)

_SUFFIX = re.compile(r"(\.(txt|text|md|markdown|rst|eml|\d+))?", re.IGNORECASE)


def is_text_file(path: Path) -> bool:
    """Whether `path` is a user's text file. A saved model's card and vocabulary are not."""
    in_model = any((folder / "modeling_base.py").exists() for folder in path.parents[:2])
    return bool(_SUFFIX.fullmatch(path.suffix)) and path.is_file() and not in_model


def read_text_files(folder: Path, *, encoding: str | None) -> Grid:
    names = list_files(folder, is_text_file, "text files")[0]
    encodings = dict.fromkeys(names, encoding) if encoding else _encodings(folder, names)

    def rows() -> Iterator[Row]:
        for number, name in enumerate(names, 1):
            path = PurePosixPath(shown(name))
            with (
                open_bytes(folder / name) as file,
                decoded(file, str(path), encodings[name]) as text,
            ):
                content = text.read(MAX_CELL_CHARACTERS + 1)
            if len(content) > MAX_CELL_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_CELL_CHARACTERS:,} characters. Split it.")
            yield number, [str(path), "/".join(path.parent.parts), content.lstrip("\ufeff").rstrip("\r\n")]

    return Grid(str(folder), "file", ["path", "folder", "text"]).fill(rows())


def _encodings(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """Each file's encoding. Non-Unicode files are detected together, as a short one is ambiguous."""
    found, sample = {}, b""
    for name in names:
        with open_bytes(folder / name) as file:
            start = file.read(START_BYTES)
        if (encoding := encoding_of(start, shown(name))).lower().startswith("utf"):
            found[name] = encoding
        elif len(sample) < START_BYTES:
            sample += start + b"\n"
    found = dict.fromkeys(names, encoding_of(sample, str(folder)) if sample else "") | found
    for encoding, count in Counter(found.values()).items():
        if not encoding.lower().startswith("utf-8"):
            first = shown(next(name for name in names if found[name] == encoding))
            logger.warning(
                NOT_UTF8, first + f", like {count - 1:,} more," * (count > 1), encoding, REMEDIES[True]
            )
    return found
