"""The one reader of a table's texts."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table, iter_tables
from contrasort.files.tables.columns import holds_texts
from contrasort.files.vectors import Vectors, bare_table, is_array_file


@dataclass(frozen=True)
class TextTable:
    """A table, and each row's text, joined from `columns`.

    Attributes:
        label_columns: The columns that each option, such as `--truth`, named.
        vectors: Where any vectors came from that the texts bring with them.
    """

    table: Table
    texts: list[str]
    columns: list[str]
    label_columns: dict[str, list[str]]
    vectors: Vectors | None = None


def iter_texts(
    source: str | os.PathLike[str],
    *,
    text: str | Sequence[str] | None,
    trained_on: Sequence[str] | None = None,
    labels: Mapping[str, str] | None = None,
    added: Sequence[str] = (),
    vectors: str | None = None,
    chunk_rows: int = sys.maxsize,
    **layout: Any,
) -> Iterator[TextTable]:
    """Read a file or a Hub data set, at most `chunk_rows` rows at a time.

    Args:
        text: The text columns. Without it, those that a model was `trained_on`, or else the evident one.
        labels: An option's name, and the columns that the user gave it. None of them is taken for the text.
        added: Columns that contrasort adds together. If the first two are there, none is taken either.
        vectors: The column or NumPy file of the rows' own vectors, which make texts optional. Such a file
            may also be the `source`.
        **layout: The `sheet`, `split`, `header` and `encoding` of `iter_tables`.
    """
    labels, wanted = labels or {}, [text] if text and isinstance(text, str) else text or trained_on or []
    columns, start, expect = None, 0, [*wanted, *labels.values(), *filter(None, [vectors])]
    if is_array_file(source):
        vectors, tables = os.fspath(source), iter([bare_table(os.fspath(source))])
    else:
        tables = iter_tables(source, chunk_rows=chunk_rows, expect=expect, **layout)
    for table in tables:
        named = {option: table.resolve(spec, option=option) for option, spec in labels.items()}
        own = None
        if vectors:
            own, table = Vectors.find(vectors, table, rows=table.whole_length, start=start)
        # A file of one column, such as plain text, leaves no doubt whatever that column is called.
        chosen = text or (trained_on if len(table.columns) > 1 else None)
        if columns is None:
            if not text and table.path and table.path.is_dir():
                chosen = "text"
            taken = [*chain(*named.values()), *(added if set(added[:2]) <= set(table.columns) else ())]
            if own and not text:
                columns = _any_text_columns(table, chosen, exclude=[*taken, own.column])
            else:
                columns = table.text_columns(chosen, exclude=taken)
            table.announce(columns)
        texts, start = table.texts(columns), start + len(table)
        yield TextTable(table, own.attach(table, texts) if own else texts, columns, named, own)


def _any_text_columns(table: Table, chosen: str | Sequence[str] | None, *, exclude: list[str]) -> list[str]:
    """Those that are at hand, of a table whose vectors are what counts."""
    try:
        columns = table.text_columns(chosen, exclude=exclude)
    except InputError:
        return []
    return [name for name in columns if chosen or holds_texts(name, table.texts([name]))]


def read_texts(source: str | os.PathLike[str], **options: Any) -> TextTable:
    """The whole of `source`, which must hold some text. The options are those of `iter_texts`."""
    found = next(iter_texts(source, **options))
    if found.vectors and not any(found.texts):
        raise InputError(f"No row of {source} has a vector. Check --vectors.")
    if not any(found.texts):
        raise InputError(
            f"{source} has no usable rows: there is no text in {', '.join(map(repr, found.columns))}. "
            "Check the file, or choose another column with --text."
        )
    return found
