"""Reads a column of survey weights."""

from collections.abc import Callable, Sequence

from contrasort.configuration.errors import InputError
from contrasort.files.quantities import read_numbers
from contrasort.files.tables.text import clean_text, quoted


def read_weights(
    cells: Sequence[object], counted: Sequence[bool], *, place: Callable[[int], str]
) -> list[float]:
    """Each row's weight, scaled to a largest of 1. A row that is not `counted` needs none."""
    texts = list(map(clean_text, cells))
    numbers = read_numbers(set(texts))
    weights = [
        numbers.get(text, -1.0) if is_counted else 0.0
        for text, is_counted in zip(texts, counted, strict=True)
    ]
    for row in (row for row, weight in enumerate(weights) if weight < 0):
        found = quoted([texts[row]]) if texts[row] else "blank"
        raise InputError(
            f"The weight in {place(row)} is {found}. Give a number, or 0 to leave the row out of the shares."
        )
    if not (largest := max(weights, default=0.0)):
        raise InputError("Every weight is 0. Name another column of weights, or none.")
    return [weight / largest for weight in weights]
