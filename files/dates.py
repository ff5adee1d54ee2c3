"""Reading a column of dates as days since 1970. A time of day and its zone are dropped, not converted."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import cache
from typing import Any

from contrasort.configuration.errors import InputError

EPOCH = date(1970, 1, 1)
_CLOCK = re.compile(
    # After a year, match everything from the time on, since a zone may be any words.
    r"(?<=\d{4})(?: [^\W\d_]\.)?,? (?:[^\W\d_]{1,3} (?:las? )?)?\d\d?[:.h]\d\d(?![/-]?\d{3}).*"
    r"|(?:T|,? (?:at |- )?)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\.?)?"
    r"(?: ?[A-Z]{1,5}\b)?(?: ?[+-]\d\d?(?::?\d\d)?)?(?: ?[\[(].*)?"
    r"|(?<=\d{8})T\d{4}.*"
    r"|(?<=^\d{4}-\d\d-\d\d)/\d{4}-.*"  # The end of a span, as pandas writes a week.
)
_MARKS = re.compile(r"[-/.,'’ 年月日년월일]+")
_SHORT = re.compile(r"\d\d? \d\d? (\d\d|\d{4})")
# A month's name and a year. Two-digit years need a stricter form, so that "18 bis 24" is no date.
_WORD, _ENGLISH = r"[^\W\d_]{3,}\.?", r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WORDED = re.compile(
    rf"(?=.*{_WORD})(\D|\d\d?(?!\d))*(19|20)\d\d(\D|\d\d?(?!\d))*|(\d\d?[-./])?{_WORD} ?[-./'’]\d\d"
    rf"|(\w+, )?(\d\d? {_ENGLISH}|{_ENGLISH} \d\d?,?) ['’]?\d\d"
)
_TRIED = 5
_QUARTER = re.compile(r"(?P<year>\d{4}) ?Q(?P<number>[1-4])|Q(?P<first>[1-4]) ?(?P<last>\d\d|\d{4})", re.I)
_SETTLED = {
    r"\d{4} \d\d? \d\d?": "%Y %m %d",
    r"(19|20|99)\d{6}": "%Y%m%d",
    r"(19|20)\d\d \d\d?": "%Y %m",
    r"\d\d? (19|20)\d\d": "%m %Y",
}
_EXCEL_1970 = 25569
_YEAR_WORDS = frozenset({"year", "yr", "fy", "jahr", "año", "ano", "anno", "année", "jaar", "年"})
_DAY_WORDS = frozenset(
    {"date", "day", "datum", "fecha", "datetime", "timestamp", "dt", "when", "at", "on", "日付", "日期"}
    | {"created", "updated", "opened", "closed", "received", "submitted", "posted", "week", "month", "period"}
)
_TIME_WORDS = frozenset({"time", "ts", "epoch", "unix", "unixtime", "utc"})
DATE_WORDS = _YEAR_WORDS | _DAY_WORDS | _TIME_WORDS
_BY_NAME = (
    (DATE_WORDS, r"(\d\d)\.(20\d\d)", "%m %Y"),
    (DATE_WORDS, r"(20\d\d)\.(\d\d)", "%Y %m"),
    (DATE_WORDS, r"(20\d{6})\d{6}", "%Y%m%d"),
    ({"week", "wk", "kw", "woche"}, r"(20\d\d)[-/. ]?(\d\d?)", "%G %V"),
)


def check_format(pattern: str) -> None:
    with suppress(ValueError, re.error):
        day = _strptime(datetime(2024, 3, 4).astimezone().strftime(pattern), pattern)
        if day is not None and day >= (date(2024, 1, 1) - EPOCH).days:
            return
    raise InputError(f"--date-format must be a strftime pattern with a year, such as %d/%m/%Y: {pattern!r}.")


def _strptime(text: str, pattern: str) -> int | None:
    if re.search("%[UVW]", pattern) and not re.search("%[aAuw]", pattern):  # A week alone would be ignored.
        text, pattern = f"{text} 1", f"{pattern} %u"
    try:
        return (datetime.strptime(text, pattern).date() - EPOCH).days
    except ValueError:
        return None


@cache
def _parser() -> Any:
    from dateparser.date import DateDataParser

    settings = {
        "PARSERS": ["absolute-time"],
        "REQUIRE_PARTS": ["month", "year"],
        "PREFER_DAY_OF_MONTH": "first",
    }
    return DateDataParser(settings=settings)


def _worded(text: str) -> int | None:
    """A date with a month's name, in any of dateparser's languages, and a year."""
    if short := re.fullmatch(r"([^\W\d_]{3,})\.?(?:-| ?['’])(\d\d)", text):  # Excel's Mar-24.
        text = f"{short[1]} {datetime.strptime(short[2], '%y').year}"
    with suppress(ValueError, ArithmeticError):
        moment = _parser().get_date_data(text).date_obj
        return (moment.date() - EPOCH).days if moment and moment.year >= 1000 else None
    return None


def _with_words(texts: Sequence[str]) -> dict[str, int | None]:
    """Parse dates with month names. Failures try every language, which is slow, so a few are probed first."""
    tried = {text: _worded(text) for text in texts[:_TRIED]}
    rest = texts[_TRIED:] if any(day is not None for day in tried.values()) else ()
    return tried | {text: _worded(text) for text in rest}


def _settled(text: str) -> int | None:
    """A date that can be read in only one way. A week, month or quarter gives its first day."""
    fields = _MARKS.sub(" ", text).strip()
    for shape, pattern in _SETTLED.items():
        if re.fullmatch(shape, fields):
            return _strptime(fields, pattern)
    if quarter := _QUARTER.fullmatch(fields):
        year, month = quarter["year"] or quarter["last"], 3 * int(quarter["number"] or quarter["first"]) - 2
        return _strptime(f"{year} {month}", "%Y %m" if len(year) == 4 else "%y %m")
    if week := re.fullmatch(r"(\d{4}) ?W(\d\d?)", fields):
        return _strptime(f"{week[1]} {week[2]}", "%G %V")
    return None


def _in_one_order(column: str, counts: Mapping[str, int]) -> dict[str, int | None]:
    """Parse dates such as 03/04/2024 in the one field order that fits. Raises if that is ambiguous."""
    fields = {text: own for text in counts if _SHORT.fullmatch(own := _MARKS.sub(" ", text).strip())}
    orders = ["%d %m %Y", "%m %d %Y"]
    # Nearly any 15/03/24 could start with its year. That is plausible only if the last field varies more.
    if len({own.split()[2] for own in fields.values()}) > len({own.split()[0] for own in fields.values()}):
        orders.append("%y %m %d")
    readings = {
        order: {
            text: _strptime(own, order.replace("Y", "y") if own[-3] == " " else order)
            for text, own in fields.items()
        }
        for order in orders
    }

    def rows_only(one: str, other: str | None = None) -> int:
        read = (text for text, day in readings[one].items() if day is not None)
        return sum(counts[text] for text in read if other is None or readings[other][text] is None)

    best, *rivals = sorted(orders, key=rows_only, reverse=True)
    for rival in rivals:
        days, others = readings[best], readings[rival]
        torn = [text for text in fields if others[text] not in (None, days[text])]
        if torn and rows_only(best, rival) <= 10 * rows_only(rival, best):  # Tolerate a few typos.
            long, mark = fields[torn[0]][-3] != " ", _MARKS.findall(torn[0])[0]
            one, other = (own.replace(" ", mark).replace("Y", "Y" if long else "y") for own in (best, rival))
            if rows_only(rival, best):
                raise InputError(
                    f"The dates in {column!r} are written both as {one} and as {other}. Write them in one "
                    "order, which --date-format can name."
                )
            raise InputError(
                f"The dates in {column!r} are ambiguous: {torn[0]!r} can be read in two orders, and no other "
                f"row settles it. Choose {one!r} or {other!r} with --date-format."
            )
    return readings[best]


def read_dates(column: str, counts: Mapping[str, int]) -> dict[str, int]:
    """The day of each readable cell, given the number of rows that hold each."""
    texts = {cell: _CLOCK.sub("", cell) for cell in counts if len(cell) < 100}
    rows: Counter[str] = Counter()
    for cell, text in texts.items():
        rows[text] += counts[cell]
    days = {text: _settled(text) for text in rows}
    days |= _with_words(
        [text for text, _ in rows.most_common() if days[text] is None and _WORDED.fullmatch(text)]
    )
    short = sum(count for text, count in rows.items() if _SHORT.fullmatch(_MARKS.sub(" ", text).strip()))
    # A few cells that look like dates must not make a column of something else ambiguous.
    if 2 * (short + sum(rows[text] for text in rows if days[text] is not None)) > sum(counts.values()):
        days |= _in_one_order(column, rows)
    return {cell: day for cell, text in texts.items() if (day := days[text]) is not None}


def read_formatted(cells: Iterable[str], pattern: str) -> dict[str, int]:
    """The day of each cell that `pattern` fits, with or without a time. If any fits, ISO dates do too."""
    texts = {cell: _CLOCK.sub("", cell) for cell in cells}
    undated = re.sub(r"(T|,? )%[HI]:%M(:%S)?(\.%f)?( ?%[pzZ])*", "", pattern)
    days = {text: _strptime(text, undated) for text in set(texts.values())}
    found = {
        cell: _strptime(cell, pattern) if days[text] is None else days[text] for cell, text in texts.items()
    }
    if any(day is not None for day in found.values()) and not pattern.startswith("%Y"):
        found |= {cell: _strptime(texts[cell], "%Y-%m-%d") for cell, day in found.items() if day is None}
    return {cell: day for cell, day in found.items() if day is not None}


def read_by_name(words: set[str], cells: Iterable[str]) -> dict[str, int]:
    """Read cells such as `03.2024` or `2024-12` as months or weeks, if the column name's `words` say so."""
    return {
        cell: day
        for names, shape, pattern in _BY_NAME
        if words & names
        for cell in cells
        if (found := re.fullmatch(shape, cell)) and (day := _strptime(" ".join(found.groups()), pattern))
    }


