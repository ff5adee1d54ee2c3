"""Standalone sheets from `ask --out`. They have no results folder, so the cache records what was written."""

from collections.abc import Sequence

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table
from contrasort.files.tables.text import label_key
from contrasort.results.changes import TICKS
from contrasort.results.history import is_remembered, remember
from contrasort.results.rows import row_keys
from contrasort.results.spelling import as_number

IMAGES_COLUMN = "images_in"  # In a sheet about images: where they are.


def _suggested(item: str, suggestion: str) -> str:
    """A cache key for a suggestion, unaffected by a spreadsheet's number formats and encodings."""
    number = as_number(suggestion)
    plain = "".join(own for own in label_key(suggestion) if own.isascii() and own.isalnum())
    return f"suggested {plain if number is None else number.normalize()} for {item}"


def remember_suggestions(
    items: Sequence[str], places: Sequence[int | None], suggestions: Sequence[str]
) -> None:
    for item, place, suggestion in zip(row_keys(items), places, suggestions, strict=True):
        if place:
            remember(f"asked about {item}")
            remember(_suggested(item, suggestion))


def require_own_suggestions(
    table: Table, items: Sequence[str], labels: Sequence[Sequence[object]], columns: Sequence[str]
) -> None:
    """Refuse an answer typed into the `suggestion` column, where it would be silently ignored."""
    cells, marks, keys = table.cells("suggestion"), table.cells("ask"), row_keys(items)
    for row in (row for row, cell in enumerate(cells) if cell and not (labels and labels[row])):
        is_known = is_remembered(f"asked about {keys[row]}")
        if not marks[row] or (is_known and not is_remembered(_suggested(keys[row], cells[row]))):
            raise InputError(
                f"The `suggestion` in {table.place(row)} is not the one that `ask` wrote. If it is your "
                f"answer, copy it to `{columns[0]}`; otherwise clear it."
            )


def with_ticks(table: Table, column: str, guesses: str) -> Table:
    """Replace each `ok` in `column` with the guess that it confirms, unless a label is called `ok`."""
    cells, shown = table.cells(column), table.cells(guesses)
    ticked = {row for row, cell in enumerate(cells) if label_key(cell) in TICKS}
    if any(label_key(guess) in TICKS for guess in shown) or not all(shown[row] for row in ticked):
        return table
    at = table.columns.index(column)
    rows = [
        [*own[:at], shown[row], *own[at + 1 :]] if row in ticked else own
        for row, own in enumerate(table.rows)
    ]
    return table.like(table.header, rows)
