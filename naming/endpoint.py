"""Names groups through an OpenAI-compatible endpoint."""

import base64
import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic, sleep
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import requests
from requests.utils import get_environ_proxies, select_proxy

from contrasort.configuration.errors import InputError
from contrasort.naming.addresses import HIDDEN, is_loopback
from contrasort.naming.chat import SENT, ChatNamer, Failure

logger = logging.getLogger(__name__)

KEY = "CONTRASORT_NAMER_KEY"
TIMEOUT = "CONTRASORT_NAMER_TIMEOUT"
_SECONDS = 60
_ATTEMPTS = 4
_LONGEST_WAIT = 15
_FIRST_WAIT = 0.25
_BUSY = (429, 500, 502, 503, 504)
_ROUTE = "/chat/completions"
_CLIENT_LOGGER = logging.getLogger("urllib3.connectionpool")  # It logs each request's whole URL.
_REMEDIES = {
    **dict.fromkeys((301, 302, 307, 308), "it redirects, so give --namer the address that it leads to"),
    400: "check --namer-model",
    401: f"set {KEY} to its key",
    403: f"check the key in {KEY}",
    404: "check --namer-model and the URL, which usually ends in /v1",
    429: "its rate limit or quota is reached",
}


class EndpointNamer(ChatNamer):
    """Messages name only the host, since the rest of a URL may hold a key."""

    def __init__(self, url: str, model: str | None, instruction: str) -> None:
        super().__init__(instruction)
        parts = _split(url)
        self._host, self._model, self._seconds = parts.netloc.rpartition("@")[2], model, _seconds()
        self._late = Failure(f"{self._host} timed out after {self._seconds:g} seconds; {TIMEOUT} allows more")
        path = parts.path.rstrip("/").removesuffix(_ROUTE) if parts.path.strip("/") else "/v1"
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
        self._url = parts._replace(netloc=self._host, path=path + _ROUTE, fragment="").geturl()
        key = _key() or "none"
        self._authorization = (
            f"Basic {base64.b64encode(login).decode()}" if login != b":" else f"Bearer {key}"
        )
        leaves = not is_loopback(parts.hostname or "")
        proxy = select_proxy(self._url, get_environ_proxies(self._url)) if leaves else None
        self._proxies = dict.fromkeys(("http", "https", "all"), proxy)
        # Python shows only warnings by default, and texts must not leave the machine unannounced.
        logger.log(
            logging.WARNING if leaves else logging.INFO,
            "The namer will send %s to %s%s%s.",
            *(SENT, self._host, ", unencrypted" if leaves and parts.scheme == "http" else ""),
            f", through the proxy {proxy.rpartition('@')[2].rpartition('//')[2].strip('/')}" if proxy else "",
        )

    def _authorize(self, request: Any) -> Any:
        """Given no such function, requests would send a login from `.netrc`."""
        request.headers["Authorization"] = self._authorization
        return request

    def _ask(self, prompts: Sequence[str]) -> list[object]:
        replies: list[object] = [self._late] * len(prompts)
        deadline = monotonic() + self._seconds

        def ask(place: int) -> None:
            replies[place] = self._reply(prompts[place], deadline)

        # Daemons, unlike a pool's threads, hold up neither Ctrl-C nor the end of a run if a reply trickles.
        threads = [threading.Thread(target=ask, args=(place,), daemon=True) for place in range(len(prompts))]
        with _unlogged(self._host):
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join(deadline - monotonic())
        return list(replies)

    def _reply(self, prompt: str, deadline: float) -> object:
        options: dict[str, Any] = {"temperature": 0}
        for attempt in range(_ATTEMPTS):
            body = {"model": self._model, "messages": [{"role": "user", "content": prompt}], **options}
            try:
                response = requests.post(
                    self._url,
                    json={name: value for name, value in body.items() if value is not None},
                    auth=self._authorize,
                    proxies=dict(self._proxies),  # type: ignore[arg-type]
                    timeout=self._seconds,
                    allow_redirects=False,  # The texts go only to the host that was announced.
                )
                if response.status_code == 200:
                    return response.json()["choices"][0]["message"].get("content")
            except (ValueError, LookupError, TypeError, AttributeError):
                return Failure(
                    f"{self._host} sent no chat completion; check the URL, which usually ends in /v1"
                )
            except requests.Timeout:
                return self._late
            except OSError:
                return Failure(f"the connection to {self._host} failed")
            status, wait = response.status_code, _wait(response.headers, attempt)
            if status == 400 and options:  # Reasoning models refuse a temperature.
                options = {}
            elif (
                status in _BUSY
                and attempt < _ATTEMPTS - 1
                and wait <= min(_LONGEST_WAIT, deadline - monotonic())
            ):
                sleep(wait)
            else:
                break
        remedy = f"; {_REMEDIES[status]}" if status in _REMEDIES else ""
        return Failure(f"{self._host} answered with status {status}{remedy}")


def _split(url: str) -> SplitResult:
    if url.endswith(HIDDEN):
        raise InputError(f"A pickle leaves out any key in the URL of --namer. Set that again, or use {KEY}.")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    except ValueError:  # Its message quotes a part of the URL.
        pass
    raise InputError("--namer is no valid http or https URL. Give one like http://localhost:11434/v1.")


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


def _wait(headers: Any, attempt: int) -> float:
    """The seconds that the server asks for, or else an exponential back-off."""
    try:
        return max(0.0, float(headers["retry-after"]))
    except (KeyError, ValueError):
        return _FIRST_WAIT * 3**attempt


@contextmanager
def _unlogged(host: str) -> Iterator[None]:
    def is_of_another(record: logging.LogRecord) -> bool:
        return host.lower().partition(":")[0] not in record.getMessage().lower()

    _CLIENT_LOGGER.addFilter(is_of_another)
    try:
        yield
    finally:
        _CLIENT_LOGGER.removeFilter(is_of_another)
