"""A taxonomy as nested JSON: mappings and lists of names, or objects with children."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from contrasort.configuration.errors import InputError
from contrasort.files.tables.paths import MAX_DEPTH
from contrasort.files.tables.text import clean_text, show_value
from contrasort.files.taxonomies import names
from contrasort.files.taxonomies.names import role
from contrasort.files.taxonomies.nesting import ROOT

_CHILDREN = re.compile(r"children|sub[ _-]?(categories|topics|classes)")
_WRAPPER = re.compile(r"categories|taxonomy|labels|classes|topics|themes|codes|tree|data|root")


class Node(NamedTuple):
    path: list[str]
    code: str = ""
    description: str = ""


def nested_nodes(text: str, source: str) -> list[Node] | None:
    """Every category in the JSON `text`. None if it holds a table, or is no single document."""
    try:
        document = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    if _is_table(document):
        return None
    if isinstance(document, dict) and not _name_key(document):
        wrapped = [v for k, v in document.items() if _WRAPPER.fullmatch(role(k)) and _is_nested(v)]
        if len(wrapped) == 1 == sum(map(_is_nested, document.values())):
            document = wrapped[0]
    return None if _is_table(document) else list(_walk(document, [], source))


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | dict)


def _name_key(item: dict[str, Any], *, listed: bool = False) -> str | None:
    """The key of an object's name, if it is a single category and not a mapping with a "Name" category."""
    keys = {role(key): key for key, value in item.items() if not _is_nested(value)}
    has_children = any(_CHILDREN.fullmatch(role(key)) for key in item)
    known = [name for name in keys if _is_column(name) or name in names.DESCRIPTIONS]
    if listed or has_children or len(known) == len(item):
        return next((keys[name] for name in names.CHILD if name in keys), None)
    return None


def _is_record(item: Any) -> bool:
    """Whether `item` is a row of a table: it has columns of known names, and no categories inside."""
    if not isinstance(item, dict) or any(map(_holds_objects, item.values())):
        return False
    if any(_CHILDREN.fullmatch(role(key)) for key, value in item.items() if _is_nested(value)):
        return False
    return any(_is_column(key) for key, value in item.items() if not _is_nested(value))


def _is_column(key: str) -> bool:
    patterns = (names.PATHS, names.PARENT, names.LEVEL, names.ID)
    return role(key) in names.CHILD or any(pattern.fullmatch(role(key)) for pattern in patterns)


def _is_table(document: Any) -> bool:
    if not isinstance(document, dict):
        return not isinstance(document, list) or all(map(_is_record, document))
    parts = list(document.values())
    if "data" in document and ("columns" in document or "schema" in document):
        return True
    if all(isinstance(part, list) and not any(map(_is_nested, part)) for part in parts):
        return len(set(map(len, parts))) == 1 and any(map(_is_column, document))
    if all(isinstance(part, dict) and part for part in parts):
        return all(map(_is_record, parts)) or all(key.isdecimal() for part in parts for key in part)
    return False


def _walk(value: Any, above: list[str], source: str, *, listed: bool = False) -> Iterator[Node]:
    """The categories in `value`, which lies under the path `above`, and in a list if `listed`."""
    if len(above) > MAX_DEPTH:
        raise InputError(f"{source} is over {MAX_DEPTH} levels deep. Shorten its paths.")
    if isinstance(value, list) and listed:
        if any(map(_is_nested, value)):
            raise InputError(f"{source} has a list in a list that is no path. Give a list of names there.")
        yield Node([*above, *map(show_value, value)])
    elif isinstance(value, list):
        for item in value:
            yield from _walk(item, above, source, listed=True)
    elif not isinstance(value, dict):
        if clean_text(value):
            yield Node([*above, show_value(value)])
    elif key := _name_key(value, listed=listed):
        node, rest = _described([*above, show_value(value[key])], value)
        if is_category := bool(above) or role(node.path[0]) != ROOT:
            yield node
        children = [inner for name, inner in rest.items() if _CHILDREN.fullmatch(role(name))]
        for inner in filter(_is_nested, children or filter(_holds_objects, rest.values())):
            yield from _walk(inner, node.path if is_category else [], source)
    else:
        for name, inner in value.items():
            yield from _entry(name, inner, above, source)


def _entry(name: str, inner: Any, above: list[str], source: str) -> Iterator[Node]:
    """The categories in one entry of a mapping."""
    path = [*above, name]
    if isinstance(inner, str):  # An id and its title, or a name and its description.
        yield Node([*above, inner], code=name) if name.isdecimal() else Node(path, description=inner)
    elif not isinstance(inner, dict):
        yield Node(path)
        yield from _walk(inner if isinstance(inner, list) else [], path, source)
    elif _name_key(inner):
        yield from _walk(inner, above, source)
    else:
        node, rest = _described(path, inner)
        yield node
        # Among other categories, "Children" is one of them.
        is_wrapped = len(rest) == 1 and _CHILDREN.fullmatch(role(*rest)) and _is_nested(*rest.values())
        yield from _walk(next(iter(rest.values())) if is_wrapped else rest, path, source)


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _described(path: list[str], item: dict[str, Any]) -> tuple[Node, dict[str, Any]]:
    """The category at `path` with the id and description that `item` gives it, and the rest of `item`."""
    plain = [key for key, value in item.items() if not _is_nested(value)]
    code = next((key for key in plain if role(key) in ("id", "code")), None)
    about = next((key for key in plain if role(key) in names.DESCRIPTIONS), None)
    node = Node(path, *("" if key is None else show_value(item[key]) for key in (code, about)))
    asides = [key for key in item if (code or about) and names.OTHER.fullmatch(role(key))]
    return node, {key: value for key, value in item.items() if key not in (code, about, *asides)}
