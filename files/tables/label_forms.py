"""Labels that are not paths: indicator columns, vectors of flags, objects, and other separators."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE
from contrasort.files.tables.text import clean_text, is_no_label, label_key

logger = logging.getLogger(__name__)

_ON = frozenset({"1", "true", "yes", "y", "x", "✓", "✔", "checked", "wahr", "vrai", "verdadero"})
_OFF = frozenset({"0", "false", "no", "n", "", "unchecked", "falsch", "faux", "falso"})
_FLAG = r"(?:[01](?:\.0?)?|true|false)"
_VECTOR = re.compile(rf"[\[(\s]*{_FLAG}(?:[\s,;|]+{_FLAG})+[\])\s]*", re.IGNORECASE)
_BETWEEN_LABELS = (",", ";", "\n", "#", "+", "/")
_WRITTEN_OUT = re.compile(r"""c?\(['"].*['"],?\)|\{('.*'|[^{}]*,[^{}]*)\}""")
_CHOSEN = ("choices", "taxonomy")  # Where Label Studio's objects hold labels.
_BETWEEN_LEVELS = ("::", "/", "\\", ":", "›", "»", " - ", "__", ".")


def from_indicators(columns: Mapping[Any, Iterable[object]], place: Callable[[int], str]) -> list[Any] | None:
    """If several `columns` hold only flags, the names of those that are set in each row."""
    cells = {clean_text(name): list(map(clean_text, column)) for name, column in columns.items()}
    keys = {cell: label_key(cell) for column in cells.values() for cell in set(column)}
    if len(cells) < 2 or not _ON.intersection(keys.values()):
        return None
    if others := {cell for cell, key in keys.items() if key not in _ON | _OFF}:
        _refuse_strays(cells, others, place)
        return None
    rows = list(zip(*cells.values(), strict=True))
    labels = [[name for name, cell in zip(cells, row, strict=True) if keys[cell] in _ON] for row in rows]
    # A row of zeros says that no label applies. A row of blanks says nothing.
    if none := [at for at, row in enumerate(rows) if any(row) and not labels[at]]:
        logger.warning(
            "%s rows have no label set, and get %r; the first is %s.",
            f"{len(none):,}",
            NONE,
            place(none[0]),
        )
    return [own or [NONE] * any(row) for own, row in zip(labels, rows, strict=True)]


def _refuse_strays(columns: Mapping[str, list[str]], others: set[str], place: Callable[[int], str]) -> None:
    """Refuse yes/no columns with a few stray values (`others`). With many, they are taxonomy levels."""
    filled = [[cell in others for cell in column if cell] for column in columns.values()]
    # Numbered levels also contain 0 and 1, so other numbers must be rarer to count as typos.
    share = 0.01 if all(label_key(cell).isdecimal() for cell in others) else 0.2
    count, total = sum(map(sum, filled)), sum(map(len, filled))
    if count <= share * total and all(2 * sum(column) <= len(column) for column in filled):
        row, name = min((at, name) for name in columns for at, c in enumerate(columns[name]) if c in others)
        more = f", like {count - 1:,} more" if count > 1 else ""
        raise InputError(
            f"The {name!r} cell in {place(row)} is {columns[name][row]!r}, which is not yes or no{more}. "
            "Write 1 or 0. If the columns are levels, give one column of paths, such as `A > B`."
        )


def refuse_vectors(cells: Iterable[str], place: Callable[[int], str]) -> None:
    """Refuse labels that are all rows of zeros and ones. Each of `cells` is a label, written out."""
    lengths = set()
    for cell in cells:
        if not _VECTOR.fullmatch(cell):
            return
        lengths.add(len(re.findall(_FLAG, cell, re.IGNORECASE)))
    if len(lengths) == 1:
        raise InputError(
            f"The labels are vectors of {lengths.pop()} zeros and ones, as in {place(0)}, which name no "
            "category. Give names, such as `Billing | Delivery`, or one named column of 0 and 1 a category."
        )


def refuse_other_forms(value: Any, place: str) -> None:
    """Refuse a label that marks a span of its text, or that is a program's tuple, set or array."""
    if isinstance(value, str) and _WRITTEN_OUT.fullmatch(value):
        raise InputError(
            f"The label in {place} is {value!r}, which may be several labels or one path. Write several as "
            "`A | B`, and a path as `A > B`."
        )
    if isinstance(value, list) and any(
        isinstance(item, list) and list(map(type, item)) == [int, int, str] for item in value
    ):
        raise InputError(f"The label in {place} marks a span of the text. Give labels of whole texts.")


def is_flag(cell: str) -> bool:
    return label_key(cell) in _ON | _OFF


def from_objects(value: Any, place: str) -> list[Any]:
    """The labels in a labelling tool's object, or in a list of them, which must then agree."""
    annotations = value if isinstance(value, list) else [value]
    found = [
        list(_chosen(own))
        for own in annotations
        if not (isinstance(own, Mapping) and (own.get("result") == [] or own.get("was_cancelled")))
    ]
    if not all(found):
        raise InputError(
            f"The label in {place} is an object, and no category's name. Give the column that holds the "
            "names, which may be one inside it, such as `topic.name`."
        )
    if len({frozenset(map(str, own)) for own in found}) > 1:
        raise InputError(f"The label in {place} holds several annotations that differ. Keep one of them.")
    return found[0] if found else []


def _chosen(value: Any) -> Iterator[Any]:
    for key, inner in value.items() if isinstance(value, Mapping) else ():
        if key in _CHOSEN and isinstance(inner, list):
            yield from inner
        elif key in ("result", "value"):
            for own in inner if isinstance(inner, list) else [inner]:
                yield from [own] if isinstance(own, str) else _chosen(own)


def evident_separator(cells: Iterable[str], listed: Iterable[str] = ()) -> str | None:
    """Detect a label separator: a mark whose parts mostly also occur alone, and is in no `listed` name."""
    labels, names = {cell.strip() for cell in cells}, "".join(listed)
    if any("|" in label or label.startswith(("[", "{")) for label in labels):
        return None
    labels = {label.removesuffix(";") for label in labels}  # Microsoft Forms ends every option so.
    alone = set(map(label_key, [*labels, *listed]))
    for mark in (mark for mark in _BETWEEN_LABELS if mark not in names):
        joined = [list(map(label_key, label.split(mark))) for label in labels if mark in label]
        if joined and 2 * sum(map(alone.issuperset, joined)) > len(joined):
            return mark
    return None


def warn_of_other_separators(paths: Iterable[Sequence[str]], *, labels: bool, levels: bool) -> None:
    """Warn of a mark that seems to separate `labels` or `levels`. It may be part of a name, so it stays."""
    written = {" > ".join(path) for path in paths}
    for mark in _BETWEEN_LABELS if labels else ():
        marked = [label for label in sorted(written) if mark in label and not is_no_label(label)]
        joined = {label: [part.strip() for part in label.split(mark)] for label in marked}
        firsts = written | {parts[0] for parts in joined.values()}
        # What follows the mark also stands first, or alone, in another label.
        lists = [label for label, parts in joined.items() if firsts.intersection(parts[1:])]
        if joined and 2 * len(lists) >= len(joined):
            return _warn(lists[0], "several labels", "--label-separator", mark)
    for mark in _BETWEEN_LEVELS if levels and not any(" > " in label for label in written) else ():
        nested = [label for label in sorted(written) if mark in label.strip(mark)]
        parents = {label.strip(mark).partition(mark)[0] for label in nested}
        if 2 * len(nested) > len(written) and len(parents) < len(nested):
            return _warn(nested[0], "a path", "--level-separator", mark)


def _warn(label: str, what: str, flag: str, mark: str) -> None:
    logger.warning("%r is read as one name. If it is %s, add %s '%s'.", label, what, flag, mark)
