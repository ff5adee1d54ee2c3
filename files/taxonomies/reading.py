"""Reads a taxonomy from a file."""

import logging
import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.tables import Table, clean_text, read_paths, read_table
from contrasort.files.tables.reading import read_whole_text
from contrasort.files.tables.text import fold, label_key, quoted
from contrasort.files.taxonomies.documents import nested_nodes
from contrasort.files.taxonomies.levels import level_columns, with_ancestors_filled, without_figures
from contrasort.files.taxonomies.names import (
    CHILD,
    CODE,
    DESCRIPTION,
    ID,
    LEVEL,
    OTHER,
    PARENT,
    PATHS,
    is_column_name,
    role,
)
from contrasort.files.taxonomies.nesting import ROOT, as_outline, from_edges, from_indents, parents_by_prefix

logger = logging.getLogger(__name__)

# An id and a path, as in `115 - Household > Kettles`. The id may be a URL.
CODED = re.compile(rf"({CODE}|\w+://\S+?)(?: [-–:]|:|\))? +(.+)")
_NO_PARENT = ("", "0", "-1", "null", "none", ROOT)
_TABLE_SUFFIXES = (".csv", ".jsonl", ".json")
_HEADER_LINES = 3


def read_taxonomy(source: str | os.PathLike[str], *, level_separator: str | None = None) -> Taxonomy:
    """The categories in a file, with any ids and descriptions. It holds one of these:

    - lines of a parent and all its children, separated by tabs, from the parent `Root` down;
    - one path a line, such as `A > B > C` or `115 - A > B > C`, or an indented outline;
    - a table with the columns `parent` and `child`, or a column of paths, or one column a level;
    - a table of codes and titles, nested by a column of parents or by the codes themselves;
    - nested JSON, in which a string under a name is its description.
    """
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no taxonomy file {source}. Check the path given to --taxonomy.")
    (text, encoding), suffix = read_whole_text(path), Path(path.name.lower().removesuffix(".gz")).suffix
    if (nodes := nested_nodes(text, path.name)) is not None:
        # A name at the top may be a whole path.
        written: list[Any] = [[node.path[0] if len(node.path) == 1 else [node.path]] for node in nodes]
        codes, notes = [node.code for node in nodes], [clean_text(node.description) for node in nodes]
        table = Table(["path"], written, name=path.name, unit="category")
        return _from_columns(table, ["path"], level_separator, codes, notes)
    if suffix == ".md" and not text.lstrip().startswith("|"):
        return _read_lines(as_outline(text.strip().splitlines()), path.name, level_separator)
    lines = [] if suffix in _TABLE_SUFFIXES else text.splitlines()
    cells = [[clean_text(cell) for cell in line.split("\t") if cell.strip()] for line in lines]
    roots = sum(len(row) > 1 and fold(row[0]) == ROOT for row in cells)
    headed = any(map(_is_header, lines[:_HEADER_LINES]))
    if (roots == 1 and not headed) or (suffix == ".taxonomy" and any(len(row) > 1 for row in cells)):
        edges = [(row[0], child) for row in cells if row for child in row[1:]]
        return _from_names(from_edges(edges, path.name), path.name)
    if not lines or headed or any("\t" in line.strip() for line in lines):
        table = read_table(path, encoding=encoding, has_flags=False)
        if len(table.columns) > 1:
            return _read_table(table, level_separator)
        lines = [row[0] for row in read_table(path, header=0, encoding=encoding, has_flags=False).rows]
    return _read_lines(lines, path.name, level_separator)


def _is_header(line: str) -> bool:
    names = [role(cell.strip('"')) for cell in re.split("[,;\t|]", line)]
    return len(names) > 1 and ROOT not in names and any(map(is_column_name, names))


