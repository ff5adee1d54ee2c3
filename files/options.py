"""The options that were ticked in a multi-select question, whose cells list them."""

import re
from collections.abc import Collection

from contrasort.files.tables.text import SHEET_ERRORS, label_key

_LIST = re.compile(r"\[(.*)\]")


def ticked_options(cells: Collection[str], most: int) -> dict[str, list[str]]:
    """Each distinct cell's options, if splitting on a separator gives fewer options than combinations.

    Names that merely contain a separator, such as `Leeds, UK`, give at least as many parts as cells.
    """
    cells = [cell for cell in cells if cell not in SHEET_ERRORS]
    for mark in ";|,":
        spelling: dict[str, str] = {}
        ticked = {
            cell: list(dict.fromkeys(spelling.setdefault(label_key(own), own) for own in _parts(cell, mark)))
            for cell in cells
        }
        if 1 < len(spelling) <= most and len(spelling) < len(
            set(map(frozenset, filter(None, ticked.values())))
        ):
            return ticked
    return {}


def _parts(cell: str, mark: str) -> list[str]:
    listed = _LIST.fullmatch(cell)
    outside_brackets = rf"{re.escape(mark)}(?![^()]{{0,200}}\))"
    parts = re.split(outside_brackets, listed[1] if listed else cell)
    return list(filter(None, (own.strip(" '\"" if listed else " ") for own in parts)))
