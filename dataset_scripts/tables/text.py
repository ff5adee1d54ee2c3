"""Normalising texts and names, so that the same content saved differently compares equal."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

logger = logging.getLogger(__name__)

# Terminal colour codes, control characters other than white space, invisible marks, lone surrogates.
# Joiners (U+200C, U+200D) stay: Persian and Indic spelling depends on them.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff\ud800-\udfff]"
)


def is_missing(value: object) -> bool:
    """Whether `value` is None, NaN, or pandas' NA or NaT."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return getattr(value, "ndim", 0) == 0 and bool(value != value)


def clean_text(value: object) -> str:
    """Return `value` as NFC text with single spaces and no invisible marks. None and NaN give ""."""
    if not isinstance(value, str):
        if is_missing(value):
            return ""
        value = value.decode("utf-8", "replace") if isinstance(value, bytes) else str(value)
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", value)).split())


def fold(name: str) -> str:
    """A key shared by names that differ only in case, spacing or the width of their letters."""
    return unicodedata.normalize("NFKC", clean_text(name)).casefold()


def canonical_labels(values: Iterable[object]) -> list[str]:
    """Give labels that differ only in case or spacing their commonest spelling (the first, in a tie)."""
    labels = [clean_text(value) for value in values]
    chosen: dict[str, str] = {}
    spelling = {label: chosen.setdefault(fold(label), label) for label, _ in Counter(labels).most_common()}
    warn_of_near_twins(chosen.values())
    return [spelling[label] for label in labels]


def warn_of_near_twins(labels: Iterable[str]) -> None:
    """Point out labels that differ only in a closing mark. They are not merged, as that would be a guess."""
    seen: dict[str, str] = {}
    for label in labels:
        twin = seen.setdefault(fold(label).rstrip(".,;:"), label)
        if twin != label:
            logger.warning(
                "The labels %r and %r are kept apart. If they are one, correct the file.", twin, label
            )
            return


def quoted(names: Iterable[str], *, limit: int = 40) -> str:
    """List names in a message, shortening long names and long lists."""
    shown = [repr(name if len(name) <= 80 else name[:77] + "...") for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit:,} more" if len(shown) > limit else "")
