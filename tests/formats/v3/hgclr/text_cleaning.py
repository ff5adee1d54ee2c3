"""The text normalisation that every entry point uses. Copied into saved models, for their pipelines."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, Self

from .errors import InputError

# Terminal colour codes, control characters other than white space, invisible marks, lone surrogates.
# Joiners (U+200C, U+200D) stay: Persian and Indic spelling depends on them.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)
# What programs write for a missing value, and what people type to get past a question.
_NON_ANSWER = re.compile(
    r"[\s!-/:-@\[-`{-~–—…]*"
    r"(n ?[./\\]? ?a|nan|null|none|nil|undefined|(?<=\\)n|(?<=\()blank|not applicable|"
    r"no (answer|response|comments?))[\s!.)>\]]*|[\s\-–—_.…?/*,]+",
    re.IGNORECASE,
)
_LONGEST_NON_ANSWER = 24


class NonAnswer(str):
    """A blank text that remembers what was typed, so that a person's label for it can still be looked up."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        blank = super().__new__(cls, "")
        blank.typed = typed
        return blank

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.typed,)


def as_typed(text: str) -> str:
    return getattr(text, "typed", text)


def joined_text(texts: Sequence[str]) -> str:
    """Join cleaned texts. If all are blank, return the first `NonAnswer` among them, if any."""
    return " ".join(filter(None, texts)) or next(filter(as_typed, texts), "")


def is_non_answer(text: str) -> bool:
    """Whether a cleaned text says no more than a blank does, as `NA`, `none` and `-` do."""
    return (
        len(text) <= _LONGEST_NON_ANSWER and not hasattr(text, "vector") and bool(_NON_ANSWER.fullmatch(text))
    )


def is_missing(value: object) -> bool:
    """Whether `value` is None, NaN, or pandas' NA or NaT."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return getattr(value, "ndim", 0) == 0 and bool(value != value)


def clean_text(value: object) -> str:
    """Return `value` as NFC text with single spaces and no invisible marks. None and NaN give ""."""
    if hasattr(value, "vector") and isinstance(value, str):  # An `OwnVector`, which was cleaned before.
        return value
    if not isinstance(value, str):
        if is_missing(value):
            return ""
        value = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).split())


def require_column(items: Any) -> None:
    """Refuse a whole table, since iterating over it gives column names or records instead of items."""
    if isinstance(items, Mapping) or hasattr(items, "columns") or hasattr(items, "column_names"):
        raise InputError(
            f"Expected a list or a column, got a whole {type(items).__name__}. Pass the column that holds "
            'the items, such as rows["text"].'
        )


def clean_texts(items: Any) -> list[str]:
    """`clean_text` for each item of a list or a column. A non-answer gives "" too."""
    require_column(items)
    texts: list[str] = []
    for item in items.to_pylist() if hasattr(items, "to_pylist") else items:
        if isinstance(item, Mapping | list | tuple) or getattr(item, "ndim", 0) > 0:
            raise InputError(
                f"Expected texts, but item {len(texts)} is a {type(item).__name__}. Give strings."
            )
        text = clean_text(as_typed(item))
        texts.append(NonAnswer(text) if is_non_answer(text) else text)
    return texts
