"""Finding the header in the first rows of a sheet or a delimited file."""

from collections import Counter
from collections.abc import Sequence

from contrasort.files.tables.columns import count_words, is_column_name, is_value
from contrasort.files.tables.text import fold

Cells = Sequence[str]

SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 30


def expected_names(expect: Sequence[str]) -> frozenset[str]:
    """Every column name that the user's `COL[,COL...]` specs could mean, folded."""
    names = set()
    for spec in [expect] if isinstance(expect, str) else expect:
        pieces = spec.split(",")
        for start in range(len(pieces)):
            names |= {fold(",".join(pieces[start:end])) for end in range(start + 1, len(pieces) + 1)}
    return frozenset(names - {""})


def extent(cells: Cells) -> int:
    """The number of cells up to the last one that is not blank."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count


def count_expected(cells: Cells, expected: frozenset[str]) -> int:
    return len(expected.intersection(map(fold, cells)))


def find_header(rows: Sequence[Cells], expected: frozenset[str]) -> tuple[int, bool]:
    """Return the index of the table's first row, and whether that row is a header rather than data."""
    filled = {index: count for index, row in enumerate(rows) if (count := sum(bool(c.strip()) for c in row))}
    if not filled:
        return 0, False
    early = list(filled)[:_MAX_TITLE_ROWS]
    usual = _commonest(list(filled.values()))
    width = _commonest([extent(rows[index]) for index in filled])

    def is_wide(index: int) -> bool:
        return extent(rows[index]) >= width and 2 * filled[index] >= usual

    def known(index: int) -> int:
        return sum(map(is_column_name, rows[index]))

    # A title may be the very word that names the text column, so a full row wins a tie.
    asked = max(early, key=lambda index: (count_expected(rows[index], expected), is_wide(index)))
    # A cell further down may merely equal the name, as "text" does in a column of channels.
    above = [index for index in early if index < asked and filled[index] > 1 and is_wide(index)]
    is_cell = any(known(index) > 1 for index in above) or (
        asked - 1 in above and (len(above) > 1 or any(map(is_value, rows[asked])))
    )
    if count_expected(rows[asked], expected) and not is_cell:
        return asked, True

    first = next((i for i in early if is_wide(i) or 2 * known(i) > filled[i] > 1), early[0])
    if known(first) < filled[first]:
        # Rows such as "Exported,2024-05-01" can be as wide as the table below them.
        for index in (i for i in early if i > first and known(i) > known(first) and is_wide(i)):
            set_apart = index - 1 not in filled and index - first <= 10
            if (set_apart or known(index) > 1) and not any(map(is_value, rows[index])):
                return index, True
    body = [rows[index] for index in filled if index > first and rows[index] != rows[first]]
    if known(first) or not _is_data(rows[first], body):
        return first, True
    # Above rows with surplus cells, the header is narrower than the table.
    return (first - 1, True) if filled.get(first - 1, 0) > 1 else (first, False)


def _commonest(counts: list[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: (item[1], item[0]))[0]


def _is_data(row: Cells, body: Sequence[Cells]) -> bool:
    """Whether `row` resembles the rows below it too closely to be their header."""
    cells = [cell for cell in row if cell.strip()]
    if len(cells) == 1 and all(extent(other) <= extent(row) for other in body) and row[0].strip():
        is_question = cells[0].rstrip().endswith("?") and not any("?" in other[0] for other in body)
        return count_words(cells[0]) >= 4 and not is_question
    alike = False
    for position, cell in enumerate(row):
        below = [other[position] for other in body if position < len(other) and other[position].strip()]
        if below and cell.strip():
            if all(map(is_value, below)) and not is_value(cell):
                return False
            alike = alike or cell in below or (is_value(cell) and all(map(is_value, below)))
    return alike and (any(count_words(cell) >= 3 for cell in cells) or is_value(row[0]))
