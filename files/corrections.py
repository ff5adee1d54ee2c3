"""Finds the cells that a user has changed in `assignments.csv`, and what each change means."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from contrasort.configuration.errors import InputError
from contrasort.files.assignments import Sheet, as_id
from contrasort.files.tables.text import label_key
from contrasort.files.written import Written

logger = logging.getLogger(__name__)

Target = int | str
"""A cluster's id, or a name that no cluster has."""


@dataclass(frozen=True)
class Corrections:
    """What the changed cells ask for.

    Attributes:
        move: A row, to its cluster's id or a new name.
        rename: The clusters whose rows all got one new name.
    """

    move: dict[int, Target] = field(default_factory=dict)
    rename: dict[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.move or self.rename)


def match_rows(sheet: Sheet, keys: Sequence[str], written: Written) -> list[int | None]:
    """Each row's position when it was written, by its key; or, if its text has changed, by its place."""
    same_size = len(keys) == len(written.keys)
    if written.confidence is not None:  # The keys repeat, so they tell no row.
        if not same_size or list(keys) != written.keys or _reordered(sheet, written.confidence):
            raise InputError(
                f"The images in {sheet.table.name} have no names of their own, and its rows were sorted or "
                "deleted, so they cannot be told apart. Put the rows back in their order."
            )
        return list(range(len(keys)))
    position = {key: row for row, key in enumerate(written.keys)}
    rows = [position.get(key) for key in keys]
    # Where most keys are unknown, the few in their places do not show that nothing was sorted.
    pairs = zip(rows, keys, written.keys, strict=False)
    in_order = 2 * rows.count(None) < len(rows) and all(row is None or key == old for row, key, old in pairs)
    return list(range(len(keys))) if same_size and in_order else rows


def _reordered(sheet: Sheet, confidence: Sequence[float]) -> bool:
    with suppress(ValueError):
        cells = zip(sheet.confidence, confidence, strict=True)
        return any(abs(float(cell.replace(",", ".")) - old) > 0.006 for cell, old in cells)
    return False


def find_corrections(
    sheet: Sheet, keys: Sequence[str], written: Written, rows: Sequence[int | None]
) -> Corrections:
    """Compare the cells with what was `written`, in which `rows` are their positions."""
    cells = _Cells(sheet, written.names)
    absent = set(written.keys) - set(keys)
    unseen = {cluster for key, cluster in zip(written.keys, written.clusters, strict=True) if key in absent}
    homes = [
        cells.likely_home(at, unseen) if row is None else written.clusters[row] for at, row in enumerate(rows)
    ]
    for at, row in enumerate(rows):  # A blank row that has been filled in may get a cluster.
        if row is not None and homes[at] == -1 and keys[at] != written.keys[row]:
            homes[at] = cells.likely_home(at, set())
    if strange := [at for at, row in enumerate(rows) if row is None and homes[at] is not None]:
        logger.warning(
            "%s rows are not as they were written, such as %s. They are sorted afresh, unless their cluster "
            "cells show a correction. Check them in the results.",
            f"{len(strange):,}",
            sheet.table.place(strange[0]),
        )
    rename = cells.renames(homes, Counter(written.clusters))
    found = Corrections(rename=rename)
    for at, home in enumerate(homes):
        if (target := cells.target(at, home, rename)) is not None:
            found.move[at] = target
    return found


def check_copies(sheet: Sheet, texts: Sequence[str], move: dict[int, Target]) -> None:
    """Refuse corrections that no model can keep."""
    first_rows: dict[str, int] = {}
    for row, target in move.items():
        if not texts[row]:
            raise _on_blank(sheet, row)
        first = first_rows.setdefault(texts[row], row)
        if move[first] != target:
            raise InputError(
                f"The same text is sent to different clusters in {sheet.table.place(first)} and "
                f"{sheet.table.place(row)}. Give both the same."
            )


def _on_blank(sheet: Sheet, row: int) -> InputError:
    return InputError(
        f"The row in {sheet.table.place(row)} is blank or unreadable, so it can be in no cluster. "
        "Put -1 back in `cluster`, and clear `cluster_name`."
    )


class _Cells:
    """What each row's `cluster` and `cluster_name` say: an id, a new name, or None if blank."""

    def __init__(self, sheet: Sheet, names: Sequence[str]) -> None:
        self.sheet, self.names = sheet, names
        meaning: dict[str, Target] = {label_key(name): key for key, name in enumerate(names)}
        exact: dict[str, Target | None] = {"": None, **{str(key): key for key in range(len(names))}}
        exact |= {name: key for key, name in enumerate(names)}

        def named(cell: str) -> Target | None:
            if cell not in exact:
                exact[cell] = meaning.setdefault(label_key(cell), cell)
            return exact[cell]

        numbers = {cell: as_id(cell) for cell in set(sheet.ids)}
        self.said = [
            (named(cell) if numbers[cell] is None else numbers[cell], named(name))
            for cell, name in zip(sheet.ids, sheet.names, strict=True)
        ]

    def likely_home(self, row: int, unseen: set[int]) -> int | None:
        """The cluster that a row of unknown text was written with, among those of the rows not found."""
        homes = {value for value in self.said[row] if isinstance(value, int) and value in unseen}
        if len(homes) == 1:
            return homes.pop()
        return -1 if self.said[row] == (-1, None) else None

    def renames(self, homes: Sequence[int | None], sizes: Counter[int]) -> dict[int, str]:
        """A cluster is renamed if no row keeps its name, and most of those written have one new name."""
        votes: dict[int, Counter[Target]] = defaultdict(Counter)
        for home, said in zip(homes, self.said, strict=True):
            if home is not None and home >= 0:
                changed = [value for value in said if value not in (None, home)]
                votes[home].update(set(changed) or [home])
        rename: dict[int, str] = {}
        for home, own in sorted(votes.items(), key=lambda pair: -sizes[pair[0]]):
            name, count = own.most_common(1)[0]
            if (
                isinstance(name, str)
                and not own[home]
                and 2 * count > sizes[home]
                and name not in rename.values()
            ):
                rename[home] = name
        return rename

    def target(self, row: int, home: int | None, rename: dict[int, str]) -> Target | None:
        """Where the row is sent, if anywhere."""
        place, ids = self.sheet.table.place, {name: key for key, name in rename.items()}
        said = [ids.get(value, value) if isinstance(value, str) else value for value in self.said[row]]
        changed = list(dict.fromkeys(value for value in said if value is not None and value != home))
        if not changed:
            return None
        if home == -1:
            raise _on_blank(self.sheet, row)
        first, last = changed[0], changed[-1]
        if first == -1:
            raise InputError(
                f"The cluster in {place(row)} is -1, which only blank rows have. Give an id, or a name such "
                "as Other."
            )
        if isinstance(first, int) and not 0 <= first < len(self.names):
            if isinstance(last, str):  # The next free id, typed beside a new name.
                return last
            raise InputError(
                f"There is no cluster {first}, which {place(row)} gives. The ids are 0 to "
                f"{len(self.names) - 1}. To open a cluster, type a new name in `cluster_name`."
            )
        if first != last:
            raise InputError(
                f"In {place(row)}, `cluster` says {self._shown(first)} but `cluster_name` says "
                f"{self._shown(last)}. Make them agree, or clear one."
            )
        return first

    def _shown(self, target: Target) -> str:
        return repr(target) if isinstance(target, str) else f"{target} {self.names[target]!r}"
