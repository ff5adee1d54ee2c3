"""A folder of text files, as a row a file."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from contrasort.configuration.errors import InputError
from contrasort.files.tables.decoding import decoded
from contrasort.files.tables.rows import MAX_CELL_CHARACTERS, Grid, Row
from contrasort.files.tables.unpacking import open_bytes
from contrasort.files.walking import list_files, shown

_SUFFIX = re.compile(r"(\.(txt|text|md|markdown|rst|eml|\d+))?", re.IGNORECASE)


def is_text_file(path: Path) -> bool:
    """A saved model's card and vocabulary are none of the user's texts."""
    in_model = any((folder / "modeling_base.py").exists() for folder in path.parents[:2])
    return bool(_SUFFIX.fullmatch(path.suffix)) and path.is_file() and not in_model


def read_text_files(folder: Path, *, encoding: str | None) -> Grid:
    said: set[str] = set()

    def rows() -> Iterator[Row]:
        for number, name in enumerate(list_files(folder, is_text_file, "text files")[0], 1):
            path = PurePosixPath(shown(name))
            with (
                open_bytes(folder / name) as file,
                decoded(file, str(path), encoding, said) as text,
            ):
                content = text.read(MAX_CELL_CHARACTERS + 1)
            if len(content) > MAX_CELL_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_CELL_CHARACTERS:,} characters. Split it.")
            yield number, [str(path), "/".join(path.parent.parts), content.lstrip("\ufeff").rstrip("\r\n")]

    return Grid(str(folder), "file", ["path", "folder", "text"]).fill(rows())
