"""Columns that groups are compared by: dates, numbers and categories, with their rows in bins."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import TYPE_CHECKING, Any, Literal

from contrasort.configuration.errors import InputError
from contrasort.files.dates import (
    DATE_WORDS,
    check_format,
    read_by_name,
    read_dates,
    read_formatted,
    read_numbered,
)
from contrasort.files.options import ticked_options
from contrasort.files.quantities import MOST_VALUES, ranges, read_numbers, units_of
from contrasort.files.tables.text import SHEET_ERRORS, clean_text, is_missing, label_key, quoted

if TYPE_CHECKING:
    import numpy as np

logger = logging.getLogger(__name__)

_MOST_CATEGORIES = 60
_MOST_UNREADABLE = 0.1
_YEAR = re.compile(r"\b(19|20)\d\d\b")
_DIGIT = re.compile(r"\d")
# If a column's name ends in one of these, its numbers are identifiers and have no order.
_CODE_WORDS = frozenset(
    {"id", "key", "code", "no", "nr", "number", "ref", "sku", "phone"}
    | {"zip", "zipcode", "postcode", "postal", "plz", "pincode"}
    | {"region", "district", "store", "branch", "department", "category", "type"}
)
_VERSION_WORDS = frozenset({"version", "build", "release", "firmware"})
_VERSION = re.compile(r"[vV]?\d+(\.\d+)*($|[ +-]?[^\W\d]|\s*\()")
_WHOLE_DATE = re.compile(r"\d\d?(\.\d\d?\.| ?[^\W\d]+ ?)(19|20)\d\d\b")


@dataclass(frozen=True, eq=False)
class Facet:
    """A column to compare groups by, with each row's bin.

    Attributes:
        values: What the bins are called, in order: every period from first to last, ranges, or categories.
        codes: (rows,); each row's index in `values`, or -1 where its cell is blank.
        positions: (rows,); for dates, days since 1970, and for numbers, themselves. NaN where blank.
        has_rest: Whether the last of `values` holds the rarer categories together.
        is_option: Whether this is one option of a multi-select column, against all other answers.
    """

    column: str
    kind: Literal["time", "number", "category"]
    values: list[str]
    codes: "np.ndarray"
    positions: "np.ndarray | None" = None
    has_rest: bool = False
    is_option: bool = False

    @property
    def title(self) -> str:
        return f"{self.column} ({self.values[0]})" if self.is_option else self.column


def read_facets(
    columns: Mapping[str, Sequence[object]],
    *,
    date_format: str | None = None,
    place: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> list[Facet]:
    """Tell from its name and cells what each column holds, and put its rows into bins.

    Args:
        columns: Strings as typed, or whatever a pandas column holds.
        date_format: A strftime pattern, for each column that it fits.
        place: Where the user finds a row, for messages.
    """
    if date_format is not None:
        check_format(date_format)
    read = [_Column(str(name), cells, place) for name, cells in columns.items()]
    formatted = [read_formatted(column.counts, date_format) if date_format else {} for column in read]
    facets = [own for column, days in zip(read, formatted, strict=True) for own in column.facets(days)]
    if date_format and not any(formatted):
        logger.warning(
            "The date format %r fits no cell of %s, so it is unused.", date_format, quoted(map(str, columns))
        )
    return facets


def _text(value: object) -> str:
    if not isinstance(value, str) and not is_missing(value):
        if isinstance(value, date):
            return date.isoformat(value)
        if isinstance(value, timedelta):
            value = value / timedelta(days=1)
        if isinstance(value, float):
            return str(value).removesuffix(".0")
    return clean_text(value)


class _Column:
    def __init__(self, name: str, cells: Any, place: Callable[[int], str]) -> None:
        self.name, self.place = name, place
        if getattr(cells, "dtype", None) == "float32":  # As a double, 0.1 would gain digits.
            cells = getattr(cells, "values", cells)
        self.cells = [*map(_text, cells.to_pylist() if hasattr(cells, "to_pylist") else cells)]
        self.counts = Counter(self.cells)
        del self.counts[""]
        self.filled = self.counts.total()
        self.words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())

    def facets(self, formatted: Mapping[str, int]) -> list[Facet]:
        """One facet; or one per option, for a multi-select question."""
        if ordered := self._ordered(formatted):
            return [ordered]
        ticked = ticked_options(self.counts, _MOST_CATEGORIES)
        return self._options(ticked) if ticked else [self._category()]

    def _options(self, ticked: Mapping[str, list[str]]) -> list[Facet]:
        import numpy as np

        cells, inverse = np.unique(np.array(self.cells, object), return_inverse=True)
        facets = []
        for option, _ in Counter(own for cell in self.cells for own in ticked.get(cell, ())).most_common():
            codes = np.array([int(option not in ticked[cell]) if ticked.get(cell) else -1 for cell in cells])
            values = [option, f"not {option}"]
            facets.append(Facet(self.name, "category", values, codes[inverse], has_rest=True, is_option=True))
        return facets

    def _ordered(self, formatted: Mapping[str, int]) -> Facet | None:
        """A facet of dates or numbers, or None if the column holds neither."""
        if not self.counts.keys() - SHEET_ERRORS:
            raise self._useless("is blank")
        if self._fits(formatted):
            return self._time(formatted)
        if self._rows(formatted) > _MOST_UNREADABLE * self.filled:
            raise self._not_dates(formatted)
        if _CODE_WORDS.intersection(self.words[-1:]) and "date" not in self.words:
            return None
        if self._holds_versions():
            return None
        if self._fits(days := read_by_name(set(self.words), self.counts)):
            return self._time(days)
        numbers = read_numbers(self.counts)
        if self._fits(numbers):
            if self._fits(days := read_numbered(set(self.words), numbers)):
                return self._time(days)
            return None if self._holds_codes(numbers) else self._number(numbers)
        if self._fits(days := read_dates(self.name, self.counts)):
            return self._time(days)
        is_named = "date" in self.words or (days and DATE_WORDS.intersection(self.words))
        is_dated = len(self.counts) > _MOST_CATEGORIES and all(map(_YEAR.search, self.counts))
        if (is_named or is_dated) and len(self.counts) > MOST_VALUES and self._misfits(days):
            raise self._not_dates(days)
        return None

    def _holds_versions(self) -> bool:
        """Whether these are versions, as in `app_version`, and not `release` dates or a `build_time`."""
        last = [word for word in self.words if word not in ("name", "string")][-1:]
        versions = {cell: 0 for cell in self.counts if _VERSION.match(cell) and not _WHOLE_DATE.match(cell)}
        is_named = _VERSION_WORDS.intersection(last) and not DATE_WORDS.intersection(self.words)
        return bool(is_named) and self._fits(versions)

    def _rows(self, read: Mapping[str, float]) -> int:
        return sum(map(self.counts.__getitem__, read))

    def _misfits(self, read: Mapping[str, float]) -> list[str]:
        """Unparsed cells that contain a digit. Others, such as "unknown", do not count against a format."""
        return [cell for cell in self.counts if cell not in read and _DIGIT.search(cell)]

    def _fits(self, read: Mapping[str, float]) -> bool:
        is_main = 2 * self._rows(read) > self.filled or len(read) > 10 * (len(self.counts) - len(read))
        return (
            is_main
            and sum(self.counts[cell] for cell in self._misfits(read)) <= _MOST_UNREADABLE * self.filled
        )

    def _holds_codes(self, numbers: Mapping[str, float]) -> bool:
        """Whether these are postcodes, row numbers, or a short scale with a step such as "5+"."""
        is_padded = (
            sum(cell[0] == "0" and cell.isdigit() and len(cell) > 2 for cell in numbers) > len(numbers) / 100
        )
        is_count = len(numbers) == self.filled == max(numbers.values()) - min(numbers.values()) + 1
        if len(numbers) <= MOST_VALUES:
            return is_padded or bool(self._misfits(numbers))
        return is_padded or is_count

    def _useless(self, reason: str) -> InputError:
        return InputError(
            f"The column {self.name!r} {reason}, so groups cannot be compared by it. Choose a column of "
            "dates, numbers or a few categories with --by."
        )

    def _not_dates(self, days: Mapping[str, int]) -> InputError:
        cell = (self._misfits(days) or [cell for cell in self.counts if cell not in days])[0]
        return InputError(
            f"{self.filled - self._rows(days):,} of the {self.filled:,} cells of {self.name!r} cannot be "
            f"read as dates, such as {self._example(cell)}. Give a pattern like %d/%m/%Y with "
            "--date-format."
        )

    def _example(self, cell: str) -> str:
        return f"{quoted([cell])} in {self.place(self.cells.index(cell))}"

    def _leave_out(self, rows: int, reason: str, cell: str) -> None:
        count = f"{rows:,} row{'s' * (rows != 1)}"
        logger.warning(
            "Comparing by %r leaves out %s %s, such as %s.", self.name, count, reason, self._example(cell)
        )

    def _positions(self, read: Mapping[str, float], kind: str) -> "np.ndarray":
        import numpy as np

        if unread := [cell for cell in self.counts if cell not in read]:
            self._leave_out(self.filled - self._rows(read), f"with no readable {kind}", unread[0])
        return np.array([read.get(cell, np.nan) for cell in self.cells], float)

    def _binned(
        self,
        kind: Literal["time", "number"],
        positions: "np.ndarray",
        bins: Callable[["np.ndarray"], tuple[list[str], "np.ndarray"]],
    ) -> Facet:
        import numpy as np

        known = ~np.isnan(positions)
        if np.ptp(positions[known]) == 0:
            raise self._useless(f"has only one {'day' if kind == 'time' else 'value'}")
        codes = np.full(len(positions), -1)
        values, codes[known] = bins(positions[known])
        return Facet(self.name, kind, values, codes, positions)

    def _time(self, days: Mapping[str, int]) -> Facet:
        import numpy as np

        from contrasort.files.periods import periods, strays

        positions = self._positions(days, "date")
        known = np.flatnonzero(~np.isnan(positions))
        if len(far := known[strays(positions[known])]):
            self._leave_out(len(far), "dated far from the rest", self.cells[far[0]])
            positions[far] = np.nan
        return self._binned("time", positions, lambda own: periods(own.astype(np.int64)))

    def _number(self, numbers: Mapping[str, float]) -> Facet:
        if len(units := units_of(numbers)) > 1:
            logger.warning("The column %r mixes %s, which are not converted.", self.name, quoted(units))
        return self._binned("number", self._positions(numbers, "number"), lambda own: ranges(own, units))

    def _category(self) -> Facet:
        import numpy as np

        keys = {cell: label_key(cell) for cell in self.counts if cell not in SHEET_ERRORS}
        if errors := [cell for cell in self.counts if cell not in keys]:
            self._leave_out(sum(self.counts[cell] for cell in errors), "with an error", errors[0])
        sizes: Counter[str] = Counter()
        spelling: dict[str, str] = {}
        for cell in sorted(keys, key=self.counts.__getitem__, reverse=True):
            sizes[keys[cell]] += self.counts[cell]
            spelling.setdefault(keys[cell], cell)
        if len(sizes) == 1:
            raise self._useless(f"has only the value {quoted(spelling.values())}")
        if len(sizes) > max(0.8 * sizes.total(), MOST_VALUES):
            raise self._useless(f"differs in nearly every row ({len(sizes):,} values in {sizes.total():,})")
        has_rest = len(sizes) > _MOST_CATEGORIES + 1
        kept = {
            key: code
            for code, (key, _) in enumerate(sizes.most_common(_MOST_CATEGORIES if has_rest else None))
        }
        values = [spelling[key] for key in kept] + [f"({len(sizes) - len(kept):,} others)"] * has_rest
        code_of = {cell: kept.get(key, len(kept)) for cell, key in keys.items()}
        codes = np.array([code_of.get(cell, -1) for cell in self.cells])
        return Facet(self.name, "category", values, codes, has_rest=has_rest)
