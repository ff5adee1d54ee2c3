"""What a chat endpoint's response means: a reply, or a failure and its cause."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

import httpx2

from contrasort.runtime.endpoint import KEY, Endpoint

# Gemini refuses a key with status 400, and Anthropic an empty account.
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (not valid|expired)|pass a valid API key")
_NO_QUOTA = re.compile(r'insufficient_quota|credit balance is too low|"quotaId":\s*"\w*PerDay')
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long|Request too large", re.IGNORECASE)
_DELAY = re.compile(r'"retryDelay":\s*"(\d+\.?\d*)s|(?:retry|try again) in (\d+\.?\d*)s')
_OPTIONS = {"temperature": "temperature", "response_format": "response_format|schema|grammar"}
# Ollama silently cuts a prompt down to its context. The only sign is a count of just that many tokens.
_CONTEXTS = (2048, 4096, 8192)
LONGEST_WAIT = 150


class Cause(Enum):
    KEY = auto()
    SETUP = auto()  # The URL, the model or the account. No retry helps.
    UNREACHABLE = auto()
    BUSY = auto()
    BROKEN = auto()  # A server error or a lost connection.
    LATE = auto()
    TOO_LONG = auto()
    REFUSED = auto()  # This request, for its content or an option.


@dataclass(frozen=True)
class Reply:
    """A model's reply. Token counts are 0 if the server gives none.

    Attributes:
        cut: Whether the model was stopped before the end of its reply.
        prompt_cut: Whether the server seems to have dropped a part of the prompt.
    """

    text: str
    prompt_tokens: int = 0
    reply_tokens: int = 0
    cut: bool = False
    prompt_cut: bool = False


@dataclass(frozen=True)
class Failure:
    """Why no reply came. It never quotes an error, which may hold a key.

    Attributes:
        wait: The seconds that the server asks for.
        options: The request options that the server's error mentions.
    """

    reason: str
    cause: Cause = Cause.SETUP
    wait: float = 0
    options: frozenset[str] = frozenset()


def read_response(response: httpx2.Response, endpoint: Endpoint) -> Reply | Failure:
    if response.status_code != 200:
        body = response.text
        wait = _wait(response.headers.get("retry-after", ""), body)
        cause, remedy = _diagnosis(response.status_code, body, wait, endpoint.role)
        options = frozenset(name for name, words in _OPTIONS.items() if re.search(words, body, re.IGNORECASE))
        reason = f"{endpoint.host} answered with status {response.status_code}; {remedy}"
        return Failure(reason, cause, wait, options)
    try:
        completion = response.json()
        choice, usage = completion["choices"][0], completion.get("usage") or {}
        return Reply(
            _text(choice["message"].get("content")),
            int(usage.get("prompt_tokens") or 0),
            int(usage.get("completion_tokens") or 0),
            choice.get("finish_reason") == "length",
            completion.get("system_fingerprint") == "fp_ollama" and usage.get("prompt_tokens") in _CONTEXTS,
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        return Failure(f"{endpoint.host} sent no chat completion; check the URL, which usually ends in /v1")


def _text(content: object) -> str:
    """Content is a string, or a list of parts, of which some may be reasoning."""
    if isinstance(content, list):
        return "".join(map(_text, content))
    if isinstance(content, dict) and content.get("type", "text") in ("text", "output_text"):
        return _text(content.get("text"))
    return content if isinstance(content, str) else ""


def _diagnosis(status: int, body: str, wait: float, role: str) -> tuple[Cause, str]:
    if 300 <= status < 400:
        return Cause.SETUP, f"it redirects, so give --{role} the address that it leads to"
    if status in (401, 403) or _BAD_KEY.search(body):
        return Cause.KEY, f"set {KEY} to a key that it accepts"
    if status == 402 or _NO_QUOTA.search(body) or (status == 429 and wait > LONGEST_WAIT):
        return Cause.SETUP, "its quota or credit is used up, so add to it or wait until it renews"
    if status == 413 or _TOO_LONG.search(body):
        return Cause.TOO_LONG, "the prompt is too long, so give the model a larger context"
    if status == 429:
        return Cause.BUSY, "its rate limit is still reached, so try again later"
    if status in (503, 529):
        return Cause.BUSY, "it is overloaded, so try again later"
    if status in (408, 500, 502, 504):
        return Cause.BROKEN, f"check the server and --{role}-model"
    if status in (400, 422):
        return Cause.REFUSED, f"check --{role}-model"
    return Cause.SETUP, f"check --{role}-model and the URL, which usually ends in /v1"


def _wait(header: str, body: str) -> float:
    """From `Retry-After`, which holds seconds or a date; or from the error, where Gemini puts it."""
    with suppress(ValueError):
        return float(header) if math.isfinite(float(header)) else 0
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    delay = _DELAY.search(body)
    return float(delay[1] or delay[2]) if delay else 0
