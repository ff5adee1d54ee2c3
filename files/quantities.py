"""Reading a column of numbers as people type them, and putting them into ranges."""

import math
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

MOST_VALUES = 12  # Room for a scale from 0 to 10.
_RANGES = 5
_UNIT = re.compile(r"(?:US|[ACR])?\$|[%£¥€₹₩₽₺₪₫฿]|\b(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|kr|zł)\b")
_GROUPING = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
_NUMBER = r"[+-]?(?:(?:[1-9]\d{0,2}(?:G\d{2,3})*G\d{3}|\d+)(?:D\d*)?|D\d+)(?:[eE][+-]?\d{1,3})?"
_WITH_POINT = re.compile(_NUMBER.replace("G", ",").replace("D", r"\."))
_WITH_COMMA = re.compile(_NUMBER.replace("G", r"\.").replace("D", ","))


def _bare(cell: str) -> str:
    text = _GROUPING.sub("", _UNIT.sub("", cell)).replace("−", "-").strip()
    return "-" + text[1:-1].strip() if text.startswith("(") and text.endswith(")") else text


def read_numbers(cells: Iterable[str]) -> dict[str, float]:
    """The value of each readable cell. The decimal mark is a comma only if that reads more of them."""
    texts = {cell: _bare(cell) for cell in cells if len(cell) < 40}
    points = [cell for cell, text in texts.items() if _WITH_POINT.fullmatch(text)]
    commas = [
        cell for cell, text in texts.items() if len(points) < len(texts) and _WITH_COMMA.fullmatch(text)
    ]
    if len(commas) > len(points):
        numbers = {cell: float(texts[cell].replace(".", "").replace(",", ".")) for cell in commas}
    else:
        numbers = {cell: float(texts[cell].replace(",", "")) for cell in points}
    return {cell: number for cell, number in numbers.items() if math.isfinite(number)}


def units_of(cells: Iterable[str]) -> list[str]:
    """The currency and per cent signs in `cells`."""
    return sorted(set(_UNIT.findall("\n".join(cells))))


def _shown(number: float, units: Sequence[str]) -> str:
    digits = f"{abs(number):,.15g}" if abs(number) >= 10_000 else f"{abs(number):.15g}"
    unit = units[0] if len(units) == 1 else ""
    amount = f"{digits} {unit}" if unit.isalpha() else digits + unit if unit == "%" else unit + digits
    return "-" * (number < 0) + amount


def ranges(numbers: "np.ndarray", units: Sequence[str] = ()) -> tuple[list[str], "np.ndarray"]:
    """The names of the bins, and each number's bin: its own value if there are few, or else about a fifth."""
    import numpy as np

    distinct = np.unique(numbers)
    if len(distinct) <= MOST_VALUES:
        return [_shown(number, units) for number in distinct.tolist()], np.searchsorted(distinct, numbers)
    ordered = np.sort(numbers)
    edges: list[float] = []
    start = 0
    for left in range(_RANGES, 1, -1):  # Each takes its part of what remains, since ties may fill several.
        size = (len(ordered) - start) / left
        after_ties = int(np.searchsorted(ordered, ordered[start + max(int(size), 1) - 1], side="right"))
        if after_ties == len(ordered):
            break
        for digits in range(1, 18):  # The roundest edge that moves few rows.
            edge = float(f"{ordered[after_ties]:.{digits}g}")
            end = int(np.searchsorted(ordered, edge))
            if start < end < len(ordered) and abs(end - after_ties) <= size / 4:
                break
        edges.append(edge)
        start = end
    edges = edges or [float(distinct[-1])]
    if (distinct == distinct.round()).all():
        spans = pairwise([float(distinct[0]), *edges])
        names = [
            " to ".join(dict.fromkeys((_shown(low, units), _shown(high - 1, units)))) for low, high in spans
        ]
    else:
        names = [f"{_shown(low, units)} to under {_shown(high, units)}" for low, high in pairwise(edges)]
        names.insert(0, f"under {_shown(edges[0], units)}")
    return [*names, f"{_shown(edges[-1], units)} or more"], np.searchsorted(edges, numbers, side="right")
