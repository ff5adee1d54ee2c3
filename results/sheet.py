"""Reads a results sheet back, and finds which written version it was edited from."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.labelled import ASK_COLUMNS, CHECK, ask_columns
from contrasort.files.mentions import TEXT_COLUMN
from contrasort.files.tables import Table, clean_text, read_table
from contrasort.files.tables.text import fold, unguarded
from contrasort.results.answers import YOUR_ANSWER
from contrasort.results.checks import numbered_checks
from contrasort.results.record import Record, Version
from contrasort.results.rows import ID_PATTERN, ROW_ID, new_ids, row_id, row_keys, texts_of
from contrasort.results.settings import Settings
from contrasort.results.spelling import as_number, may_have_become

GUESSES = ("cluster", "cluster_name", "label", "label_id")
# Confidence identifies a version best: a person may revert a row's labels, but not its confidence.
_CONFIDENCE_WEIGHT = 4


@dataclass(frozen=True, eq=False)
class Sheet:
    """A possibly edited results sheet, or a copy of one, matched to the version that it came from.

    Attributes:
        table: The user's own columns, under their names in the input.
        cells: The columns that contrasort added, where still present, and the user's label columns.
        keys: The hash of each row's item, if the sheet shows those.
        version, places: The matching snapshot, and each row's position in it.
        ids: Each row's id. A row that was added, or copied within the sheet, has a new one.
        distance: A weighted count of its differences from `version`.
        is_asked_file, checks: Whether `ask --out` wrote it; if so, the rows of its checks, in draw order.
    """

    table: Table
    cells: dict[str, list[str]]
    keys: list[str] | None
    version: Version
    places: list[int | None]
    ids: list[str]
    distance: int
    is_asked_file: bool = False
    checks: Sequence[int] = ()

    def was(self, column: str, row: int) -> str:
        """A cell as it was written. A duplicated row's `your_answer` reads as blank, so it counts as new."""
        place = self.places[row]
        is_copy = place is not None and self.version.ids[place] != self.ids[row]
        return "" if is_copy and column == YOUR_ANSWER else self.version.cell(column, place)

    def has_other_confidence(self, row: int) -> bool:
        """Whether the row's confidence differs from the written value by more than rounding."""
        cell = self.cells["confidence"][row] if "confidence" in self.cells else ""
        place, number = self.places[row], as_number(cell)
        if place is None or number is None or (written := self.version.confidence[place]) is None:
            return False
        return abs(1000 * float(number) - written) > 1 + 500 * 10.0 ** int(number.as_tuple().exponent)


def column_called(table: Table, name: str, *, other_than: Sequence[str] = ()) -> str | None:
    """Find one of contrasort's columns, even if its header was retyped, as in `Your answer`."""
    columns = [column for column in table.columns if column not in other_than]
    alike = (column for column in columns if _plain(column) == name)
    return name if name in columns else next(alike, None)


def with_headers(table: Table, record: Record | None) -> Table:
    """Restore headers whose case or spacing was changed."""
    written = [*record.own_columns, *record.added] if record else []
    gone = {_plain(name): name for name in written if name not in table.columns}
    others = (name for name in table.columns if name not in written and _plain(name) in gone)
    return table.renamed({name: gone.pop(_plain(name), name) for name in others})


def _plain(header: str) -> str:
    return fold(header).replace(" ", "_")


def ids_in(table: Table) -> set[str]:
    """The row ids that contrasort gave to rows of `table`."""
    column = column_called(table, ROW_ID)
    return set(filter(ID_PATTERN.fullmatch, map(fold, table.column(column)))) if column else set()


def read_cells(path: Path | str, **layout: Any) -> Table:
    """Read a sheet, and undo the escaping that guards its cells against formula injection."""
    table = read_table(path, expect=(ROW_ID, YOUR_ANSWER, "confidence"), **layout)
    return table.part(table.columns, cell=unguarded)


