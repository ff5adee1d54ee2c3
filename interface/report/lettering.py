"""Writes numbers, texts and data for the page, and fits text to a width, which SVG does not do."""

import json
import math
import unicodedata
from bisect import bisect
from itertools import accumulate

_JSON = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def to_json(value: object) -> str:
    """JSON that cannot end the script element that holds it, or open a comment there."""
    return _JSON.encode(value).replace("<", "\\u003c")


def percent(fraction: float | None, digits: int = 0) -> str:
    return "–" if fraction is None or not math.isfinite(fraction) else f"{fraction:.{digits}%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _ems(letter: str) -> float:
    """A generous width, since the reader's font is unknown."""
    if unicodedata.combining(letter):
        return 0
    if unicodedata.east_asian_width(letter) in "WF" or letter in "mwMW%@…":
        return 1
    return 0.36 if letter in " fijlrtI.,:;'()" else 0.74 if letter.isupper() else 0.62


def width(text: str) -> float:
    """In ems."""
    return sum(map(_ems, text))


def wrap(text: str, ems: float, lines: int = 1) -> list[str]:
    """Break at spaces where there are any. What does not fit in `lines` becomes an ellipsis."""
    rest = " ".join(text.split())
    found: list[str] = []
    while rest and len(found) < lines:
        edges = list(accumulate(map(_ems, rest[:200])))
        end = max(1, bisect(edges, ems))
        if end < len(rest) and len(found) == lines - 1:
            return [*found, rest[: bisect(edges, ems - 1)].rstrip() + "…"]
        if end < len(rest) and (space := rest.rfind(" ", 0, end + 1)) > 0:
            end = space
        found.append(rest[:end])
        rest = rest[end:].lstrip()
    return found or [""]
