"""Fits text to a width, which SVG does not do. The font is unknown, so widths are generous."""

import unicodedata
from bisect import bisect
from itertools import accumulate


def _ems(letter: str) -> float:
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
