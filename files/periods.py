"""Putting days since 1970 into days, weeks, months, quarters or years."""

import re
from collections.abc import Callable
from datetime import date, timedelta

import numpy as np

from contrasort.files.dates import EPOCH

_MOST_PERIODS = 62
_FEWEST_PERIODS = 8
_ROWS_A_PERIOD = 100
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_FIRST_REAL, _LAST_REAL = (date(1900, 1, 2) - EPOCH).days, (date(2099, 1, 1) - EPOCH).days


def strays(days: np.ndarray) -> np.ndarray:
    """A mask of outlying dates: those beyond a gap longer than both the bulk's span and a month.

    The bulk is the middle 95% of rows, ignoring placeholder dates such as 1970-01-01, which may be many.
    """
    real = days[(days >= _FIRST_REAL) & (days < _LAST_REAL) & (days != 0)]
    low, high = np.quantile(real if 4 * len(real) > len(days) else days, [0.025, 0.975], method="nearest")
    distinct = np.unique(days)
    gaps = np.diff(distinct)
    usual = np.median(gaps[(distinct[:-1] >= low) & (distinct[1:] <= high)]) if high > low else 366
    stretch = np.concatenate([[0], np.cumsum(gaps > max(high - low, 31, 2 * usual))])
    return stretch[np.searchsorted(distinct, days)] != stretch[np.searchsorted(distinct, low)]


def _day(number: int) -> str:
    day = EPOCH + timedelta(number)
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}"


def stretch(first: str, last: str, start: int, end: int) -> str:
    """Some periods in words, given the names of the `first` and the `last`, and their rows' range of days."""
    return stretch_of_days(start, end) if re.match(r"week|\d+ [A-Z]", first) else f"in {_span(first, last)}"


def stretch_of_days(start: int, end: int) -> str:
    return f"{'on' if start == end else 'from'} {_span(_day(start), _day(end))}"


def _span(first: str, last: str) -> str:
    is_one_year = " " in first and first[-4:] == last[-4:]
    return first if first == last else f"{first[:-5] if is_one_year else first} to {last}"


def periods(days: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The name of every period from the first to the last, and the period of each of `days`.

    Uses the shortest unit that gives few enough periods to plot, with enough rows each for stable shares.
    """
    months = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) + 12 * 1970
    # Each is its least length in days, each row's period, and a period's name. Weeks start on Monday.
    choices: list[tuple[int, np.ndarray, Callable[[int], str]]] = [
        (1, days, _day),
        (7, (days + 3) // 7, lambda week: f"week of {_day(7 * week - 3)}"),
        (28, months, lambda month: f"{_MONTHS[month % 12]} {month // 12}"),
        (89, months // 3, lambda quarter: f"Q{quarter % 4 + 1} {quarter // 4}"),
        (365, months // 12, str),
        (3652, months // 120, lambda decade: f"{10 * decade}s"),
        (36524, months // 1200, lambda century: f"{100 * century} to {100 * century + 99}"),
    ]
    step = np.diff(np.unique(days)).min()
    _, numbers, name = choices[0]
    for length, longer, longer_name in choices[1:]:
        count, fewer = np.ptp(numbers) + 1, np.ptp(longer) + 1
        is_sparse = len(days) < _ROWS_A_PERIOD * count and fewer >= _FEWEST_PERIODS
        if not (count > _MOST_PERIODS or is_sparse or (length <= step and fewer > 1)):
            break
        numbers, name = longer, longer_name
    return [name(number) for number in range(numbers.min(), numbers.max() + 1)], numbers - numbers.min()
