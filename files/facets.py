"""Columns that groups are compared by: dates, numbers and categories, with their rows in bins."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True, eq=False)
class Facet:
    """One such column.

    Attributes:
        values: What the bins are called, in order: every period from first to last, ranges, or categories.
        codes: (rows,); each row's index in `values`, or -1 where its cell is blank.
        positions: (rows,); for dates, days since 1970, and for numbers, themselves. NaN where blank.
    """

    column: str
    kind: Literal["time", "number", "category"]
    values: list[str]
    codes: "np.ndarray"
    positions: "np.ndarray | None" = None
