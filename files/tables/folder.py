"""A folder of text files, as a row a file."""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from contrasort.configuration.errors import InputError
from contrasort.files.tables.decoding import START_BYTES, decoded
from contrasort.files.tables.rows import MAX_CELL_CHARACTERS, Grid, Row
from contrasort.files.tables.unpacking import open_bytes
from contrasort.files.walking import list_files, shown

_SUFFIX = re.compile(r"(\.(txt|text|md|markdown|rst|eml|\d+))?", re.IGNORECASE)
_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def is_text_file(path: Path) -> bool:
    """A saved model's card and vocabulary are none of the user's texts."""
    in_model = any((folder / "modeling_base.py").exists() for folder in path.parents[:2])
    return bool(_SUFFIX.fullmatch(path.suffix)) and path.is_file() and not in_model


def read_text_files(folder: Path, *, encoding: str | None) -> Grid:
    names = list_files(folder, is_text_file, "text files")[0]
    shared = {} if encoding else _shared_encodings(folder, names)

    def rows() -> Iterator[Row]:
        for number, name in enumerate(names, 1):
            path = PurePosixPath(shown(name))
            with (
                open_bytes(folder / name) as file,
                decoded(file, str(path), shared.get(name, encoding)) as text,
            ):
                content = text.read(MAX_CELL_CHARACTERS + 1)
            if len(content) > MAX_CELL_CHARACTERS:
                raise InputError(f"{path} is over the limit of {MAX_CELL_CHARACTERS:,} characters. Split it.")
            yield number, [str(path), "/".join(path.parent.parts), content.lstrip("\ufeff").rstrip("\r\n")]

    return Grid(str(folder), "file", ["path", "folder", "text"]).fill(rows())


def _shared_encodings(folder: Path, names: Sequence[str]) -> dict[str, str]:
    """The encodings of the files that are not UTF-8. They tell together, as a short one says little."""
    groups: dict[bytes, list[str]] = defaultdict(list)
    samples: dict[bytes, bytearray] = defaultdict(bytearray)
    for name in names:
        with open_bytes(folder / name) as file:
            start = file.read(START_BYTES)
        mark = next(filter(start.startswith, _MARKS), b"")
        # Without a mark, zeros mean UTF-16 or no text at all, which each file shows by itself.
        if mark or not (b"\0" in start or _is_utf8(start)):
            groups[mark].append(name)
            if len(samples[mark]) < START_BYTES:
                samples[mark] += start if mark else start + b"\n"
    found = {}
    for mark, group in groups.items():
        others = f", like {len(group) - 1:,} more," if len(group) > 1 else ""
        with decoded(io.BytesIO(samples[mark]), shown(group[0]) + others, None) as text:
            found |= dict.fromkeys(group, text.encoding)
    return found


def _is_utf8(start: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start, final=len(start) < START_BYTES)
    except UnicodeDecodeError:
        return False
    return True
