"""Checks the fields of a request."""

from collections.abc import Mapping
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.tables import clean_text
from contrasort.trainers.clustering.seeds import MAX_NAME_LENGTH

Request = Mapping[str, Any]
TEXT_LENGTH = 20_000  # Of a row that is asked about.


class OutOfStep(InputError):
    """The request is well formed, but the review has moved on, or is busy."""


def action(request: Request, *known: str) -> str:
    if request.get("do") not in known:
        raise InputError(f"`do` must be one of {', '.join(known)}.")
    return str(request["do"])


def rows(request: Request, count: int) -> list[int]:
    given = request.get("rows")
    if not (
        isinstance(given, list) and given and all(type(row) is int and 0 <= row < count for row in given)
    ):
        raise InputError(f"`rows` must be a list of rows, each from 0 to {count - 1}.")
    return sorted(set(given))


def text(request: Request, field: str) -> str:
    if not isinstance(request.get(field), str):
        raise InputError(f"`{field}` must be a name.")
    return str(request[field])


def new_name(given: str) -> str:
    name = clean_text(given.encode(errors="replace").decode())
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
    return name
