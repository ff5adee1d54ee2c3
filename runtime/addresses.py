"""Endpoint URLs, in which any part but the host may be an API key. Light to import."""

import ipaddress
import re
from contextlib import suppress
from typing import Any, Self

HIDDEN = "/<hidden>"
_PARTS = re.compile(r"\s*(\w+://)(?:[^/?#]*@)?([^/?#]*)(.*)", re.DOTALL)
_PLAIN_PATH = re.compile(r"(/(v\d+(beta)?|api|openai|chat|completions))*/?\s*")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_loopback or address.is_unspecified
    return f".{host.rstrip('.')}".lower().endswith(".localhost")


class Url(str):
    """A URL string whose `repr` and pickle hide anything that could be an API key."""

    def _shown(self) -> str:
        parts = _PARTS.match(self)
        if parts is None or not re.fullmatch(r"[^:]*(:\d+)?|\[.*", parts[2]):
            return "http://" + HIDDEN
        is_plain = "@" not in self and _PLAIN_PATH.fullmatch(parts[3])
        return "".join(parts.groups()) if is_plain else parts[1] + parts[2] + HIDDEN

    def __repr__(self) -> str:
        return repr(self._shown())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._shown(),)

    def __deepcopy__(self, _: object) -> Self:
        return self
