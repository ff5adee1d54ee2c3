"""Reads a taxonomy from a file, and finds labels in it."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.configuration.taxonomy import write_paths
from contrasort.files.tables import Table, clean_text, read_paths, read_table
from contrasort.files.tables.paths import MAX_DEPTH
from contrasort.files.tables.text import fold, quoted

_ROOT = "root"
_HEADER = re.compile(r"([^>]*[ _])?(paths?|labels?|category|categories|taxonomy|class|name|level[ _]?1)")
_CHILD_COLUMNS = ("child", "node", "name", "category", "label")
_LEVEL_COLUMN = re.compile(r"(level|lvl|l|cat|category|tier)[ _-]?\d+")
_OTHER_COLUMN = re.compile(r"id|.*[ _]id|description|notes?|comments?|count|size")
_TABLE_SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl", ".json", ".gz")

Edge = tuple[str, str]  # A parent, which is "" at the top level, and its child.


def read_taxonomy(source: str | os.PathLike[str]) -> list[LabelPath]:
    """The paths in a taxonomy file. It holds one of these:

    - lines of a parent and all its children, separated by tabs, from the parent `Root` down;
    - one path a line, such as `A > B > C`;
    - a table with the columns `parent` and `child`, or a column of paths, or one column a level.
    """
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no taxonomy file {source}. Check the path given to --taxonomy.")
    lines = [] if path.suffix.lower() in _TABLE_SUFFIXES else _lines(path)
    cells = [[clean_text(cell) for cell in line.split("\t") if cell.strip()] for line in lines]
    if (path.suffix.lower() == ".taxonomy" and any(len(row) > 1 for row in cells)) or _hangs_from_root(cells):
        paths = _walk([(row[0], child) for row in cells if row for child in row[1:]], path.name)
    elif lines and not any("\t" in line.strip() for line in lines):
        paths = _read_lines(lines, path.name)
    else:
        paths = _read_table(read_table(path))
    if not paths:
        raise InputError(f"{path.name} holds no category. Give one path a line, such as `A > B`.")
    return paths


def _lines(path: Path) -> list[str]:
    from charset_normalizer import from_bytes

    content = path.read_bytes()
    try:
        return content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        return str(from_bytes(content).best() or "").splitlines()


def _hangs_from_root(cells: Sequence[Sequence[str]]) -> bool:
    return sum(len(row) > 1 and fold(row[0]) == _ROOT for row in cells) == 1


def _read_lines(lines: Sequence[str], name: str) -> list[LabelPath]:
    kept = [
        (number, line) for number, line in enumerate(lines, 1) if line.strip() and not line.startswith("#")
    ]
    if kept and _HEADER.fullmatch(fold(kept[0][1])):
        kept = kept[1:]
    rows, numbers = [[line] for _, line in kept], [number for number, _ in kept]
    return _paths(Table(["path"], rows, name=name, unit="line", numbers=numbers), ["path"])


def _read_table(table: Table) -> list[LabelPath]:
    columns = {fold(column): column for column in table.columns}
    child = next((columns[name] for name in _CHILD_COLUMNS if name in columns), None)
    if "parent" in columns and child:
        edges = [
            (clean_text(a), clean_text(b))
            for a, b in zip(table.column("parent"), table.column(child), strict=True)
        ]
        for row, (_, name) in enumerate(edges):
            if not name:
                raise InputError(
                    f"The {child!r} cell in {table.place(row)} is empty. Fill it in, or remove the row."
                )
        return _walk(edges, table.name)
    levels = [column for name, column in columns.items() if _LEVEL_COLUMN.fullmatch(name)]
    of_paths = [column for column in table.columns if any(">" in cell for cell in table.column(column))]
    chosen = (
        levels
        or of_paths[:1]
        or [column for name, column in columns.items() if not _OTHER_COLUMN.fullmatch(name)]
    )
    if not chosen:
        raise InputError(f"No column of {table.name} holds categories. Found: {quoted(table.columns)}.")
    # A list of paths that was saved without a header has lost its first line to it.
    first = _read_lines(chosen, table.name) if len(table.columns) == 1 else []
    return first + _paths(table, chosen)


def _paths(table: Table, columns: Sequence[str]) -> list[LabelPath]:
    return list(dict.fromkeys(path for paths in read_paths(table, columns) for path in paths))


def _chain(node: str, parents: dict[str, str]) -> list[str]:
    """`node` and its ancestors upwards, until the top level, a repeat or one level too many."""
    chain = [node]
    while (parent := parents.get(chain[-1], "")) and parent not in chain and len(chain) <= MAX_DEPTH:
        chain.append(parent)
    return chain


def _walk(edges: Iterable[Edge], source: str) -> list[LabelPath]:
    """Every node's path. Here a node is known by its name alone, so it can have only one parent."""
    spelling: dict[str, str] = {}
    parents: dict[str, str] = {}
    second_parents: dict[str, str] = {}
    for above, below in edges:
        parent, child = "" if fold(above) == _ROOT else fold(above), fold(below)
        spelling.setdefault(parent, above)
        spelling.setdefault(child, below)
        if (child != _ROOT or parent) and parents.setdefault(child, parent) != parent:
            second_parents.setdefault(child, parent)
    for child, parent in second_parents.items():
        if child not in _chain(parent, parents):
            both = " and ".join(repr(spelling[name] if name else "Root") for name in (parents[child], parent))
            raise InputError(
                f"{spelling[child]!r} has two parents in {source}: {both}. Remove one link or, if these are "
                "namesakes, write the taxonomy as one path a line, such as `A > Other`."
            )
        parents[child] = parent  # This closes a cycle, which is named below.
    if _ROOT in parents:
        raise InputError(
            f"{source} has a cycle: 'Root' is a child of {spelling[parents[_ROOT]]!r}. Remove that link."
        )
    paths = []
    for node in parents:
        chain = _chain(node, parents)
        if (top := parents.get(chain[-1], "")) in chain:
            cycle = " > ".join(spelling[name] for name in [top, *reversed(chain[chain.index(top) :])])
            raise InputError(f"{source} has a cycle through {spelling[top]!r}: {cycle}. Remove one link.")
        if len(chain) > MAX_DEPTH:
            raise InputError(
                f"{spelling[node]!r} is over {MAX_DEPTH} levels deep in {source}. Shorten its path."
            )
        names = [spelling[name] for name in reversed(chain)]
        # Some files spell a node as its whole path with slashes, as in `Top/News/World`.
        paths.append(
            [name.removeprefix(f"{above}/") for above, name in zip(["\0", *names], names, strict=False)]
        )
    return _paths(Table(["path"], [[[names]] for names in paths], name=source), ["path"])  # type: ignore[list-item]


