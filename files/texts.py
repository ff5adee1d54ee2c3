"""The one reader of a table's texts."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table, iter_tables


@dataclass(frozen=True)
class TextTable:
    """A table, and each row's text, joined from `columns`.

    Attributes:
        label_columns: The columns that each option, such as `--truth`, named.
    """

    table: Table
    texts: list[str]
    columns: list[str]
    label_columns: dict[str, list[str]]


def iter_texts(
    source: str | os.PathLike[str],
    *,
    text: str | Sequence[str] | None,
    trained_on: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    added: Sequence[str] = (),
    chunk_rows: int = sys.maxsize,
    **layout: Any,
) -> Iterator[TextTable]:
    """Read a file or a Hub data set, at most `chunk_rows` rows at a time.

    Args:
        text: The text columns. Without it, those that a model was `trained_on`, or else the evident one.
        labels: An option's name, and the columns that the user gave it. None of them is taken for the text.
        added: Columns that contrasort adds together. If the first two are there, none is taken either.
        **layout: The `sheet`, `split`, `header` and `encoding` of `iter_tables`.
    """
    labels, wanted = labels or {}, [text] if text and isinstance(text, str) else text or trained_on or []
    columns = None
    for table in iter_tables(source, chunk_rows=chunk_rows, expect=[*wanted, *labels.values()], **layout):
        named = {option: table.resolve(spec, option=option) for option, spec in labels.items()}
        # A file of one column, such as plain text, leaves no doubt whatever that column is called.
        chosen = text or (trained_on if len(table.columns) > 1 else None)
        if columns is None:
            if not text and table.path and table.path.is_dir():
                chosen = "text"
            ours = added if set(added[:2]) <= set(table.columns) else ()
            columns = table.text_columns(chosen, exclude=[*chain(*named.values()), *ours])
            table.announce(columns)
        yield TextTable(table, table.texts(columns), columns, named)


def read_texts(source: str | os.PathLike[str], **options: Any) -> TextTable:
    """The whole of `source`, which must hold some text. The options are those of `iter_texts`."""
    found = next(iter_texts(source, **options))
    if not any(found.texts):
        raise InputError(
            f"{source} has no usable rows: there is no text in {', '.join(map(repr, found.columns))}. "
            "Check the file, or choose another column with --text."
        )
    return found
