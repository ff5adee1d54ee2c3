"""Labelled texts from a user's table. Importing this loads no heavy library."""

from collections.abc import Sequence
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import read_paths, read_table
from contrasort.trainers.hgclr.examples import Examples


def read_examples(
    source: str, *, labels: str, text: str | Sequence[str] | None, **where: Any
) -> tuple[Examples, list[str]]:
    """The rows of a file or Hub data set, and the columns that their texts came from.

    Args:
        labels, text: Column names, as `--labels` and `--text` take them.
        **where: `sheet` and `split`.
    """
    expect = [labels, *([text] if isinstance(text, str) else text or ())]
    table = read_table(source, expect=expect, **where)
    label_columns = table.resolve(labels, option="--labels")
    columns = table.text_columns(text, exclude=label_columns)
    if shared := [column for column in columns if column in label_columns]:
        raise InputError(f"The column {shared[0]!r} is in both --text and --labels. Take it out of one.")
    texts = table.texts(columns)
    if not any(texts):
        raise InputError(
            f"{source} has no usable rows: there is no text in {', '.join(map(repr, columns))}. "
            "Check the file, or choose another column with --text."
        )
    places = [table.place(row) for row in range(len(table))]
    return Examples(texts, read_paths(table, label_columns), places), columns
