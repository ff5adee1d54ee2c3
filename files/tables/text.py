"""Normalising texts and names, so that the same content saved differently compares equal."""

import json
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from contrasort.configuration.text_cleaning import clean_text as clean_text
from contrasort.configuration.text_cleaning import is_missing as is_missing

logger = logging.getLogger(__name__)

_NUMBER = re.compile(r"[+-](\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?%? *")
_WHOLE = re.compile(r"-?\d+")
_NO_LABELS = frozenset(
    {"", "-1", "-", "--", ".", "?", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "null", "\\n"}
    | {"[]", "{}", "()", "set()", "character(0)", "[null]", "[none]", "[nan]", "['']", '[""]'}
)
SHEET_ERRORS = frozenset(
    {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NULL!", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!"}
)


def fold(name: str) -> str:
    """A key shared by names that differ only in case, spacing or the width of their letters."""
    return unicodedata.normalize("NFKC", clean_text(name)).casefold()


def label_key(name: str) -> str:
    """As `fold`, and `1.0` equals `1`: pandas writes integers as floats if their column has a blank."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", fold(name))


def is_no_label(cell: str) -> bool:
    """Whether a cell is what programs write for an unlabelled row. "None" is not: it is often a category."""
    return label_key(unguarded(cell)) in _NO_LABELS


def no_labels(cells: Iterable[str], listed: Iterable[str] = ()) -> set[str]:
    """The `cells` that mean "no label", except `listed` categories and the -1 of a rating scale."""
    keys, kept = {cell: label_key(cell) for cell in set(cells)}, set(map(label_key, listed))
    others = {key for key in keys.values() if key not in _NO_LABELS}
    if all(map(_WHOLE.fullmatch, others)) and ("-2" in others or ("1" in others and others <= {"0", "1"})):
        kept.add("-1")
    return {cell for cell, key in keys.items() if is_no_label(cell) and key not in kept}


def true_labels(values: Iterable[object]) -> list[str]:
    """The labels to score a result by, which are blank where a row has none."""
    labels = canonical_labels(values)
    absent = no_labels(labels)
    return ["" if label in absent else label for label in labels]


def canonical_labels(values: Iterable[object]) -> list[str]:
    """Give labels that differ only in case or spacing their commonest spelling (the first, in a tie)."""
    labels = [unguarded(clean_text(value)) for value in values]
    chosen: dict[str, str] = {}
    spelling = {
        label: chosen.setdefault(label_key(label), label) for label, _ in Counter(labels).most_common()
    }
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


def show_value(value: object) -> str:
    """A typed value as a cell. Lists and objects become JSON."""
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=show_value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return f"({len(value)} bytes)"
    return str(value)


def without_errors(cells: Sequence[str], place: Callable[[int], str]) -> list[str]:
    """`cells` with a spreadsheet's errors, such as `#N/A`, blank."""
    if wrong := [row for row, cell in enumerate(cells) if cell in SHEET_ERRORS]:
        others = f" So are {len(wrong) - 1:,} more." if len(wrong) > 1 else ""
        logger.warning("The error %s in %s is read as blank.%s", cells[wrong[0]], place(wrong[0]), others)
    return ["" if cell in SHEET_ERRORS else cell for cell in cells]


def guard_formula(cell: str) -> str:
    """Put `'` before a cell that a spreadsheet would run as a formula."""
    return "'" + cell if cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and guard_formula(cell[1:]) == cell else cell
