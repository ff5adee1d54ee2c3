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

from huggingface_hub import InferenceClient, is_offline_mode

from contrasort.configuration.errors import InputError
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
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
# These log each request's whole URL.
_CLIENT_LOGGERS = ("httpx", "httpx2", "huggingface_hub.utils._http")
_REMEDIES = {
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
        if is_offline_mode():
            raise InputError("Offline mode stops every request, also to --namer. Unset HF_HUB_OFFLINE.")
        self._host, self._model, self._seconds = parts.netloc.rpartition("@")[2], model, _seconds()
        self._late = Failure(f"{self._host} timed out after {self._seconds:g} seconds; {TIMEOUT} allows more")
        path = parts.path.rstrip("/").removesuffix(_ROUTE) if parts.path.strip("/") else "/v1"
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode()
        self._client = InferenceClient(
            base_url=parts._replace(netloc=self._host, path=path + _ROUTE, fragment="").geturl(),
            api_key=_key() or "none",  # Given none, the client would send the user's Hugging Face token.
            headers={"authorization": f"Basic {base64.b64encode(login).decode()}"} if login != b":" else None,
            timeout=self._seconds,
        )
        # Python shows only warnings by default, and texts must not leave the machine unannounced.
        leaves = parts.hostname not in _THIS_MACHINE
        logger.log(
            logging.WARNING if leaves else logging.INFO,
            "The namer will send %s to %s%s.",
            *(SENT, self._host, ", unencrypted" if leaves and parts.scheme == "http" else ""),
        )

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
            try:
                messages = [{"role": "user", "content": prompt}]
                return (
                    self._client.chat_completion(messages, model=self._model, **options)
                    .choices[0]
                    .message.content
                )
            except Exception as error:  # A malformed reply raises almost any type.
                # The client can fail on an error's body, and then only the earlier error has the response.
                response = getattr(error, "response", getattr(error.__context__, "response", None))
                if response is None:
                    return self._failure(error)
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

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, TimeoutError):
            return self._late
        # By name, because the HTTP library differs between versions of huggingface_hub.
        if any(base.__name__ == "TransportError" for base in type(error).__mro__):
            return Failure(f"the connection to {self._host} failed")
        return Failure(f"{self._host} sent no chat completion; check the URL, which usually ends in /v1")


def _split(url: str) -> SplitResult:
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

    for name in _CLIENT_LOGGERS:
        logging.getLogger(name).addFilter(is_of_another)
    try:
        yield
    finally:
        for name in _CLIENT_LOGGERS:
            logging.getLogger(name).removeFilter(is_of_another)
