"""Telling from names and cells what a column holds."""

import re
import unicodedata
from collections.abc import Mapping, Sequence

from contrasort.files.tables.text import fold

_TEXT_NAMES = frozenset(
    {"text", "texts", "texte", "texto", "body", "content", "message", "comment", "comments", "sentence"}
    | {"description", "review", "feedback", "utterance", "query", "question", "abstract", "summary"}
    | {"title", "subject", "headline", "answer", "response", "request", "tweet", "document", "notes"}
)
_ID_NAME = re.compile(r"(.*[ ._-])?(id|key|uuid|guid|ref|url)")
_ID = re.compile(r"(?=.*\d)[!-~]+")  # One word with a digit in it.


def count_words(cell: str) -> float:
    """Count words that hold a letter. Scripts written without spaces count two characters as a word."""
    cell = cell[:2000]
    words = sum(any(map(str.isalpha, word)) for word in cell.split())
    if cell.isascii():
        return words
    unspaced = sum(
        unicodedata.east_asian_width(letter) == "W" or "\u0e00" <= letter <= "\u0eff" for letter in cell
    )
    return max(words, unspaced / 2)


def holds_texts(name: str, cells: Sequence[str]) -> bool:
    """Whether a column is named as texts are, or is prose and not ids, numbers or categories."""
    used = [cell for cell in cells[:1000] if cell]
    is_prose = _mean_words(used) >= 2 and 2 * len(set(used)) > len(used)
    return is_prose or not used or not _TEXT_NAMES.isdisjoint(fold(name).replace("_", " ").split()[-1:])


def evident_text_column(columns: Mapping[str, Sequence[str]]) -> str | None:
    """The only column, the one called `text`, or the one with far more prose than any other. Never ids.

    Prose in a record's own columns comes before that of the objects inside it, such as `author.bio`.
    """
    if len(columns) == 1:
        [(name, cells)] = columns.items()
        return None if _ID_NAME.fullmatch(fold(name)) and _holds_ids(name, cells) else name
    called_text = [name for name in columns if fold(name) == "text"]
    if called_text:
        return called_text[0] if len(called_text) == 1 else None
    words = {name: _mean_words(cells) for name, cells in columns.items() if not _holds_ids(name, cells)}
    # Prefer free text to a multiple-choice column, which repeats a few sentences.
    answers = {name: list(filter(str.strip, columns[name])) for name in words}
    closed = {name for name, own in answers.items() if len(set(own)) <= min(12, len(own) / 5)}
    if any(_mean_words(own) >= 3 for name, own in answers.items() if name not in closed):
        words = {name: count for name, count in words.items() if name not in closed}
    inner = {name for name in words if "." in name and name.partition(".")[0] in columns}
    found = _wordiest({name: count for name, count in words.items() if name not in inner})
    return found if found and words[found] >= 3 else _wordiest(words)


def _holds_ids(name: str, cells: Sequence[str]) -> bool:
    used = [cell.strip() for cell in cells if cell.strip()]
    named = _ID_NAME.fullmatch(fold(name))
    ids = sum(bool(_ID.fullmatch(cell) or (named and cell.isascii() and " " not in cell)) for cell in used)
    return ids > 0.8 * len(used)


def _wordiest(words: Mapping[str, float]) -> str | None:
    ranked = sorted((name for name in words if words[name] > 0), key=words.__getitem__, reverse=True)
    if len(ranked) <= 1:
        return ranked[0] if ranked else None
    best, second = words[ranked[0]], words[ranked[1]]
    if best >= 3 and (best >= 3 * second or (second <= 2 and best >= 2 * second)):
        return ranked[0]
    named = [name for name in ranked if fold(name).rpartition(".")[2] in _TEXT_NAMES]
    return ranked[0] if named == ranked[:1] and (second < 3 or best >= 1.5 * second) else None


def _mean_words(cells: Sequence[str]) -> float:
    """Mean words per row. Lists, objects and `>` paths count as none."""
    prose = [cell for cell in cells if not cell.startswith(('["', "[[", '{"')) and " > " not in cell]
    return sum(map(count_words, prose)) / max(1, len(cells))
