"""JSON and JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import IO, Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables.decoding import read_lines
from contrasort.files.tables.grid import build_grid
from contrasort.files.tables.rows import MAX_COLUMNS, Grid, Hints, Row
from contrasort.files.tables.text import fold, quoted, show_value


class _TypedFloat(float):
    """A JSON number that remembers its spelling, so that 1.50 does not come back as 1.5."""

    def __init__(self, typed: str) -> None:
        self.typed = typed

    def __str__(self) -> str:
        return self.typed


_DECODER = json.JSONDecoder(parse_float=_TypedFloat, strict=False)
_SAMPLE_RECORDS = _MAX_DOTTED = 1000
_MAX_NESTING = 8


def read_json(text: IO[str], grid: Grid, hints: Hints, *, split: str | None) -> Grid:
    """Read JSON Lines, or one JSON document that holds a table."""
    start, name = text.read(1 << 16).lstrip(), grid.name
    text.seek(0)
    first_line, _, rest = start.partition("\n")
    try:  # A whole value on the first line, and more below it, is JSON Lines.
        is_lines = bool(rest.strip()) and _DECODER.decode(first_line.strip().removesuffix(",")) is not None
    except (ValueError, RecursionError):
        is_lines = False
    if not is_lines:
        try:
            document = _DECODER.decode(text.read().lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            if first_line.strip() in ("[", "{"):
                raise InputError(f"{name} is not valid JSON: {error}. Correct it there.") from error
            text.seek(0)
        else:
            if cells := _sheet(document):
                return build_grid(grid, enumerate(cells, 1), hints)
            return _from_records(enumerate(_records(document, name, split), 1), name, "record")
    return _from_records(_json_lines(read_lines(text, name), name), name, "line")


def _sheet(document: Any) -> list[list[str]]:
    """The cells of a spreadsheet's range, as in `{"range": "A1:D9", "values": [[...]]}`, if it is one."""
    if not isinstance(document, dict):
        return []
    lists = [key for key, value in document.items() if isinstance(value, list)]
    if lists not in (["values"], ["rows"], ["data"]) or not _holds(rows := document[lists[0]], list):
        return []
    if document.get("majorDimension") == "COLUMNS":
        rows = zip_longest(*rows)
    return [list(map(show_value, row)) for row in rows]


def _records(document: Any, name: str, split: str | None) -> list[Any]:
    """The rows of a list, a wrapped list, or any of the layouts that pandas writes."""
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            return [{f"column_{at}": cell for at, cell in enumerate(row, 1)} for row in document]
        return document
    if not isinstance(document, dict) or not document or isinstance(document.get("text"), str):
        return [document]
    if isinstance(names := document.get("columns"), list) and _holds(document.get("data"), list):
        return [dict(zip_longest(map(show_value, names), row, fillvalue="")) for row in document["data"]]
    lists = dict(_lists(document))
    if len(lists) > 1 and (split or "data") not in lists:
        raise InputError(f"{name} holds several lists: {quoted(lists)}. Choose one with --split.")
    if lists:
        return lists.get(split or "data") or next(iter(lists.values()))
    parts = list(document.values())
    if _holds(parts, list):
        if len(set(map(len, parts))) > 1:
            raise InputError(f"The lists in {name} differ in length, so are no table. Write an object a row.")
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    if not _holds(parts, dict):
        return [document]
    keys = dict.fromkeys(chain(*parts))
    # The axis with numeric keys holds the rows; failing that, the longer axis does.
    if (all(map(str.isdecimal, keys)), len(keys)) > (all(map(str.isdecimal, document)), len(parts)):
        return [{column: cells.get(key) for column, cells in document.items()} for key in keys]
    return [{"key": key, **record} for key, record in document.items()]


def _holds(value: Any, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _lists(wrapper: dict[str, Any], above: str = "") -> Iterator[tuple[str, list[Any]]]:
    """The lists of objects in a wrapper, by dotted key. An object with numbers for keys is no wrapper."""
    for key, value in wrapper.items():
        if _holds(value, dict):
            yield above + key, value
        elif isinstance(value, dict) and not any(map(str.isdecimal, [key, *value])):
            yield from _lists(value, f"{above}{key}.")


def _json_lines(lines: Iterable[str], name: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip() and not line.startswith("```"):  # A fence, if it was pasted from a chat.
            try:
                yield number, _DECODER.decode(line.strip().removesuffix(","))
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {name} is not valid JSON ({getattr(error, 'msg', error)}). "
                    "Each line must hold one whole object."
                ) from error


def _leaves(record: Any, above: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """The values inside a record's objects, by dotted key."""
    for key, value in record.items() if isinstance(record, dict) else ():
        if isinstance(value, dict) and depth < _MAX_NESTING:
            yield from _leaves(value, f"{above}{key}.", depth + 1)
        elif depth and value is not None:
            yield above + key, value


def _with_dotted(records: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Add the values inside objects as columns. Rare keys, such as ids, stay only in their object's cell."""
    sample = list(islice(records, _SAMPLE_RECORDS))
    counts = Counter(key for _, record in sample for key, _ in _leaves(record))
    dotted = {key for key, count in counts.most_common(_MAX_DOTTED) if 100 * count >= len(sample)}
    for number, record in chain(sample, records):
        if dotted and isinstance(record, dict):
            record |= {key: value for key, value in _leaves(record) if key in dotted and key not in record}
        yield number, record


def _from_records(records: Iterator[tuple[int, Any]], name: str, unit: str) -> Grid:
    header: list[str] = []
    positions: dict[str, int] = {}
    folded: dict[str, str] = {}

    def rows() -> Iterator[Row]:
        for number, record in _with_dotted(records):
            if isinstance(record, str) or record is None:
                record = {"text": record}
            if not isinstance(record, dict):
                raise InputError(
                    f"{unit.capitalize()} {number} of {name} is not an object. "
                    'Write each row as {"text": "..."}.'
                )
            for key in (key for key in record if key not in positions):
                twin = folded.setdefault(fold(key), key)
                if twin in record:
                    positions[key] = len(header)
                    header.append(key)
                else:  # The same column, spelled differently in this row.
                    positions[key] = positions[twin]
            if len(header) > MAX_COLUMNS:
                raise InputError(f"{name} has over {MAX_COLUMNS:,} different keys. Write one object a row.")
            cells = [""] * len(header)
            for key, value in record.items():
                if cells[positions[key]]:
                    raise InputError(f"{unit.capitalize()} {number} of {name} has {key!r} twice. Rename one.")
                cells[positions[key]] = show_value(value)
            yield number, cells

    grid = Grid(name, unit, header).fill(rows())
    if not header:
        raise InputError(f"{name} is empty.")
    return grid