def match_sheet(whole: Table, record: Record, settings: Settings) -> Sheet:
    """Separate the user's columns from contrasort's, and match the rows to the closest version."""
    own = list(record.own_columns)
    ours = {name: found for name in record.added if (found := column_called(whole, name, other_than=own))}
    if is_asked_file(whole):
        ours = {ROW_ID: ROW_ID, YOUR_ANSWER: "label", **{name: name for name in ask_columns(whole)}}
    table = whole.part([column for column in whole.columns if column not in ours.values()])
    table = table.renamed(record.own_columns)
    cells = {name: list(map(clean_text, whole.column(column))) for name, column in ours.items()}
    for name in set(settings.labels) & set(table.columns):
        cells[label_column(name)] = list(map(clean_text, table.column(name)))
    checks = []
    if is_asked_file(whole):  # No version recorded its suggestions, so they cannot be compared.
        checks = numbered_checks(cells.get(CHECK, ()))
        cells = {name: column for name, column in cells.items() if name not in (*ASK_COLUMNS, CHECK)}
    keys = sheet_keys(table, record, settings)
    if keys is None and ROW_ID not in cells:
        raise InputError(
            f"{whole.name} has neither `{ROW_ID}` nor the texts, so its rows are unknown. Put one back."
        )
    sheets = (_matched(table, cells, keys, version) for version in record.versions)
    nearest = min(sheets, key=lambda sheet: sheet.distance)
    return replace(_with_ids(nearest), is_asked_file=is_asked_file(whole), checks=checks)


def label_column(name: str) -> str:
    """A version's key for a user's label column, prefixed so that it cannot clash with contrasort's."""
    return f"labels: {name}"


def is_asked_file(table: Table) -> bool:
    """Whether `ask --out` wrote it from a folder. Its `label` then holds answers, and no guesses."""
    order = [name for name in table.columns if name in (ROW_ID, "label", "confidence", YOUR_ANSWER)]
    return order == [ROW_ID, "label"] and set(ASK_COLUMNS) <= set(table.columns)


def has_items(table: Table, settings: Settings) -> bool:
    needed = [TEXT_COLUMN] if settings.per else [*settings.text, *(settings.vectors or ())[:1]]
    return set(needed) <= set(table.columns)


def sheet_keys(table: Table, record: Record, settings: Settings) -> list[str] | None:
    if settings.images:
        return row_keys(table.column(record.name_column)) if record.name_column in table.columns else None
    return row_keys(texts_of(table, settings)) if has_items(table, settings) else None


def _matched(table: Table, cells: dict[str, list[str]], keys: list[str] | None, version: Version) -> Sheet:
    by_id = {key: place for place, key in enumerate(version.ids)}
    places = [by_id.get(cell.lower()) for cell in cells.get(ROW_ID, [""] * len(table))]
    if keys is not None and None in places:
        places = match_keys(keys, version.keys, places, by_position=ROW_ID not in cells)
    sheet = Sheet(table, cells, keys, version, places, [], 0)
    distance = _CONFIDENCE_WEIGHT * (
        places.count(None) + sum(map(sheet.has_other_confidence, range(len(table))))
    )
    for name in cells.keys() & {*version.cells, *ASK_COLUMNS, CHECK}:
        pairs = zip((version.cell(name, place) for place in places), cells[name], strict=True)
        distance += sum(old != new and not may_have_become(old, new) for old, new in pairs)
    return replace(sheet, distance=distance)


def match_keys(
    keys: list[str], written: list[str], places: list[int | None], *, by_position: bool
) -> list[int | None]:
    """Match rows without an id by item hash; or by position, if most hashes are known and none moved."""
    known = set(written)
    is_alike = len(keys) == len(written) and 2 * sum(key in known for key in keys) > len(keys)
    in_order = all(key == old or key not in known for key, old in zip(keys, written, strict=False))
    if by_position and is_alike and in_order:
        return list(range(len(keys)))
    free, used = defaultdict[str, deque[int]](deque), set(places)
    for place, key in enumerate(written):
        free[key] += [place] * (place not in used)
    pairs = zip(keys, places, strict=True)
    return [free[key].popleft() if place is None and free[key] else place for key, place in pairs]


def _with_ids(sheet: Sheet) -> Sheet:
    """Assign row ids. Among rows that share an id, the first with an unedited item keeps it."""
    version, keys, rows = sheet.version, sheet.keys, range(len(sheet.table))
    found = {row: place for row, place in enumerate(sheet.places) if place is not None}
    edited = {row for row, place in found.items() if keys and keys[row] != version.keys[place]}
    if keys:
        shown = {keys[row] for row in edited} & {version.keys[found[row]] for row in edited}
        if len(shown) > 1:
            raise InputError(
                f"The `{ROW_ID}` in {sheet.table.place(min(row for row in edited if keys[row] in shown))} "
                "belongs to another row, as if only some columns had been sorted. Undo that sort."
            )
    owners = {found[row]: row for row in sorted(found, key=lambda row: (row not in edited, -row))}
    ids = {row: version.ids[place] for place, row in owners.items()}
    used = set(version.ids)
    for row, key in zip(rows, new_ids(sheet.table) if len(ids) < len(rows) else (), strict=False):
        while row not in ids and key in used:
            key = row_id(key.encode())
        used.add(ids.setdefault(row, key))
    return replace(sheet, ids=[ids[row] for row in rows])
