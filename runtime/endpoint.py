"""Where a chat endpoint is, and how requests reach it: its URL, key, proxy and timeout."""

import base64
import ipaddress
import logging
import math
import os
import threading
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from contrasort.configuration.errors import InputError
from contrasort.runtime.addresses import HIDDEN, Url, is_loopback

logger = logging.getLogger(__name__)

KEY = "CONTRASORT_NAMER_KEY"
TIMEOUT = "CONTRASORT_NAMER_TIMEOUT"
_SECONDS = 60
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")


class Endpoint:
    """A chat endpoint. Messages name only its host, since the rest of a URL may contain an API key.

    Args:
        role: "namer" or "teacher", which is also the name of the flag that gave the URL.
    """

    def __init__(self, url: str, role: str) -> None:
        self.role, self._url, self.seconds = role, Url(url), _seconds()
        self.host = self._parts().netloc.rpartition("@")[2]
        self.transport()  # To refuse a bad key or proxy before any work.

    def announce(self, what: str) -> None:
        parts = self._parts()
        leaves, proxy = not is_loopback(parts.hostname or ""), _proxy(parts)
        # Python shows only warnings by default, and texts must not leave the machine unannounced.
        logger.log(
            logging.WARNING if leaves else logging.INFO,
            "For the %s, contrasort will send %s to %s%s%s.",
            *(self.role, what, self.host, ", unencrypted" if leaves and parts.scheme == "http" else ""),
            f", through the proxy {proxy.rpartition('@')[2].rpartition('//')[2].strip('/')}" if proxy else "",
        )

    def transport(self) -> httpx2.AsyncBaseTransport:
        parts = self._parts()
        path = parts.path.rstrip("/").removesuffix("/chat/completions") if parts.path.strip("/") else "/v1"
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
        key = _key() or "none"
        authorization = f"Basic {base64.b64encode(login).decode()}" if login != b":" else f"Bearer {key}"
        try:
            return _Transport(parts._replace(netloc=self.host, path=path, fragment=""), authorization)
        except (ValueError, ImportError, OSError, httpx2.InvalidURL):  # These may quote a proxy's password.
            raise InputError(
                f"Cannot set up a connection to {self.host}. Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and "
                "SSL_CERT_FILE. A SOCKS proxy needs `pip install socksio`."
            ) from None

    def _parts(self) -> SplitResult:
        if self._url.endswith(HIDDEN):
            raise InputError(
                f"A pickle leaves out any key in the URL of --{self.role}. Set that again, or use {KEY}."
            )
        with suppress(ValueError, httpx2.InvalidURL):  # Their messages quote a part of the URL.
            parts = urlsplit(self._url.strip())
            if parts.scheme in ("http", "https") and parts.port != 0 and httpx2.URL(parts.geturl()).host:
                return parts
        raise InputError(
            f"--{self.role} is no valid http or https URL. Give one like http://localhost:11434/v1."
        )


class _Transport(httpx2.AsyncHTTPTransport):
    """Adds the base URL and the key last, since the layers above log each request's whole URL.

    It also drops the headers that the `openai` package takes from `OPENAI_*` variables.
    """

    def __init__(self, base: SplitResult, authorization: str) -> None:
        super().__init__(proxy=_proxy(base))
        self._base, self._authorization = base, authorization

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: request.headers[name] for name in _PLAIN_HEADERS if name in request.headers}
        addressed = httpx2.Request(
            request.method,
            self._base._replace(path=self._base.path + request.url.path).geturl(),
            headers={**headers, "Authorization": self._authorization},
            content=request.content,
            extensions=request.extensions,
        )
        return await super().handle_async_request(addressed)


def _proxy(url: SplitResult) -> str | None:
    host, proxies = url.hostname or "", getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or is_loopback(host) or proxy_bypass(f"{host}:{url.port}" if url.port else host):
        return None
    for network in proxies.get("no", "").split(","):  # urllib reads no range, such as 10.0.0.0/8.
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(network.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _key() -> str:
    key = os.environ.get(KEY, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY} holds a character that no key has, such as a line break. Set it again.")
    return key


def _seconds() -> float:
    try:
        seconds = float(os.environ.get(TIMEOUT) or _SECONDS)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= threading.TIMEOUT_MAX:
        raise InputError(f"{TIMEOUT} must be a number of seconds above 0; got {os.environ[TIMEOUT]!r}.")
    return seconds
