"""Reads back the tables that `cluster` and `tree` wrote, perhaps after a stay in a spreadsheet."""

import json
import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.examples import Examples
from contrasort.files.tables import Table, read_paths, read_table
from contrasort.files.tables.text import fold
from contrasort.files.tables.writing import guard_formula

logger = logging.getLogger(__name__)

ASSIGNMENTS = "assignments.csv"
_ADDED = ("cluster", "cluster_name", "confidence")
_LEVEL = re.compile(r"level[ _-]?\d+")
_ID = re.compile(r"(-?\d{1,9})(\.0*)?")


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard_formula(cell[1:]) == cell else cell


def _part(table: Table, columns: Sequence[str], rows: Sequence[int] | None = None) -> Table:
    """Some of `table`, with its cells as they were before they were guarded against formulas."""
    positions = [table.columns.index(column) for column in columns]
    rows = range(len(table)) if rows is None else rows
    return Table(
        [_unguarded(table.header[position]) for position in positions],
        [[_unguarded(table.rows[row][position]) for position in positions] for row in rows],
        name=table.name,
        unit=table._unit,
        numbers=[table._numbers[row] for row in rows],
        path=table.path,
    )


def _cluster_id(cell: str, table: Table, row: int) -> int:
    if match := _ID.fullmatch(cell.strip()):
        return int(match[1])
    raise InputError(f"The cluster in {table.place(row)} is {cell!r}, which is no id. Give a whole number.")


@dataclass
class Assignments:
    """The rows that were clustered.

    Attributes:
        table: The input's own columns.
        columns: Those that the texts come from.
    """

    table: Table
    columns: list[str]
    clusters: list[int]

    @property
    def texts(self) -> list[str]:
        return self.table.texts(self.columns)


def read_assignments(source: str | os.PathLike[str], *, text: Any = None, **where: Any) -> Assignments:
    """Without `text`, the text columns are those of the model beside the file, or else the evident one."""
    whole = read_table(source, expect=["cluster"], **where)
    clusters = [_cluster_id(cell, whole, row) for row, cell in enumerate(whole.column("cluster"))]
    table = _part(whole, [column for column in whole.columns if column not in _ADDED])
    if text is None and (fitted := _fitted_columns(Path(source).expanduser().parent)):
        fitted = [f"input_{column}" if column in _ADDED else column for column in fitted]
        text = fitted if set(fitted) <= set(table.columns) else None
    return Assignments(table, table.text_columns(text), clusters)


def _fitted_columns(folder: Path) -> list[str] | None:
    try:
        return json.loads((folder / "model" / "config.json").read_bytes())["input_columns"]
    except (OSError, ValueError, KeyError, TypeError):
        return None


@dataclass
class ClusterTree:
    """A tree file.

    Attributes:
        paths: Every category in it. A row without a cluster adds one that has no examples.
        paths_of_cluster: A cluster whose levels are blank, or whose row is gone, is not here.
    """

    paths: list[tuple[str, ...]]
    paths_of_cluster: dict[int, list[tuple[str, ...]]]

    def read_examples(self, source: str, *, text: Any, **where: Any) -> tuple[Examples, list[str]]:
        """The rows of an assignments file, labelled with their clusters' paths; and its text columns."""
        found = read_assignments(source, text=text, **where)
        kept = [row for row, cluster in enumerate(found.clusters) if cluster in self.paths_of_cluster]
        if not kept:
            raise InputError(
                f"No cluster of {found.table.name} is in the tree. Check that they belong together."
            )
        if left := Counter(cluster for cluster in found.clusters if cluster not in self.paths_of_cluster):
            ids = ", ".join(map(str, sorted(left)[:10])) + (", …" if len(left) > 10 else "")
            logger.warning("Left out %s rows whose cluster is not in the tree: %s.", f"{left.total():,}", ids)
        texts = found.texts
        paths = [self.paths_of_cluster[found.clusters[row]] for row in kept]
        return Examples(
            [texts[row] for row in kept], paths, list(map(found.table.place, kept))
        ), found.columns


def read_tree(source: str | None, *, labels: str) -> ClusterTree | None:
    """The tree in `source`, if `labels` is the cluster and the file has the columns that `tree` writes."""
    if not source or fold(labels) not in _ADDED[:2] or not Path(source).expanduser().is_file():
        return None
    table = read_table(source)
    levels = [column for column in table.columns if _LEVEL.fullmatch(fold(column))]
    if not levels or "cluster" not in map(fold, table.columns):
        return None
    levels.sort(key=lambda column: int(re.sub(r"\D", "", column)))
    filled = [row for row, text in enumerate(table.texts(levels)) if text]
    if not filled:
        raise InputError(f"Every level in {table.name} is blank. Give at least one cluster a category.")
    ids, paths = table.column("cluster"), read_paths(_part(table, levels, filled), levels)
    tree = ClusterTree(list(dict.fromkeys(path for own in paths for path in own)), {})
    for row, own in zip(filled, paths, strict=True):
        if ids[row].strip():
            cluster = _cluster_id(ids[row], table, row)
            if tree.paths_of_cluster.setdefault(cluster, own) != own:
                raise InputError(
                    f"Cluster {cluster} comes again in {table.place(row)}. Keep one of its rows."
                )
    return tree
