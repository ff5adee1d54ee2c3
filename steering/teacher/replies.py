"""Reads a language model's reply, in any usual form. It serves only to pick from the categories."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from contrasort.configuration.taxonomy import NONE, Path, end_points, write_paths
from contrasort.naming.reasoning import after_reasoning, without_fences
from contrasort.steering.teacher.base import Brief

_LONGEST_ANSWER = 50_000
_REASONING = re.compile(r"<think(?:ing)?>.*", re.IGNORECASE | re.DOTALL)
_OPENING = re.compile(r'\{\s*"')
_ID = re.compile(r"(?:id|row)?[ _#:]*(\d{1,6})", re.IGNORECASE)
# The whole entries of an object that is cut off or malformed.
_ENTRY = re.compile(r"""[{,]\s*["']?(\d{1,6})["']?\s*:\s*("(?:[^"\\\n]|\\.)*"|'[^'\n]*'|\[[^][]*\])""")
_LINE = re.compile(rf"""^[-*"' \t]*{_ID.pattern}[*"' ]*(?:->|=>|[-:.)=\t])(.*)$""", re.I | re.MULTILINE)
_LABEL_KEYS = ("category", "categories", "label", "labels", "answer")
_WRAPPING = " \t\r\n\"'“”‘’`*,"


class _Object(list[tuple[str, Any]]):
    """A JSON object's entries. A dict would hide a key that comes twice."""


_DECODER = json.JSONDecoder(object_pairs_hook=_Object, strict=False)


class ReplyReader:
    def __init__(self, brief: Brief) -> None:
        self._several = brief.several
        self._exact, self._loose, self._leaves = (defaultdict[str, set[Path]](set) for _ in range(3))
        for path in (*brief.categories, (NONE,)):
            self._exact[write_paths([path])].add(path)
            self._loose[_loosely(write_paths([path]))].add(path)
            self._leaves[_loosely(path[-1])].add(path)
        self._leaves["none"].add((NONE,))

    def read(self, reply: str, count: int, *, cut: bool = False) -> dict[int, list[Path]]:
        """The valid labels for ids from 1 to `count`. An id whose entries disagree has none.

        Args:
            cut: Whether the reply stops short, so that its last line may hold half a name.
        """
        answer = without_fences(_REASONING.sub("", after_reasoning(reply))[:_LONGEST_ANSWER])
        lines = answer.rpartition("\n")[0] if cut or len(reply) > _LONGEST_ANSWER else answer
        alone = _decoded(lines) if count == 1 and not _OPENING.search(answer) else None
        entries = (
            [entry for value in _objects(answer) for entry in _entries(value, count)]
            or [(int(number), _decoded(value)) for number, value in _ENTRY.findall(answer)]
            or ([(1, alone)] if self._labels(alone) else [])
            or [(int(number), _decoded(value)) for number, value in _LINE.findall(lines)]
        )
        found = defaultdict(list)
        for number, value in entries:
            found[number].append(self._labels(value))
        if 0 in found and count not in found:  # It may have counted from 0, which shifts every label.
            return {}
        return {
            number: first
            for number, (first, *others) in found.items()
            if 1 <= number <= count and first and all(other == first for other in others)
        }

    def _labels(self, value: object) -> list[Path]:
        """The paths that `value` names. Empty if any part of it is invalid."""
        if isinstance(value, _Object):
            value = _label_in(value)
        if isinstance(value, str) and self._several and not self._path(value):
            value = value.split("|" if "|" in value else ",")
        paths = [self._path(name) for name in (value if isinstance(value, list) else [value])]
        distinct = sorted(set(filter(None, paths)))
        if not all(paths) or (len(distinct) > 1 and ((NONE,) in distinct or not self._several)):
            return []
        return end_points(distinct)

    def _path(self, name: object) -> Path | None:
        if type(name) not in (str, int):
            return None
        written = str(name).strip()
        bare = written.lstrip(_WRAPPING).rstrip(_WRAPPING + ".")
        paths = (
            self._exact.get(written)
            or self._loose.get(_loosely(written))
            or self._leaves.get(_loosely(written))
            or self._loose.get(_loosely(bare))
            or self._leaves.get(_loosely(bare), set())
        )
        return next(iter(paths)) if len(paths) == 1 else None


def _loosely(name: str) -> str:
    """Without case or spacing. Punctuation stays, as it tells C from C# and C++."""
    words = unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace(">", " > ").split()
    return " ".join(words) or name


def _objects(answer: str) -> Iterator[_Object]:
    """Each outermost JSON object that is whole."""
    start = 0
    while opening := _OPENING.search(answer, start):
        try:
            value, start = _DECODER.raw_decode(answer, opening.start())
            yield value
        except ValueError:
            start = opening.end()
        except RecursionError:
            return


def _entries(value: object, count: int, depth: int = 0) -> Iterator[tuple[int, object]]:
    """Ids and their values, from `{"1": ...}` or `{"id": 1, "label": ...}`, however these are wrapped."""
    if not isinstance(value, list) or depth > 4:
        return
    if not isinstance(value, _Object):
        for item in value:
            yield from _entries(item, count, depth + 1)
        return
    ids = [_ID.fullmatch(str(own).strip()) for key, own in value if key.lower() in ("id", "row")]
    label = _label_in(value)
    if ids:
        if len(ids) == 1 and ids[0] and label is not None:
            yield int(ids[0][1]), label
        return
    inner: list[tuple[int, object]] = []
    for key, own in value:
        number = _ID.fullmatch(key.strip())
        inner += [(int(number[1]), own)] if number else _entries(own, count, depth + 1)
    # An object with a text and no id is a copy of an example.
    is_alone = count == 1 and not depth and label is not None and "text" not in dict(value)
    yield from inner or ([(1, label)] if is_alone else [])


def _label_in(entries: _Object) -> object:
    labels = [value for key, value in entries if key.lower() in _LABEL_KEYS]
    return labels[0] if len(labels) == 1 else None


def _decoded(written: str) -> object:
    """A JSON string or list as its value, and anything else as it is."""
    try:
        value = _DECODER.decode(written.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return written
    return value if isinstance(value, str | list) else written
