"""What is rising, and where: the differences among groups that are more than chance."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One group's trend over a column of dates, or its share in one value of another column.

    Attributes:
        group: A cluster's id, or a category's index among the taxonomy's nodes.
        value: One of the column's `Facet.values`; "" for a trend.
        rows: The group's rows that it rests on.
        share, baseline: The group's share of that value's rows, and of all others; for a trend, its fitted
            share at the last date, and at the first.
        ratio, low, high: `share` over `baseline`, and its interval.
        q_value: The least false discovery rate at which it would be reported.
        sentence: All of that, for a reader.
    """

    group: int
    name: str
    column: str
    value: str
    direction: Literal["rising", "falling", "more", "fewer"]
    rows: int
    share: float
    baseline: float
    ratio: float
    low: float
    high: float
    q_value: float
    sentence: str
