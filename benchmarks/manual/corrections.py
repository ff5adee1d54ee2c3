"""The manual's tables of corrections, and of clusters from names."""

from benchmarks.corrections import COSINE_ROW
from benchmarks.manual.rows import Lines, Rows, title


def _by_set(rows: Rows) -> list[tuple[str, Rows]]:
    return [*((title(name), rows.where(dataset=name)) for name in rows.distinct("dataset")), ("Mean", rows)]


def moves(rows: Rows) -> Lines:
    measures = ("kept", "old_rows_kept", "became_right", "became_wrong")
    return [["Set", "Kept, of 20", "Others that stay", "Become right", "Become wrong"]] + [
        [name, *map(own.cell, measures)] for name, own in _by_set(rows)
    ]


def names(rows: Rows) -> Lines:
    methods = (COSINE_ROW, "count given", "count found")
    return [["Set", "Cosine to the names", "`--names`, count given", "`--names`, count found"]] + [
        [name, *(own.where(method=method).cell("acc") for method in methods)] for name, own in _by_set(rows)
    ]