def _read_lines(lines: Sequence[str], name: str, separator: str | None) -> Taxonomy:
    kept = {number: line for number, line in enumerate(lines, 1) if line.strip() and line[0] != "#"}
    if kept and PATHS.fullmatch(fold(kept[min(kept)])):
        del kept[min(kept)]
    if not kept:
        raise InputError(f"{name} holds no category. Give one path a line, such as `A > B`.")
    cells: list[Any] = list(kept.values())
    whole_paths = any((separator or ">") in line for line in cells)
    found = [match for line in cells if (match := CODED.fullmatch(clean_text(line)))]
    codes = [match[1] for match in found] if len({match[1] for match in found}) == len(cells) else []
    if codes and whole_paths:
        cells = [match[2] for match in found]
    elif codes and (parents := parents_by_prefix(codes)):
        return _from_codes(codes, parents, [match[2] for match in found], name)
    elif not whole_paths and any(line[0].isspace() for line in cells):
        cells = [[names] for names in from_indents(cells)]
    table = Table(["path"], [[cell] for cell in cells], name=name, unit="line", numbers=list(kept))
    return _from_columns(table, ["path"], separator, codes)


def _read_table(table: Table, separator: str | None) -> Taxonomy:
    columns = {role(column): column for column in table.columns}
    parents = [column for name, column in columns.items() if PARENT.fullmatch(name)]
    parent = max(parents, key=lambda column: bool(ID.fullmatch(role(column))), default=None)
    ids = _id_column(table, besides=parents)
    codes = table.cells(ids) if ids else []
    others = {name: column for name, column in columns.items() if column not in (*parents, ids)}
    if parent and codes:  # Every row is a category, so a column with blanks holds no titles.
        others = {
            n: c for n, c in others.items() if n in CHILD or DESCRIPTION.fullmatch(n) or all(table.cells(c))
        }
    others = without_figures(table, others)
    about = {name: column for name, column in others.items() if DESCRIPTION.fullmatch(name)}
    if all(name in about or OTHER.fullmatch(name) for name in others):
        about = {}  # Beside codes alone, a description is the title.
    others = {name: column for name, column in others.items() if name not in about}
    cells = (table.cells(about[name]) for name in sorted(about, key=lambda name: "note" in name))
    notes = [next(filter(None, row), "") for row in zip(*cells, strict=True)]
    plain = [column for name, column in others.items() if not OTHER.fullmatch(name)]
    child = next((others[name] for name in CHILD if name in others), None)
    title = child or next(iter(plain or others.values()), None)
    if title is None:
        raise InputError(f"No column of {table.name} holds categories. Found: {quoted(table.columns)}.")
    if parent and (child or codes or {*table.cells(parent)} & {*table.cells(title)} - {""}):
        return _from_parents(table, title, parent, codes, notes)
    levels = [column for name, column in others.items() if LEVEL.fullmatch(name)]
    levels.sort(key=lambda column: int(re.sub(r"\D", "", role(column))))
    of_paths = [c for c in others.values() if any((separator or ">") in cell for cell in table.column(c))]
    if codes and not levels and not of_paths and (above := parents_by_prefix(codes)):
        # Codes define the nesting, unless there is one column per level: then first names repeat.
        names = table.cells(title)
        if len(plain) < 2 or (all(names) and 2 * len(set(names)) > len(names)):
            return _from_codes(codes, above, names, table.name, notes)
    depths = next((table.cells(columns[name]) for name in ("level", "depth") if name in columns), [])
    if len(plain) == 1 and not of_paths and depths and all(re.fullmatch(r"\d", depth) for depth in depths):
        outline = [" " * int(depth) + name for depth, name in zip(depths, table.cells(title), strict=True)]
        return _from_names(from_indents(outline), table.name, codes, notes)
    chosen = levels or of_paths[:1] or level_columns(table, [*parents[:1], *(plain or [title])])
    if unused := [] if levels or of_paths else [column for column in plain if column not in chosen]:
        logger.warning(
            "%s: the categories are in %s. Left out %s; to make it a level, call the columns Level 1, Level "
            "2 and so on.",
            table.name,
            quoted(chosen),
            quoted(unused),
        )
    table = with_ancestors_filled(table, chosen) if len(chosen) > 1 else table
    return _from_columns(table, chosen, separator if len(chosen) == 1 else None, codes, notes)


