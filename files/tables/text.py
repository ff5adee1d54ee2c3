"""Normalising texts and names, so that the same content saved differently compares equal."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable

from contrasort.configuration.text_cleaning import clean_text as clean_text
from contrasort.configuration.text_cleaning import is_missing as is_missing

logger = logging.getLogger(__name__)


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
