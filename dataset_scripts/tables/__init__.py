"""The one reader and the one writer of users' tables. Importing it loads no heavy library."""

from contrasort.dataset_scripts.tables.paths import parse_paths, read_paths
from contrasort.dataset_scripts.tables.reading import iter_tables, read_table
from contrasort.dataset_scripts.tables.table import Table
from contrasort.dataset_scripts.tables.text import canonical_labels, clean_text
from contrasort.dataset_scripts.tables.writing import RowWriter

__all__ = [
    "RowWriter",
    "Table",
    "canonical_labels",
    "clean_text",
    "iter_tables",
    "parse_paths",
    "read_paths",
    "read_table",
]
