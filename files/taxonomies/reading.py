"""Reads a taxonomy from a file."""

import os
import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.tables import Table, clean_text, read_paths, read_table
from contrasort.files.tables.decoding import decoded
from contrasort.files.tables.text import fold, label_key, quoted
from contrasort.files.taxonomies.nesting import ROOT, from_edges, from_indents, parents_by_prefix

_CODE = r"[A-Za-z]{0,4}[-_]?\d[\w.–-]*?"
CODED = re.compile(rf"({_CODE})(?: [-–]|:|\))? +(.+)")  # As in `115 - Household > Kettles`.
_HEADER = re.compile(r"([^>]*[ _])?(paths?|labels?|category|categories|taxonomy|class|name|level[ _]?1)")
_CHILD_COLUMNS = ("child", "node", "name", "category", "label", "title")
_ID_COLUMN = re.compile(r"(.*[ _])?(id|code)")
_PARENT_COLUMN = re.compile(r"parent([ _]?(id|code|name|category))?")
_LEVEL_COLUMN = re.compile(r"(level|lvl|l|cat|category|tier)[ _-]?\d+")
_OTHER_COLUMN = re.compile(r"(.*[ _])?id|description|notes?|comments?|count|size|seq.*|level|depth")
_NO_PARENT = ("", "0", "-1", "null", "none", ROOT)
_TABLE_SUFFIXES = (".csv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".json", ".gz")


def read_taxonomy(source: str | os.PathLike[str], *, level_separator: str | None = None) -> Taxonomy:
    """The categories in a file, with any ids. It holds one of these:

    - lines of a parent and all its children, separated by tabs, from the parent `Root` down;
    - one path a line, such as `A > B > C` or `115 - A > B > C`, or an indented outline;
    - a table with the columns `parent` and `child`, or a column of paths, or one column a level;
    - a table of codes and titles, nested by a column of parents or by the codes themselves.
    """
    path = Path(source).expanduser()
    if not path.is_file():
        raise InputError(f"There is no taxonomy file {source}. Check the path given to --taxonomy.")
    lines: list[str] = []
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        with path.open("rb") as file, decoded(file, path.name, None, set()) as text:
            lines = text.read().lstrip("\ufeff").splitlines()
    cells = [[clean_text(cell) for cell in line.split("\t") if cell.strip()] for line in lines]
    roots = sum(len(row) > 1 and fold(row[0]) == ROOT for row in cells)
    if roots == 1 or (path.suffix.lower() == ".taxonomy" and any(len(row) > 1 for row in cells)):
        edges = [(row[0], child) for row in cells if row for child in row[1:]]
        return _from_names(from_edges(edges, path.name), path.name)
    if not lines or any("\t" in line.strip() for line in lines):
        table = read_table(path)
        if len(table.columns) > 1:
            return _read_table(table, level_separator)
        lines = [row[0] for row in read_table(path, header=0).rows]
    return _read_lines(lines, path.name, level_separator)


def _read_lines(lines: Sequence[str], name: str, separator: str | None) -> Taxonomy:
    kept = {number: line for number, line in enumerate(lines, 1) if line.strip() and line[0] != "#"}
    if kept and _HEADER.fullmatch(fold(kept[min(kept)])):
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
    return _from_columns(table, ["path"], codes, separator)


def _read_table(table: Table, separator: str | None) -> Taxonomy:
    columns = {fold(column): column for column in table.columns}
    parent = next((columns[name] for name in columns if _PARENT_COLUMN.fullmatch(name)), None)
    ids = _id_column(table, besides=parent)
    codes = table.texts([ids]) if ids else []
    others = {name: column for name, column in columns.items() if column not in (parent, ids)}
    plain = [column for name, column in others.items() if not _OTHER_COLUMN.fullmatch(name)]
    child = next((others[name] for name in _CHILD_COLUMNS if name in others), None)
    title = child or next(iter(plain or others.values()), None)
    if title is None:
        raise InputError(f"No column of {table.name} holds categories. Found: {quoted(table.columns)}.")
    if parent and (child or codes):
        names, above = table.texts([title]), table.texts([parent])
        if "" in names:
            place = table.place(names.index(""))
            raise InputError(f"The {title!r} cell in {place} is empty. Fill it in, or remove the row.")
        if {*map(label_key, above)} & {*map(label_key, codes)}:
            return _from_codes(codes, above, names, table.name)
        paths = from_edges(zip(above, names, strict=True), table.name)
        return _from_names(paths, table.name, codes if len(paths) == len(codes) else [])
    levels = [column for name, column in others.items() if _LEVEL_COLUMN.fullmatch(name)]
    of_paths = [c for c in others.values() if any((separator or ">") in cell for cell in table.column(c))]
    if codes and not levels and not of_paths and (parents := parents_by_prefix(codes)):
        # With a column a level, each row repeats the first name of its parent's row.
        names = table.texts([title])
        if len(plain) < 2 or 2 * len(set(names)) > len(names):
            return _from_codes(codes, parents, names, table.name)
    chosen = levels or of_paths[:1] or plain or [title]
    return _from_columns(table, chosen, codes, separator if len(chosen) == 1 else None)


def _id_column(table: Table, *, besides: str | None) -> str | None:
    """A column that differs in every row, and is called an id or a code, or comes first and looks so."""
    named = [column for column in table.columns if _ID_COLUMN.fullmatch(fold(column)) and column != besides]
    for column in [*sorted(named, key=lambda name: not fold(name).endswith("code")), table.columns[0]]:
        cells = table.texts([column])
        looks = column in named or (
            not _LEVEL_COLUMN.fullmatch(fold(column)) and all(re.fullmatch(_CODE, cell) for cell in cells)
        )
        if looks and column != besides and len(set(cells) - {""}) == len(cells):
            return column
    return None


def _from_codes(codes: Sequence[str], parents: Sequence[str], titles: Sequence[str], name: str) -> Taxonomy:
    title_of = dict(zip(map(label_key, codes), titles, strict=True))
    for code, parent in zip(codes, parents, strict=True):
        if label_key(parent) not in title_of and label_key(parent) not in _NO_PARENT:
            raise InputError(f"The parent {parent!r} of {code!r} is not in {name}. Add it, or correct it.")
    above = [key if key in title_of else "" for key in map(label_key, parents)]
    chains = from_edges(zip(above, title_of, strict=True), name)
    return _from_names([[title_of[key] for key in keys] for keys in chains], name, codes)


def _from_names(paths: Sequence[Sequence[str]], name: str, codes: Sequence[str] = ()) -> Taxonomy:
    cells: list[Any] = [[[names]] for names in paths]
    return _from_columns(Table(["path"], cells, name=name), ["path"], codes, None)


def _from_columns(table: Table, columns: Sequence[str], codes: Sequence[str], level: str | None) -> Taxonomy:
    if not len(table):
        raise InputError(f"{table.name} holds no category. Give one path a line, such as `A > B`.")
    rows = read_paths(table, columns, level_separator=level)
    return Taxonomy(chain(*rows), {code: paths[0] for code, paths in zip(codes, rows, strict=False)})
