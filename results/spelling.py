"""Resolves a cell to a group, allowing for a spreadsheet's changes to numbers, dates and encodings."""

import calendar
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import read_path, write_paths
from contrasort.files.tables import parse_paths
from contrasort.files.tables.text import label_key, quoted
from contrasort.files.taxonomies import place_in_taxonomy

_MONTHS = {
    name.lower(): str(number)
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_DATE = re.compile(r"\d{1,4}([-/.: ]\d{1,4}){1,2}\.?([ t]\d\d?:\d\d(:\d\d)?)?")
_SPELT_OUT = re.compile(r"[a-z]|\d{4}|/.*/|:.*:|\d\d\D\d\d\D\d\d")
_SHORTEST_TYPO = 4
_QUOTES = re.compile('["“](.+)["”]')


def as_number(cell: str) -> Decimal | None:
    with suppress(InvalidOperation):
        number = Decimal(cell.strip().removesuffix("%").replace(",", "."))
        if number.is_finite() and abs(number.adjusted()) < 100:
            return number / 100 if cell.endswith("%") else number
    return None


def _date_parts(cell: str) -> set[int] | None:
    digits = re.sub("[a-z]{3,}", lambda word: f" {_MONTHS.get(word[0], word[0])} ", cell)
    digits = re.sub(r" ?([-/.]) ?| +", lambda mark: mark[1] or " ", digits.strip())
    return {int(part) % 2000 for part in re.findall(r"\d+", digits)} if _DATE.fullmatch(digits) else None


@lru_cache(maxsize=1 << 16)
def may_have_become(name: str, cell: str) -> bool:
    """Whether saving `name` could give `cell`: as a number, as a date, or in another encoding."""
    was, now = label_key(name), label_key(cell)
    if was == now or not (was and now):
        return was == now
    if (number := as_number(was)) is not None and as_number(now) is not None:
        return number == as_number(now)
    if (parts := _date_parts(was)) and (spelt := _date_parts(now)):
        # A spreadsheet spells a date out in full, or with its month's name.
        return parts <= spelt and bool(_SPELT_OUT.search(now))
    if name.isascii():
        return False
    misread = (name.encode(errors="replace").decode(page, "ignore") for page in ("cp1252", "mac_roman"))
    pairs = zip(was, now, strict=False)
    is_lossy = len(was) == len(now) and all(
        old == new or (not old.isascii() and new in "?_\ufffd") for old, new in pairs
    )
    return is_lossy or now in map(label_key, misread)


def is_one_slip_from(typed: str, name: str) -> bool:
    """Whether one word has a letter more, less or wrong, or two letters swapped.

    Short words and numbers are left out, since "plan b" and "tier 2" are meant to differ from their siblings.
    So are scripts without case, in which one character is often a word.
    """
    words = [re.findall(r"[^\W_]+", label_key(own)) for own in (typed, name)]
    pairs = [pair for pair in zip(*words, strict=False) if pair[0] != pair[1]]
    if len(words[0]) != len(words[1]) or len(pairs) != 1:
        return False
    short, long = sorted(pairs[0], key=len)
    if len(short) < _SHORTEST_TYPO or not all(word.isalpha() and word.islower() for word in pairs[0]):
        return False
    same = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    short, long = short[same:], long[same:]
    return long[1:] in (short, short[1:]) or long == short[1::-1] + short[2:]


class Groups:
    """The groups that cells may name.

    Args:
        names: Clusters' names, or categories' paths.
        altered: Names that were written to the sheet but are no longer in it, perhaps reformatted.
        codes: Ids that stand for categories. None for clusters, whose names are not paths.
    """

    def __init__(
        self, names: Iterable[str], altered: Collection[str] = (), codes: Mapping[str, str] | None = None
    ) -> None:
        self.names, self._altered, self._codes = list(dict.fromkeys(names)), altered, codes
        self._by_key = {label_key(name): name for name in reversed(self.names)}
        self._new: dict[str, str] = {}
        self._found: dict[str, str] = {}

    def __contains__(self, cell: str) -> bool:
        return label_key(cell) in self._by_key

    def find(self, cell: str, place: str, *, may_be_close: bool = False) -> str:
        """The group that `cell` means, or a new name. In quotation marks it is taken as it is spelt.

        A new name that looks like a typo of an old one is refused, unless it `may_be_close`, as in a rename.
        """
        if cell not in self._found:
            self._found[cell] = self._find(cell, place, may_be_close)
        return self._found[cell]

    def _find(self, cell: str, place: str, may_be_close: bool) -> str:
        literal = None if cell in self else _QUOTES.fullmatch(cell)
        cell = literal[1] if literal else cell
        exact = [self._by_key[label_key(cell)]] if cell in self else []
        others = () if literal else self._altered if exact else self.names
        options = list(dict.fromkeys([*exact, *(name for name in others if may_have_become(name, cell))]))
        if len(options) > 1:
            raise InputError(
                f"The answer {cell!r} in {place} could be {quoted(options, limit=3)}, as a spreadsheet saves "
                f'them alike. Type the one that you mean in quotation marks, as in "{options[0]}".'
            )
        if options:
            return options[0]
        name = cell if self._codes is None else self._path(cell, place)
        if name not in self and not (literal or may_be_close):
            self._require_no_typo(name, cell, place)
        return self._by_key.get(label_key(name)) or self._new.setdefault(label_key(name), name)

    def _require_no_typo(self, name: str, cell: str, place: str) -> None:
        """A slip of the finger must not open a group. A category may be typed without its parents."""
        for known in self.names:
            if any(is_one_slip_from(name, spelling) for spelling in (known, known.rpartition(" > ")[2])):
                raise InputError(
                    f"The answer {cell!r} in {place} is no group, but is one letter from {known!r}. "
                    f'Correct it or, to open a new group, type it in quotation marks, as in "{cell}".'
                )

    def _path(self, cell: str, place: str) -> str:
        """Resolve a category given as a full path, an id, or a name without its ancestors."""
        nodes = list(map(read_path, self.names))
        codes = {code: read_path(name) for code, name in (self._codes or {}).items()}
        paths = parse_paths([cell], place=lambda _: place)
        last = label_key(paths[0][0][-1])
        is_known = len(paths[0][0]) == 1 and any(label_key(node[-1]) == last for node in nodes)
        try:
            return write_paths(place_in_taxonomy(paths, nodes, [place], codes)[0])
        except InputError:
            if is_known:  # Ambiguous: the name exists under several parents.
                raise
        return write_paths(place_in_taxonomy(paths, nodes, None, codes)[0])
