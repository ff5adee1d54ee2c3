"""Sends single requests through the `openai` package, which takes a second to import."""

from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx2
import openai
from anyio.from_thread import BlockingPortal, start_blocking_portal

from contrasort.runtime.endpoint import Endpoint
from contrasort.runtime.responses import Cause, Failure, Reply, read_response

_CONNECTING_SECONDS = 10


class Connection:
    """Runs requests in a background event loop, so that cancelling one disconnects and frees the server."""

    def __init__(self, endpoint: Endpoint, client: openai.AsyncOpenAI, portal: BlockingPortal) -> None:
        self._endpoint, self._client, self._portal = endpoint, client, portal

    def complete(self, model: str | None, messages: list[Any], **options: Any) -> Future[Reply | Failure]:
        create = self._client.chat.completions.with_raw_response.create
        named: Any = model or openai.omit  # A server with one model needs no name.
        return self._portal.start_task_soon(
            self._send, partial(create, model=named, messages=messages, stream=False, **options)
        )

    def list_models(self) -> Future[Reply | Failure]:
        return self._portal.start_task_soon(self._send, self._client.models.with_raw_response.list)

    async def _send(self, request: Callable[[], Awaitable[Any]]) -> Reply | Failure:
        try:
            response = (await request()).http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.APIConnectionError, OSError) as error:
            lost = isinstance(
                error.__cause__, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError
            )
            remedy = (
                "check that the server's certificate is trusted, or name it in SSL_CERT_FILE"
                if "CERTIFICATE_VERIFY_FAILED" in str(error.__cause__)
                else f"check that the server is running, and the URL of --{self._endpoint.role}"
            )
            reason = f"the connection to {self._endpoint.host} failed; {remedy}"
            return Failure(reason, Cause.BROKEN if lost else Cause.UNREACHABLE)
        return read_response(response, self._endpoint)


@contextmanager
def connect(endpoint: Endpoint) -> Iterator[Connection]:
    client = openai.AsyncOpenAI(
        base_url=f"http://{endpoint.host}",  # The transport puts in the real URL and key.
        api_key="none",
        max_retries=0,  # The package would retry an empty account, and reads no delay in an error's body.
        timeout=httpx2.Timeout(None, connect=min(endpoint.seconds, _CONNECTING_SECONDS)),
        # Texts go only to the host that was announced.
        http_client=httpx2.AsyncClient(
            transport=endpoint.transport(), follow_redirects=False, trust_env=False
        ),
    )
    with start_blocking_portal() as portal:
        try:
            yield Connection(endpoint, client, portal)
        finally:
            portal.call(client.close)
