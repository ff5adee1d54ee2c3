"""Finding the header by the shape of a table's first rows. Only a word that the user gave counts."""

import re
from collections import Counter
from statistics import median, multimode

from contrasort.files.tables.columns import count_words
from contrasort.files.tables.rows import Hints, Row, extent, filled

_NO_VALUE = re.compile(r"\W*(n/?a|nan|null|none|unknown|tbd)\W*", re.IGNORECASE)
_TITLE = re.compile(r"\w:\s|\d+[-/.]\d+[-/.]\d+|\t\t")  # In cells joined by tabs: a colon, a date, a hole.


def _form(cell: str) -> str:
    """`T-12` and `T-7` have one form. A year has its own, as it often names a column."""
    return re.sub(r"[-+]?\d[\d.,]*", "9", re.sub(r"^(19|20)\d\d$", "year 9", cell.strip()))


def likeness(row: list[str], body: list[Row]) -> int:
    """Above 0 for a row like those in `body`; below for names; below -1 if several typed columns say so."""
    typed, votes, prose = [], [], False
    for at, cell in enumerate(row[:50]):
        if cell.strip() and (below := [r[at] for _, r in body if at < len(r) and r[at].strip() and r != row]):
            form, count = Counter(map(_form, below)).most_common(1)[0]
            if "9" in form and count >= 0.8 * len(below):  # Numbers, dates or ids.
                typed += [_form(cell) == form or cell in below] * (not _NO_VALUE.fullmatch(cell))
            prose |= (long := median(map(count_words, below)) >= 3)
            asks = cell.rstrip()[-1] in "?:" and 5 * sum("?" in other for other in below) < len(below)
            votes.append(1 if long and count_words(cell) >= 4 and not asks else -(cell not in below))
    if typed:
        return 1 if all(typed) else 0 if any(typed) else -len(typed)
    return 1 if sum(votes) > 0 and (0 in votes or len(votes) == 1) else -(prose and max(votes) < 0)


def find_header(sample: list[Row], hints: Hints) -> tuple[int, bool]:
    """The index of the table's first row, and whether it is a header. The sample starts with a filled row."""
    if hints.header is not None:
        return sum(number < hints.header for number, _ in sample[:-1]), hints.header > 0
    rows = {at: row for at, (_, row) in enumerate(sample) if extent(row)}
    start = next((at for at in rows if not rows[at][0].startswith("# ")), 0)
    if start and likeness(rows[start], sample[start + 1 :]) < 1:  # Unless "# of calls" is the header.
        rows = {at: row for at, row in rows.items() if at >= start}
    width, usual = (max(multimode(map(size, rows.values()))) for size in (extent, filled))
    early = list(rows)[:31]
    wide = [at for at in early if extent(rows[at]) >= width and 2 * filled(rows[at]) >= usual]
    first = (wide or early)[0]

    def like(at: int, after: int = 0) -> int:
        return likeness(rows[at], sample[max(at, after) + 1 :])

    # A title as wide as the table has names below it, and a gap or a form of its own to set it apart.
    later, *gaps = [at for at in rows if at > first and at - 1 not in rows] or [0]
    near = early[1 : min(10, len(rows) // 2 + 1)]
    if later in near and (later > first + 2 or not gaps) and like(later) < 0:
        title = [like(at, later) < 1 for at in range(first, later) if at in rows]
        first = later if (all(title) if width > 1 else " " in rows[first][0].strip() and not gaps) else first
    elif width > 1 and filled(names := rows.get(first + 1, [])) == width and max(map(count_words, names)) < 4:
        first += bool(_TITLE.search("\t".join(rows[first][:width]))) and like(first + 1) < 0
    asked = max([first, *early], key=lambda at: hints.count(rows[at]))
    if hints.count(rows[asked]) and (asked <= first or like(asked) < 1):
        return asked, True
    if like(first) > 0 and first - 1 in early and filled(rows[first - 1]) > 1:
        return first - 1, True  # Above rows with surplus cells, the header is narrower than the table.
    return first, like(first) < 1
