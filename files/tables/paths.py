"""Reading labels as paths through a taxonomy."""

import ast
import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.files.tables.label_forms import (
    from_indicators,
    from_objects,
    refuse_other_forms,
    refuse_vectors,
    warn_of_other_separators,
)
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import (
    SHEET_ERRORS,
    clean_text,
    label_key,
    quoted,
    unguarded,
    warn_of_near_twins,
)

logger = logging.getLogger(__name__)

MAX_DEPTH = 32
_ARROW = re.compile("(?:-{1,2}|={1,2})?>{1,3}|→")
# Predictions are written as `A > B | C`, so these two marks cannot stay inside a name.
LOOKALIKES = str.maketrans({">": "›", "|": "¦"})


def read_paths(
    table: Table,
    columns: Sequence[str],
    *,
    label_separator: str | None = None,
    level_separator: str | None = None,
) -> list[list[LabelPath]]:
    """Each row's paths, from one column of paths, one column a level, or one column of flags a label.

    A cell of paths is `A > B | C`, or a list of such strings, or a list of lists of names. In a level
    column or a list of names, `>` and `|` are part of the name and get lookalikes.

    Args:
        label_separator, level_separator: Separators to use instead of `|` and `>` in a column of paths.
    """
    cells = {name: table.column(name) for name in ([columns] if isinstance(columns, str) else columns)}
    if len(cells) > 1:
        if label_separator or level_separator:
            raise InputError("A separator divides one column of labels, not several. Leave it out.")
        levels = [[names] for names in zip(*cells.values(), strict=True)]
        return _parse(from_indicators(cells, table.place) or levels, table.place)
    [values] = cells.values()
    refuse_vectors(map(str, values), table.place)
    rows = _parse(values, table.place, label_separator, level_separator)
    warn_of_other_separators({*chain(*rows)}, labels=not label_separator, levels=not level_separator)
    return rows


def parse_paths(
    values: Any, *, place: Callable[[int], str] = "item {} of the labels".format
) -> list[list[LabelPath]]:
    """Each item's paths, from labels given in Python.

    An item is `"A > B | C"`, a list of such strings, or a list of lists of names. A tuple of plain
    names is one path, and so is a row of a two-dimensional array or a DataFrame with a column a level.
    A DataFrame of zeros and ones gives the names of the columns that are set.
    """
    if isinstance(values, str):
        raise InputError("The labels are a single string. Give one label for each text, in a list.")
    if getattr(values, "ndim", 1) == 2:
        named = hasattr(values, "columns") and all(isinstance(name, str) for name in values.columns)
        if named and (labels := from_indicators({name: values[name] for name in values.columns}, place)):
            return _parse(labels, place)
        array = values.toarray() if hasattr(values, "toarray") else values.__array__()
        values = [tuple(row) for row in array]
    values = list(values)
    refuse_vectors((" ".join(map(str, v)) if _is_list(v) else str(v) for v in values), place)
    return _parse([[value] if _is_names(value) else value for value in values], place)


def _is_list(value: object) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _is_names(value: object) -> bool:
    return isinstance(value, tuple) and not any(_is_list(name) or " > " in str(name) for name in value)


def _parse(
    values: Sequence[Any], place: Callable[[int], str], between: str | None = None, level: str | None = None
) -> list[list[LabelPath]]:
    rows = []
    respelled: dict[str, None] = {}
    for index, value in enumerate(values):
        paths = []
        where = place(index)
        label = label_list(value, where)
        refuse_other_forms(label, where)
        for names in _name_lists(label, between, level):
            if errors := SHEET_ERRORS.intersection(names):
                raise InputError(
                    f"The label in {where} is {min(errors)}, a spreadsheet's error. Correct it, or "
                    "remove the row."
                )
            while names and not names[-1]:
                names.pop()
            if not all(names):
                otherwise = (
                    f" If {level or '>'!r} is part of the name, give another --level-separator, such as '::'."
                )
                raise InputError(
                    f"The label in {where} has a gap: level {names.index('') + 1} is empty but "
                    f"{names[-1]!r} follows it. Fill that level in, or end the path before it."
                    + (otherwise if isinstance(value, str) else "")
                )
            if len(names) > MAX_DEPTH:
                raise InputError(
                    f"The label in {where} has {len(names)} levels; the limit is {MAX_DEPTH}. "
                    "Check that the right column was chosen."
                )
            respelled.update((name, None) for name in names if ">" in name or "|" in name)
            if names:
                paths.append(tuple(name.translate(LOOKALIKES) for name in names))
        if not paths:
            raise InputError(f"The label in {where} is empty. Fill it in, or remove the row.")
        rows.append(paths)
    if respelled:
        logger.warning(
            "These are read as single names, with '>' written '›' and '|' written '¦': %s.",
            quoted(respelled, limit=3),
        )
    return _merge_spellings(rows)


def label_list(value: Any, place: str) -> Any:
    """Parse a cell that holds a list, or a labelling tool's objects. Other values are unchanged."""
    value = _as_list(value.strip()) if isinstance(value, str) else value
    is_object = isinstance(value, Mapping) or (
        isinstance(value, list) and any(isinstance(item, Mapping) for item in value)
    )
    return from_objects(value, place) if is_object else value


def _name_lists(value: Any, between: str | None, level: str | None) -> list[list[str]]:
    lists = []
    for item in value if _is_list(value) else [value]:
        if _is_list(item):
            lists.append([unguarded(clean_text(name)) for name in item])
            continue
        for path in item.split(between or "|") if isinstance(item, str) else [clean_text(item)]:
            names = path.strip().removeprefix(level).split(level) if level else _ARROW.split(path)
            lists.append([unguarded(clean_text(name)) for name in names])
    return lists


def _as_list(cell: str) -> object:
    """Read a list or an object as JSON holds it, or as pandas writes it into a CSV file."""
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        # NumPy prints no commas, and Python would join the neighbouring strings into one.
        for load, text in (
            (json.loads, cell),
            (ast.literal_eval, " ".join(cell.split()).replace("' '", "','")),
        ):
            try:
                return found if isinstance(found := load(text), list | dict) else cell
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return cell


def _merge_spellings(rows: list[list[LabelPath]]) -> list[list[LabelPath]]:
    """Give each node its commonest spelling. Namesakes under other parents are other nodes."""
    counts = Counter(path for paths in rows for path in paths)
    keys = {path: tuple(map(label_key, path)) for path in counts}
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
