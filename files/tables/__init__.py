"""The one reader and the one writer of users' tables. Importing it loads no heavy library."""

from contrasort.files.tables.paths import parse_paths, read_paths
from contrasort.files.tables.reading import iter_tables, read_table
from contrasort.files.tables.table import Table
from contrasort.files.tables.text import canonical_labels, clean_text, true_labels
from contrasort.files.tables.writing import RowWriter

__all__ = [
    "RowWriter",
    "Table",
    "canonical_labels",
    "clean_text",
    "iter_tables",
    "parse_paths",
    "read_paths",
    "read_table",
    "true_labels",
]
