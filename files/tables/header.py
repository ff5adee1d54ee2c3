"""Finding the header by the shape of a table's first rows, and by the column names that the user gave."""

import re
from itertools import zip_longest
from statistics import median, mode, multimode

from contrasort.configuration.text_cleaning import is_non_answer
from contrasort.files.tables.columns import count_words
from contrasort.files.tables.rows import Hints, Row, extent, filled

SURELY_NAMES, NAMES, UNCLEAR, PARTLY_DATA, DATA = range(5)  # How like the rows below it a row is.
_UNKNOWN = re.compile(r"\W*(unknown|tbd)\W*", re.IGNORECASE)
_TITLE = re.compile(r"\w:\s|\d+[-/.]\d+[-/.]\d+|\t\t")  # In cells joined by tabs: a colon, a date, a hole.


def _form(cell: str) -> str:
    """A cell with its numbers masked: `T-12` matches `T-7`. Years differ, as they often name columns."""
    return re.sub(r"[-+]?\d[\d.,]*", "9", re.sub(r"^(19|20)\d\d$", "year 9", cell.strip()))


def likeness(row: list[str], body: list[Row]) -> int:
    """How much `row` resembles the `body` below it, from `SURELY_NAMES` to `DATA`.

    Columns of numbers, dates or ids decide. Others vote: 1 for a sentence, 0 for a known label, else -1.
    """
    typed, votes, prose = {}, [], False
    for at, cell in enumerate(row[:50]):
        if cell.strip() and (below := [r[at] for _, r in body if at < len(r) and r[at].strip() and r != row]):
            form = mode(forms := list(map(_form, below)))
            has_value = not (is_non_answer(cell.strip()) or _UNKNOWN.fullmatch(cell))
            if "9" in form and forms.count(form) >= 0.8 * len(below) and has_value:
                typed[cell] = _form(cell) == form or cell in below[1:]  # A further header may repeat it.
            prose |= (long := median(map(count_words, below)) >= 3)
            asks = cell.rstrip()[-1] in "?:" and 5 * sum("?" in other for other in below) < len(below)
            sentence = long and count_words(cell) >= 4 and not asks
            votes.append(0 if " > " in form and " > " in cell else sentence or -(cell not in below))
    if typed and not any(typed.values()):  # It takes more words to outweigh a cell like those below.
        return SURELY_NAMES if len(typed) >= (4 if max(votes) >= 0 else 2) else NAMES
    data = all(typed.values()) if typed else sum(votes) > 0 and (0 in votes or len(votes) == 1)
    return DATA if data else PARTLY_DATA if typed or 0 in votes or 1 in votes else NAMES if prose else UNCLEAR


def _names_every_column(row: list[str], above: list[str], body: list[Row]) -> bool:
    """Whether `row` names every column. The last name may be in the row `above`, from a merged cell."""
    width = max((extent(cells) for _, cells in body), default=0)
    is_whole = filled(row) == extent(row) >= width - (extent(above) == width > 3)
    return is_whole and filled(row) > 1 and max(map(count_words, row)) < 4


def continues_header(names: list[str], row: list[str], body: list[Row]) -> bool:
    """Whether `row` is a survey's second header, of options. Unlike data rows, it has no id."""
    if "Open-Ended Response" in row:  # SurveyMonkey's, where no option is named.
        return True
    columns = zip(*(cells for _, cells in body if extent(cells)), strict=False)
    always = [at for at, cells in enumerate(columns) if all(any(map(str.isdigit, own)) for own in cells)]
    if not always or filled([row[at] for at in always[:1] if at < len(row)]):
        return False
    unnamed = (cell for name, cell in zip_longest(names, row, fillvalue="") if not name.strip())
    return any(map(str.strip, unnamed)) or "Response" in row


def find_header(sample: list[Row], hints: Hints) -> tuple[int, int]:
    """The index of the table's first row, and its likeness. The sample starts with a filled row."""
    if hints.header is not None:
        return sum(number < hints.header for number, _ in sample[:-1]), NAMES if hints.header else DATA
    top = next((at for at, (_, row) in enumerate(sample) if extent(row) and not row[0].startswith("# ")), 0)
    start = top if top and likeness(sample[top][1], sample[top + 1 :]) < DATA else 0  # Or "# of" is a name.
    rows = {at: row for at, (_, row) in enumerate(sample) if at >= start and extent(row)}
    width, usual = (max(multimode(map(size, rows.values()))) for size in (extent, filled))
    early = list(rows)[:31]
    first = min(early, key=lambda at: extent(rows[at]) < width or 2 * filled(rows[at]) < usual)

    def like(at: int, after: int = 0) -> int:
        return likeness(rows[at], sample[max(at, after) + 1 :])

    # A title as wide as the table has names below it, and a gap or a form of its own to set it apart.
    later, *gaps = [at for at in rows if at > first and at - 1 not in rows] or [0]
    if later in early[1:10][: len(rows) // 2] and (later > first + 2 or not gaps) and like(later) <= NAMES:
        title = [like(at, later) < DATA for at in range(first, later) if at in rows]
        first = later if (all(title) if width > 1 else " " in rows[first][0].strip() and not gaps) else first
    elif width > 1 and _names_every_column(rows.get(first + 1, []), rows[first], sample[first + 2 :]):
        size = extent(rows[first + 1])
        is_title = _TITLE.search("\t".join([*rows[first], *[""] * size][:size]))
        first += bool(is_title) and like(first + 1) <= NAMES
    if first - 1 in rows and rows[first - 1][0].strip():
        first -= continues_header(rows[first - 1], rows[first], sample[first + 1 :])
    asked = max([first, *early], key=lambda at: hints.count(rows[at]))
    if hints.count(rows[asked]) and (asked <= first or like(asked) < DATA):
        return asked, NAMES
    if like(first) == DATA and first - 1 in early and filled(rows[first - 1]) > 1:
        return first - 1, NAMES  # Above rows with surplus cells, the header is narrower than the table.
    return first, like(first)
