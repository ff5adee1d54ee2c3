"""Which columns of a taxonomy's table are its levels, when their names do not say."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from contrasort.files.tables import Table, clean_text
from contrasort.files.tables.text import fold
from contrasort.files.taxonomies.names import ID, LEVEL, PARENT, PATHS, SUBLEVEL, role


def with_ancestors_filled(table: Table, levels: Sequence[str]) -> Table:
    """Give a row that starts below the top level the ancestors of the row above."""
    positions = [table.columns.index(level) for level in levels]
    rows = [list(row) for row in table.rows]
    for above, row in pairwise(rows):
        first = next((depth for depth, at in enumerate(positions) if clean_text(row[at])), 0)
        for at in positions[:first]:
            row[at] = above[at]
    return table.like(table.header, rows)


def without_figures(table: Table, columns: dict[str, str]) -> dict[str, str]:
    """Drop columns of counts, shares or serial numbers, if the rest still tell the rows apart."""
    rest = {
        name: column
        for name, column in columns.items()
        if LEVEL.fullmatch(name) or ID.fullmatch(name) or any(map(str.isalpha, "".join(table.cells(column))))
    }
    return rest if len(set(zip(*map(table.cells, rest.values()), strict=True))) == len(table) else columns


def level_columns(table: Table, columns: Sequence[str]) -> list[str]:
    """Those of `columns` that nest, from the left. An owner or a remark beside each category does not.

    A column is a deeper level if it splits rows that the earlier ones group, or is named as a sub-level.
    """
    columns = sorted(columns, key=lambda name: role(name).count("sub") * bool(SUBLEVEL.fullmatch(role(name))))
    filled = with_ancestors_filled(table, columns)
    cells = {name: list(map(fold, filled.cells(name))) for name in columns}

    def paths(names: Sequence[str]) -> int:
        return len(set(zip(*(cells[name] for name in names), strict=True)))

    is_named = {
        name: bool(SUBLEVEL.fullmatch(role(name)) or PARENT.fullmatch(role(name))) for name in columns
    }
    named = [name for name in columns if PATHS.fullmatch(role(name)) and paths([name]) == paths(columns)]
    is_one_each = paths(columns[:1]) == paths(columns) and not is_named[columns[0]]
    levels = named[:1] if named and is_one_each else [columns[0]]
    for name in columns[columns.index(levels[0]) + 1 :]:
        if is_named[name] or (len(levels) == 1 and PARENT.fullmatch(role(levels[0]))):
            levels.append(name)
        elif paths([*levels, name]) > paths(levels):
            later = columns[columns.index(name) + 1 :]
            is_needless = later and paths([*levels, *later]) == paths([*levels, name, *later])
            if not (is_needless and _cuts_across(cells[levels[-1]], cells[name])):
                levels.append(name)
    return levels


def _cuts_across(parents: Sequence[str], values: Sequence[str]) -> bool:
    """Whether most `values` are found under several `parents`, as a priority is."""
    above = defaultdict(set)
    for parent, value in zip(parents, values, strict=True):
        above[value].add(parent)
    above.pop("", None)
    return 2 * sum(len(own) > 1 for own in above.values()) > len(above)
