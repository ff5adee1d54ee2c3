"""The client for an OpenAI-compatible chat endpoint: several requests at once, with timeouts and retries."""

import logging
import threading
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from time import sleep
from typing import Any

from contrasort.runtime.endpoint import TIMEOUT, Endpoint
from contrasort.runtime.responses import LONGEST_WAIT, Cause, Failure, Reply

logger = logging.getLogger(__name__)

_AT_ONCE = 4
# Backoff doubles from one second, so six pauses outlast a per-minute rate limit.
_MOST_PAUSES = {Cause.BUSY: 6, Cause.BROKEN: 3}
_LONG_PAUSE = 5
_PROBE_SECONDS = 10


@dataclass(frozen=True)
class Prompt:
    """A user's message, and the JSON schema of the reply, for servers that can enforce one."""

    text: str
    schema: Mapping[str, Any] | None = None


@dataclass
class _Request:
    place: int
    prompt: Prompt
    left_out: set[str] = field(default_factory=set)

    def options(self) -> dict[str, Any]:
        # No limit on tokens: servers disagree on its name, and reasoning would use it up.
        options: dict[str, Any] = {"temperature": 0}
        if self.prompt.schema:
            schema = {"name": "reply", "strict": True, "schema": self.prompt.schema}
            options["response_format"] = {"type": "json_schema", "json_schema": schema}
        return {name: value for name, value in options.items() if name not in self.left_out}


class ChatClient:
    """A client that learns which options the server refuses, and lowers its concurrency when it is busy."""

    def __init__(self, url: str, model: str | None, *, role: str) -> None:
        self.endpoint, self.model = Endpoint(url, role), model
        self._at_once = _AT_ONCE
        self._refused: set[str] = set()
        self._has_replied = False

    def probe(self) -> Failure | None:
        """Check for a bad key or an unreachable server, without sending a prompt."""
        from contrasort.runtime.connection import connect

        with connect(self.endpoint) as connection:
            failure = _failure_of(connection.list_models(), self.endpoint.seconds)
            # A valid key may lack permission to list models. A chat without messages is free, and tests it.
            if failure and failure.cause is Cause.KEY:
                failure = _failure_of(connection.complete(self.model, []), self.endpoint.seconds)
        return failure if failure and failure.cause in (Cause.KEY, Cause.UNREACHABLE) else None

    def ask(self, prompts: Sequence[Prompt]) -> Iterator[tuple[int, Reply | Failure]]:
        """Yield each prompt's index and outcome, as they arrive.

        If the endpoint fails for good, running requests finish, and the rest get that failure unsent.
        """
        from contrasort.runtime.connection import connect

        waiting = deque(_Request(place, prompt) for place, prompt in enumerate(prompts))
        running: dict[Future[Reply | Failure], _Request] = {}
        pauses: list[float] = []  # Since the last reply.
        setback: Failure | None = None  # It holds back new requests.
        with connect(self.endpoint) as connection:
            try:
                while waiting or running:
                    if setback and not running:
                        if not self._pause(setback, pauses):
                            yield from [(request.place, setback) for request in waiting]
                            return
                        setback = None
                    while waiting and not setback and len(running) < self._at_once:
                        request = waiting.popleft()
                        request.left_out |= self._refused
                        messages = [{"role": "user", "content": request.prompt.text}]
                        running[connection.complete(self.model, messages, **request.options())] = request
                    for request, outcome in self._arrivals(running):
                        if isinstance(outcome, Reply):
                            self._has_replied = True
                            self._refused |= request.left_out
                            pauses.clear()
                        elif _drop_options(request, outcome):
                            waiting.appendleft(request)
                            continue
                        elif outcome.cause not in (Cause.REFUSED, Cause.TOO_LONG):
                            setback = max(setback or outcome, outcome, key=self._gravity)
                            waiting.append(request)  # Last, in case this very prompt breaks the server.
                            continue
                        yield request.place, outcome
            finally:
                for future in running:
                    future.cancel()

    def _arrivals(
        self, running: dict[Future[Reply | Failure], _Request]
    ) -> list[tuple[_Request, Reply | Failure]]:
        """Wait for any response. Each resets the timeout, so time in the server's queue does not count."""
        # A server may also share its time among the requests, and finish them all together.
        seconds = self.endpoint.seconds * (len(running) if self._has_replied else 1)
        done = wait(running, min(seconds, threading.TIMEOUT_MAX), FIRST_COMPLETED).done
        if done:
            arrived = [(running.pop(future), future.result()) for future in done]
            return sorted(arrived, key=lambda pair: pair[0].place)
        self._at_once = 1
        for future in running:
            future.cancel()
        reason = f"{self.endpoint.host} timed out after {seconds:g} seconds; {TIMEOUT} allows more"
        return [(running.pop(future), Failure(reason, Cause.LATE)) for future in list(running)]

    def _most_pauses(self, failure: Failure) -> int:
        is_restarting = failure.cause is Cause.UNREACHABLE and self._has_replied
        return _MOST_PAUSES.get(Cause.BROKEN if is_restarting else failure.cause, 0)

    def _gravity(self, failure: Failure) -> tuple[bool, float]:
        return not self._most_pauses(failure), failure.wait

    def _pause(self, failure: Failure, pauses: list[float]) -> bool:
        """Back off before a retry, and record it in `pauses`. Returns False to give up instead."""
        seconds = max(failure.wait, 2 ** len(pauses))
        if len(pauses) >= self._most_pauses(failure) or sum(pauses) + seconds > LONGEST_WAIT:
            return False
        if seconds >= _LONG_PAUSE:
            logger.info("%s is busy. Trying again in %.0f seconds.", self.endpoint.host, seconds)
        self._at_once = max(1, self._at_once // 2)
        pauses.append(seconds)
        sleep(seconds)
        return True


def _drop_options(request: _Request, failure: Failure) -> bool:
    """Leave out the options that may have caused `failure`, and say whether there were any."""
    sent = set(request.options())
    suspects = sent & failure.options if failure.cause in (Cause.REFUSED, Cause.BROKEN) else set()
    if failure.cause is Cause.REFUSED and not suspects:
        suspects = sent
    request.left_out |= suspects
    return bool(suspects)


def _failure_of(probe: Future[Reply | Failure], seconds: float) -> Failure | None:
    """A server that is slow to answer may only be busy, so that is no failure."""
    try:
        outcome = probe.result(min(seconds, _PROBE_SECONDS) * 1.2)  # After connecting has timed out.
    except TimeoutError:
        return None
    finally:
        probe.cancel()
    return outcome if isinstance(outcome, Failure) else None
