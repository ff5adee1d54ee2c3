"""An OpenAI-compatible chat endpoint on the loopback interface. The fixture `chat` is a fresh one."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Raw:
    """A response other than a chat completion."""

    status: int
    body: bytes = b"{}"
    headers: dict = field(default_factory=dict)


class LoopbackChat(ThreadingHTTPServer):
    """Attributes:
    answer: From a prompt to the reply's content, or to a `Raw` response.
    requests: Each one's path, headers and body so far.
    closing: Set at the end of the test. An `answer` that waits for it never comes in time.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/v1"
        self.answer = lambda prompt: '{"name": "Fresh fruit", "description": "People list what they eat."}'
        self.requests, self.closing = [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.answer(body["messages"][-1]["content"])
        if not isinstance(reply, Raw):
            choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": reply}}
            reply = Raw(200, json.dumps({"choices": [choice]}).encode())
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def chat(monkeypatch):
    for name in ("CONTRASORT_NAMER_KEY", "CONTRASORT_NAMER_TIMEOUT"):
        monkeypatch.delenv(name, raising=False)
    with LoopbackChat() as server:
        yield server