def place_in_taxonomy(
    rows: Sequence[Sequence[LabelPath]], taxonomy: Sequence[LabelPath], places: Sequence[str] | None
) -> list[list[LabelPath]]:
    """Each row's paths as `taxonomy` spells them.

    Args:
        places: Where each row is. If given, a label may leave out its ancestors where that is not
            ambiguous, and one outside the taxonomy is an error. If None, new labels pass.
    """
    nodes = {
        tuple(map(fold, path[: depth + 1])): path[: depth + 1]
        for path in taxonomy
        for depth in range(len(path))
    }
    by_name = defaultdict(list)
    for key in nodes:
        by_name[key[-1]].append(key)

    def find(path: LabelPath, row: int) -> LabelPath:
        key = tuple(map(fold, path))
        if key in nodes or places is None:
            known = next((depth for depth in range(len(key), 0, -1) if key[:depth] in nodes), 0)
            return (*nodes.get(key[:known], ()), *path[known:])
        matches = [nodes[other] for other in by_name[key[-1]] if other[-len(key) :] == key]
        if len(matches) == 1:
            return matches[0]
        start = f"The label {write_paths([path])!r} in {places[row]}"
        if matches:
            raise InputError(
                f"{start} could be {quoted(map(' > '.join, matches), limit=3)}. Give its whole path."
            )
        raise InputError(f"{start} is not in the taxonomy. Correct the label, or add it to the taxonomy.")

    found: dict[LabelPath, LabelPath] = {}
    for row, paths in enumerate(rows):
        found.update({path: find(path, row) for path in paths if path not in found})
    return [[found[path] for path in paths] for paths in rows]
