"""The single sheets that `ask --out` writes, which have no folder to remember them."""

from collections.abc import Sequence

from contrasort.configuration.errors import InputError
from contrasort.files.tables import Table, clean_text
from contrasort.files.tables.text import label_key
from contrasort.results.history import is_remembered, remember
from contrasort.results.spelling import as_number

IMAGES_COLUMN = "images_in"  # In a sheet about images: where they are.


def _suggested(item: str, suggestion: str) -> str:
    """In a form that a spreadsheet's numbers and encodings leave alone."""
    number = as_number(suggestion)
    plain = "".join(own for own in label_key(suggestion) if own.isascii() and own.isalnum())
    return f"suggested {plain if number is None else number.normalize()} for {item}"


def remember_suggestions(
    items: Sequence[str], places: Sequence[int | None], suggestions: Sequence[str]
) -> None:
    for item, place, suggestion in zip(items, places, suggestions, strict=True):
        if place:
            remember(f"asked about {item}")
            remember(_suggested(item, suggestion))


def require_own_suggestions(
    table: Table, items: Sequence[str], labels: Sequence[Sequence[object]], columns: Sequence[str]
) -> None:
    """Refuse an answer that was typed over a suggestion, where it would be passed over."""
    cells = list(map(clean_text, table.column("suggestion")))
    rows = [row for row, cell in enumerate(cells) if cell and not (labels and labels[row])]
    marked = (row for row, cell in enumerate(table.column("ask")) if cell.strip() or cells[row])
    if rows and any(is_remembered(f"asked about {items[row]}") for row in marked):
        for row in (row for row in rows if not is_remembered(_suggested(items[row], cells[row]))):
            raise InputError(
                f"The `suggestion` in {table.place(row)} is not the one that `ask` wrote. If it is your answer, "
                f"copy it to `{columns[0]}`; otherwise clear it."
            )
