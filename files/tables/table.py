"""A table of cells, kept as they were typed."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.text_cleaning import clean_texts, is_non_answer, joined_text
from contrasort.files.tables.columns import evident_text_column
from contrasort.files.tables.text import SHEET_ERRORS, clean_text, fold, quoted, without_errors

logger = logging.getLogger(__name__)


class Table:
    """Rows of strings under named columns.

    Attributes:
        header: The column names as typed, which may be blank or repeated.
        columns: The same names, stripped and made unique.
        name: What messages call the source.
        path: The file that was read, if any.
        account: How many rows the whole source had, where its header was, and what was left out.
        whole_length: The number of rows in the whole source.
    """

    def __init__(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        *,
        name: str = "the table",
        unit: str = "row",
        numbers: Sequence[int] | None = None,
        path: Path | None = None,
    ) -> None:
        self.header = list(header)
        self.columns = _unique_names(header)
        self.rows = rows
        self.name = name
        self.path = path
        self.account = f"Read {len(rows):,} rows of {name}"
        self.whole_length = len(rows)
        self._unit = unit
        self._numbers = range(1, len(rows) + 1) if numbers is None else numbers

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[str]]) -> "Table":
        """Build a table from columns of equal length."""
        return cls(list(columns), list(zip(*columns.values(), strict=True)))

    def like(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], places: Sequence[int] | None = None
    ) -> "Table":
        """A new table with this one's source details. `places` maps each of `rows` to its row here."""
        numbers = self._numbers if places is None else [self._numbers[row] for row in places]
        table = Table(header, rows, name=self.name, unit=self._unit, numbers=numbers, path=self.path)
        table.account, table.whole_length = self.account, self.whole_length
        return table

    def with_column(self, name: str, cells: Sequence[str]) -> "Table":
        return self.like(
            [*self.header, name], [[*row, cell] for row, cell in zip(self.rows, cells, strict=True)]
        )

    def part(
        self, columns: Sequence[str], rows: Sequence[int] | None = None, *, cell: Callable[[str], str] = str
    ) -> "Table":
        """Some columns and rows, with `cell` applied to each of their cells and names."""
        positions = [self.columns.index(column) for column in columns]
        some = self.rows if rows is None else [self.rows[row] for row in rows]
        cells = [[cell(row[position]) for position in positions] for row in some]
        return self.like([cell(self.header[position]) for position in positions], cells, rows)

    def renamed(self, names: Mapping[str, str]) -> "Table":
        pairs = zip(self.columns, self.header, strict=True)
        return self.like(
            [typed if names.get(own, own) == own else names[own] for own, typed in pairs], self.rows
        )

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, index: int) -> str:
        """Where the user finds row `index`, such as "line 12 of tickets.csv"."""
        return f"{self._unit} {self._numbers[index]} of {self.name}"

    def column(self, name: str) -> list[str]:
        """The cells of one column, as typed."""
        found = self._find(name)
        if found is None:
            raise InputError(self._absent(name))
        position = self.columns.index(found)
        return [row[position] for row in self.rows]

    def values(self, name: str) -> list[str]:
        """The cells of one column, with a spreadsheet's errors blank."""
        return without_errors(self.column(name), self.place)

    def cells(self, *names: str) -> list[str]:
        """Each row's `values` in these columns, joined by one space and normalised."""
        rows = zip(*map(self.values, names), strict=True) if names else [()] * len(self)
        return [clean_text(" ".join(cells)) for cells in rows]

    def announce(self, text_columns: Sequence[str]) -> None:
        logger.info(
            "%s; %s.", self.account, f"text from {quoted(text_columns)}" if text_columns else "no texts"
        )
        cells = (cell.strip() for name in text_columns for cell in self.column(name))
        if found := Counter(cell for cell in cells if cell not in SHEET_ERRORS and is_non_answer(cell)):
            usual = quoted([cell for cell, _ in found.most_common(3)])
            logger.info("Non-answers such as %s are read as blanks: %s.", usual, f"{found.total():,} of them")

    def resolve(self, spec: str | Sequence[str], *, option: str) -> list[str]:
        """Turn `COL[,COL...]`, or a list of names, into real column names."""
        specs = [spec] if isinstance(spec, str) else spec
        names = [name for part in specs for name in self._split(part, option)]
        if not names:
            raise InputError(f"{option} names no column. {self.name} has: {quoted(self.columns)}.")
        return list(dict.fromkeys(names))

    def text_columns(self, spec: str | Sequence[str] | None, *, exclude: Sequence[str] = ()) -> list[str]:
        """The columns that `spec` names or, without one, the evident text column outside `exclude`."""
        if spec is not None:
            return self.resolve(spec, option="--text")
        if not self.rows and len(self.columns) > 1 and self._find("text") is None:
            raise InputError(f"{self.name} has a header ({quoted(self.columns)}) but no rows.")
        excluded = {self._find(name) for name in exclude}
        sample = self.rows[:: max(1, len(self) // 1000)]
        cells = {
            name: [row[position] for row in sample]
            for position, name in enumerate(self.columns)
            if name not in excluded
        }
        found = evident_text_column(cells)
        if found is None:
            raise InputError(
                f"It is not evident which column of {self.name} holds the texts. "
                f"Found: {quoted(self.columns)}. Choose one or more with --text, or the header with --header."
            )
        return [found]

    def texts(self, columns: Sequence[str]) -> list[str]:
        """Each row's cells in `columns`, joined by one space and normalised. Non-answers count as blanks."""
        names = [columns] if isinstance(columns, str) else columns
        if not names:
            return [""] * len(self)
        cells = (clean_texts(self.values(name)) for name in names)
        return list(map(joined_text, zip(*cells, strict=True)))

    def _find(self, name: str) -> str | None:
        if clean_text(name) in self.columns:
            return clean_text(name)
        matches = [column for column in self.columns if fold(column) == fold(name)]
        return matches[0] if len(matches) == 1 else None

    def _split(self, spec: str, option: str) -> list[str]:
        """Split a comma-separated list of columns, longest match first, since a name may contain commas."""
        pieces = spec.split(",")
        names = []
        while pieces:
            for count in range(len(pieces), 0, -1):
                if (found := self._find(",".join(pieces[:count]))) is not None:
                    names.append(found)
                    break
            else:
                if pieces[0].strip():
                    raise InputError(f"{self._absent(pieces[0].strip())} Choose with {option}.")
            pieces = pieces[count:]
        return names

    def _absent(self, name: str) -> str:
        count = sum(fold(typed) == fold(name) for typed in self.header)
        subject = f"{count} columns of {self.name} are" if count > 1 else f"No column of {self.name} is"
        return f"{subject} named {name!r}. Found: {quoted(self.columns)}."


def _unique_names(header: Sequence[str]) -> list[str]:
    """Number every copy of a repeated name, so that asking for it is an error and not a guess."""
    names = [clean_text(typed) or f"column_{number}" for number, typed in enumerate(header, 1)]
    counts = Counter(names)
    taken = set(names)
    last: Counter[str] = Counter()
    for position, name in enumerate(names):
        while counts[name] > 1 and names[position] in taken:
            last[name] += 1
            names[position] = f"{name}_{last[name]}"
        taken.add(names[position])
    return names