def read_numbered(words: set[str], numbers: Mapping[str, float]) -> dict[str, int]:
    """Numbers as days, if nearly all lie in the range of one way to write dates that the name allows.

    Args:
        words: The words of the column's name.
    """
    # Each encoding: its range, then a strptime pattern or (units per day, the day that 0 stands for).
    ways: list[tuple[float, float, str | tuple[float, int]]] = [(19000101, 21001231, "%Y%m%d")]
    if words & (_YEAR_WORDS | _DAY_WORDS):
        ways += [(1500, 2100, "%Y"), (190001, 210012, "%Y%m")]
    if words & _DAY_WORDS:
        ways.append((_EXCEL_1970, 60000, (1, -_EXCEL_1970)))
    if words & (_DAY_WORDS | _TIME_WORDS):
        ways += [(3e8 * scale, 4e9 * scale, (86400 * scale, 0)) for scale in (1, 1e3, 1e6, 1e9)]
    for low, high, way in ways:
        inside = {cell: number for cell, number in numbers.items() if low <= number <= high}
        if not _nearly_all(len(inside), len(numbers)):
            continue
        if isinstance(way, tuple):
            return {cell: int(number // way[0]) + way[1] for cell, number in inside.items()}
        days = {cell: _strptime(f"{number:.12g}", way) for cell, number in inside.items()}
        if _nearly_all(
            len(read := {cell: day for cell, day in days.items() if day is not None}), len(numbers)
        ):
            return read
    return {}


def _nearly_all(some: int, distinct: int) -> bool:
    """Whether about 90% fit. One more may be a placeholder, such as the year 0."""
    return some >= max(0.9 * distinct - 1, 0.6 * distinct)
