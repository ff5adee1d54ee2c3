"""Cuts answers that touch on several topics into their sentences or clauses."""

import re
from collections.abc import Container, Iterator, Sequence

from contrasort.configuration.errors import InputError
from contrasort.configuration.mail_headers import mail_headers
from contrasort.configuration.main_text import Span, passages, without_markup, without_spans
from contrasort.configuration.text_cleaning import is_non_answer
from contrasort.files.tables import Table
from contrasort.files.tables.text import clean_text, fold

UNITS = ("sentence", "clause")
SOURCE_COLUMN, TEXT_COLUMN = "source_row", "mention"

_WRAPPED = re.compile(r"(?<=[^\r\n]{60})\r?\n(?=[a-z])")
_LINE_END = re.compile(r"[\r\n]|<br ?/?>|</(?:p|li|div)>", re.IGNORECASE)
_BULLET = re.compile(r"^(?:[-*–]|\d{1,2}[.)]) ")
# ICU takes a full stop before a small letter for an abbreviation's, but many people type no capitals.
_UNCAPITALISED = re.compile(r"(?<=[a-z]{4}\.) (?=[a-z])")
_TITLE = re.compile(r"(?:^| )(?:Mrs?|Ms|Dr|Prof|St|Sra?|[A-Z]|\w\.\w)\.$")
# Each pattern has a minimum of words on both sides, so "red, green and blue shirts" is one clause.
_CLAUSE_BREAKS = (
    (re.compile(r"; |；| [-–—] "), 1),
    (re.compile(r",? (?:but|however|although|whereas),? ", re.IGNORECASE), 2),
    (re.compile(r", (?:and |also )?", re.IGNORECASE), 2),
    (re.compile(r"(?<=\w{4})[，、](?=\w{4})"), 1),
    (re.compile(r" and (?:also )?", re.IGNORECASE), 3),
)


def split_text(text: str, per: str, boilerplate: Container[str] = ()) -> list[str]:
    """The cleaned sentences or clauses of `text`. There is at least one, which is blank if the text is.

    Args:
        boilerplate: The hashes of passages of whole texts, which are left out.
    """
    from icu4py.breakers import SentenceBreaker

    if per not in UNITS:
        raise InputError(f'per must be "sentence" or "clause"; got {per!r}.')
    pieces: list[str] = []
    lines = without_markup(clean_text(_LINE_END.sub(r"\g<0>•", _WRAPPED.sub(" ", text)))).split("•")
    for line in filter(None, (_BULLET.sub("", own.strip()) for own in lines)):
        sentences: list[str] = []
        for sentence in map(str.strip, SentenceBreaker(line, "")):
            if sentences and _TITLE.search(sentences[-1]):
                sentence = f"{sentences.pop()} {sentence}"
            sentences.append(sentence)
        pieces += (piece for sentence in sentences for piece in _UNCAPITALISED.split(sentence))
    whole = without_markup(clean_text(text))
    spans = [span for key, span in passages(whole) if key in boilerplate] if boilerplate else []
    if spans := [*spans, *mail_headers(whole)]:
        pieces = list(_without(spans, pieces, whole))
    for pattern, least in _CLAUSE_BREAKS if per == "clause" else ():
        pieces = [clause for piece in pieces for clause in _cut(piece, pattern, least)]
    return [piece.strip() for piece in pieces if any(map(str.isalpha, piece))] or [clean_text(text)]


def _without(spans: list[Span], pieces: list[str], whole: str) -> Iterator[str]:
    """Remove `spans`, which index the `whole` text and may cross pieces, from the `pieces`."""
    start = 0
    for piece in pieces:
        if (found := whole.find(piece, start)) >= 0:
            start = found + len(piece)
            own = [(max(a - found, 0), b - found) for a, b in spans if a < start and b > found]
            piece = without_spans(piece, own)
        yield piece


def _cut(text: str, pattern: re.Pattern[str], least: int) -> list[str]:
    pieces, start, marks = [], 0, list(pattern.finditer(text))
    for mark, end in zip(marks, [*(mark.start() for mark in marks[1:]), len(text)], strict=False):
        if min(len(text[start : mark.start()].split()), len(text[mark.end() : end].split())) >= least:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]]


def is_cut(table: Table) -> bool:
    """Whether `table` is a sheet of mentions already."""
    return {SOURCE_COLUMN, TEXT_COLUMN} <= set(table.columns)


def by_mention(
    table: Table, columns: Sequence[str], per: str, boilerplate: Container[str] = (), *, start: int = 0
) -> Table:
    """Expand `table` to a row per piece of text: the source row's cells, its number, then the piece.

    Args:
        start: How many rows of the source come before `table`.
    """
    cells = zip(*map(table.values, columns), strict=True)
    texts = ("\n".join(cell for cell in own if not is_non_answer(clean_text(cell))) for own in cells)
    pieces = [(row, piece) for row, text in enumerate(texts) for piece in split_text(text, per, boilerplate)]
    added = (SOURCE_COLUMN, TEXT_COLUMN)
    header = [f"input_{name.strip()}" if fold(name) in map(fold, added) else name for name in table.header]
    rows = [[*table.rows[row], str(start + row + 1), piece] for row, piece in pieces]
    return table.like([*header, *added], rows, [row for row, _ in pieces])