def _id_column(table: Table, *, besides: Sequence[str]) -> str | None:
    """The id column: unique in every row, and either named as an id or code, or first and id-like."""
    named = [column for column in table.columns if ID.fullmatch(role(column)) and column not in besides]
    only_described = all(DESCRIPTION.fullmatch(role(column)) for column in table.columns[1:])
    has_titles = any(role(column) in ("name", "label", "title") for column in table.columns)
    for column in [*sorted(named, key=lambda name: not fold(name).endswith("code")), table.columns[0]]:
        cells = table.cells(column)
        holds_names = LEVEL.fullmatch(role(column)) or (only_described and role(column) in CHILD)
        words = sum(cell != cell.upper() and not re.search(r"\d", cell) for cell in cells)
        if role(column) == "code" and not has_titles and 2 * words > len(cells):
            continue  # In a codebook, a code is a category's name.
        looks = column in named or (not holds_names and all(re.fullmatch(CODE, cell) for cell in cells))
        if looks and column not in besides and len(set(cells) - {""}) == len(cells):
            return column
    return None


def _from_parents(
    table: Table, title: str, parent: str, codes: Sequence[str], notes: Sequence[str]
) -> Taxonomy:
    names, above = table.cells(title), table.cells(parent)
    # A root may be its own parent.
    above = [
        "" if label_key(own) == label_key(key) else own
        for own, key in zip(above, codes or names, strict=True)
    ]
    if "" in names:
        place = table.place(names.index(""))
        raise InputError(f"The {title!r} cell in {place} is empty. Fill it in, or remove the row.")
    if {*map(label_key, table.cells(parent))} & {*map(label_key, codes)}:
        return _from_codes(codes, above, names, table.name, notes)
    paths = from_edges(zip(above, names, strict=True), table.name)
    first_rows: dict[str, int] = {}
    for row, name in enumerate(names):
        first_rows.setdefault(fold(name), row)
    first_rows.pop(ROOT, None)
    codes, notes = ([column[row] for row in first_rows.values() if column] for column in (codes, notes))
    return _from_names(paths, table.name, codes, notes)


def _from_codes(
    codes: Sequence[str], parents: Sequence[str], titles: Sequence[str], name: str, notes: Sequence[str] = ()
) -> Taxonomy:
    title_of = dict(zip(map(label_key, codes), titles, strict=True))
    for code, parent in zip(codes, parents, strict=True):
        if label_key(parent) not in title_of and label_key(parent) not in _NO_PARENT:
            raise InputError(f"The parent {parent!r} of {code!r} is not in {name}. Add it, or correct it.")
    above = [key if key in title_of else "" for key in map(label_key, parents)]
    chains = from_edges(zip(above, title_of, strict=True), name)
    return _from_names([[title_of[key] for key in keys] for keys in chains], name, codes, notes)


def _from_names(
    paths: Sequence[Sequence[str]], name: str, codes: Sequence[str] = (), notes: Sequence[str] = ()
) -> Taxonomy:
    cells: list[Any] = [[[names]] for names in paths]
    return _from_columns(Table(["path"], cells, name=name), ["path"], None, codes, notes)


def _from_columns(
    table: Table, columns: Sequence[str], level: str | None, codes: Sequence[str], notes: Sequence[str] = ()
) -> Taxonomy:
    """`codes` and `notes` are each row's id and description, or else empty."""
    if not len(table):
        raise InputError(f"{table.name} holds no category. Give one path a line, such as `A > B`.")
    rows = read_paths(table, columns, level_separator=level)
    return Taxonomy(
        chain(*rows),
        {code: paths[0] for code, paths in zip(codes, rows, strict=False) if code},
        {path: note for note, paths in zip(notes, rows, strict=False) if note for path in paths},
    )
