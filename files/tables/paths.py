"""Reading labels as paths through a taxonomy."""

import ast
import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import clean_text, fold, quoted, warn_of_near_twins

logger = logging.getLogger(__name__)

MAX_DEPTH = 32
# Predictions are written as `A > B | C`, so these two marks cannot stay inside a name.
LOOKALIKES = str.maketrans({">": "›", "|": "¦"})


def read_paths(table: Table, columns: Sequence[str]) -> list[list[LabelPath]]:
    """Each row's paths, from one column a level or from one column of paths.

    A cell of paths is `A > B | C`, or a list of such strings, or a list of lists of names. In a level
    column or a list of names, `>` and `|` are part of the name and get lookalikes.
    """
    cells = [table.column(name) for name in ([columns] if isinstance(columns, str) else columns)]
    values: list[Any] = cells[0] if len(cells) == 1 else [[levels] for levels in zip(*cells, strict=True)]
    return _parse(values, table.place)


def parse_paths(values: Iterable[object]) -> list[list[LabelPath]]:
    """Each item's paths, from labels given in Python.

    An item is `"A > B | C"`, a list of such strings, or a list of lists of names. A tuple of plain
    names is one path, and so is a row of a two-dimensional array or a DataFrame with a column a level.
    """
    if isinstance(values, str):
        raise InputError("The labels are a single string. Give one label for each text, in a list.")
    if getattr(values, "ndim", 1) == 2:
        array: Any = getattr(values, "values", values)
        values = [tuple(row) for row in array]
    items = [[value] if _is_names(value) else value for value in values]
    return _parse(items, lambda index: f"item {index} of the labels")


def _is_list(value: object) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _is_names(value: object) -> bool:
    return isinstance(value, tuple) and not any(_is_list(name) or " > " in str(name) for name in value)


def _parse(values: Sequence[Any], place: Callable[[int], str]) -> list[list[LabelPath]]:
    rows = []
    respelled: dict[str, None] = {}
    for index, value in enumerate(values):
        paths = []
        for names in _name_lists(value):
            while names and not names[-1]:
                names.pop()
            if not all(names):
                raise InputError(
                    f"The label in {place(index)} has a gap: level {names.index('') + 1} is empty but "
                    f"{names[-1]!r} follows it. Fill that level in, or end the path before it."
                )
            if len(names) > MAX_DEPTH:
                raise InputError(
                    f"The label in {place(index)} has {len(names)} levels; the limit is {MAX_DEPTH}. "
                    "Check that the right column was chosen."
                )
            respelled.update((name, None) for name in names if ">" in name or "|" in name)
            if names:
                paths.append(tuple(name.translate(LOOKALIKES) for name in names))
        if not paths:
            raise InputError(f"The label in {place(index)} is empty. Fill it in, or remove the row.")
        rows.append(paths)
    if respelled:
        logger.warning(
            "These are read as single names, with '>' written '›' and '|' written '¦': %s.",
            quoted(respelled, limit=3),
        )
    return _merge_spellings(rows)


def _name_lists(value: Any) -> list[list[str]]:
    if isinstance(value, str):
        value = _as_list(value.strip())
    lists = []
    for item in value if _is_list(value) else [value]:
        if _is_list(item):
            lists.append([clean_text(name) for name in item])
        else:
            lists += [[name.strip() for name in path.split(">")] for path in clean_text(item).split("|")]
    return lists


def _as_list(cell: str) -> object:
    """Read a list as JSON holds it, or as pandas writes it into a CSV file."""
    if cell.startswith("[") and cell.endswith("]"):
        # NumPy prints no commas, and Python would join the neighbouring strings into one.
        for load, text in (
            (json.loads, cell),
            (ast.literal_eval, " ".join(cell.split()).replace("' '", "','")),
        ):
            try:
                return load(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return cell


def _merge_spellings(rows: list[list[LabelPath]]) -> list[list[LabelPath]]:
    """Give each node its commonest spelling. Namesakes under other parents are other nodes."""
    counts = Counter(path for paths in rows for path in paths)
    keys = {path: tuple(map(fold, path)) for path in counts}
    spellings: Counter[tuple[LabelPath, str]] = Counter()
    for path, count in counts.items():
        for depth, name in enumerate(path, 1):
            spellings[keys[path][:depth], name] += count
    chosen: dict[LabelPath, str] = {}
    for (node, name), _ in spellings.most_common():
        chosen.setdefault(node, name)
    merged = {path: tuple(chosen[key[: n + 1]] for n in range(len(key))) for path, key in keys.items()}
    warn_of_near_twins(dict.fromkeys(" > ".join(p[: n + 1]) for p in merged.values() for n in range(len(p))))
    return [list(dict.fromkeys(merged[path] for path in paths)) for paths in rows]
