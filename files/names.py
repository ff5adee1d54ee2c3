"""Reads the names of the clusters that a user is looking for."""

import csv
from contextlib import suppress
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.tables import read_table
from contrasort.files.tables.text import fold

_NAME_FILES = (".txt", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_NAME_COLUMNS = ("name", "names", "cluster_name", "label", "category", "topic", "text")


def names_file(value: str | None) -> str | None:
    """`value`, if it names a file. It may instead be a list of names, which need not be a valid path."""
    with suppress(OSError, RuntimeError):
        return value if value and Path(value).expanduser().is_file() else None
    return None


def read_names(value: str) -> list[str]:
    """Read names from a file (one per line, or a table's name column), or from a list like `a,b,"c, d"`."""
    if not names_file(value):
        if "," not in value and value.lower().endswith(_NAME_FILES):
            raise InputError(f"There is no file {value}. Check the path given to --names.")
        return next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
    table = read_table(value, header=0)
    if len(table.columns) == 1:  # A plain list may have no header, so keep its first name.
        names = table.column("text")
        return names[fold(names[0]) in _NAME_COLUMNS :]
    table = read_table(value)
    named = [column for column in table.columns if fold(column) in _NAME_COLUMNS]
    return table.column((named or table.columns)[0])
