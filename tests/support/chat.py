"""An OpenAI-compatible chat endpoint on the loopback interface. The fixture `chat` is a fresh one."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@dataclass
class Raw:
    """A response, byte for byte."""

    status: int
    body: bytes = b"{}"
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", **usage):
    choice = {
        "index": 0,
        "finish_reason": finish_reason,
        "message": {"role": "assistant", "content": content},
    }
    return Raw(200, json.dumps({"choices": [choice], "usage": usage or None}).encode())


def error(status, message, **fields):
    return Raw(status, json.dumps({"error": {"message": message, **fields}}).encode())


def rows_in(prompt):
    """The ids and texts in a teacher's prompt."""
    listed = prompt.rpartition("\nRows:\n")[2].rpartition("\n\n")[0]
    return {row["id"]: row["text"] for row in json.loads(listed)}


def labelling(label_of_text):
    """An `answer` for a teacher. A label is a name, "A > B", a list of those, or None for no entry."""

    def answer(prompt):
        labels = {number: label_of_text(text) for number, text in rows_in(prompt).items()}
        return json.dumps({number: label for number, label in labels.items() if label is not None})

    return answer


def teacher_server(label_of_text):
    """A `LoopbackChat` that labels rows, and gives a namer its usual reply. Use it in a `with` block."""
    server = LoopbackChat()
    name, label = server.answer, labelling(label_of_text)
    server.answer = lambda prompt: label(prompt) if "\nRows:\n" in prompt else name(prompt)
    return server


class LoopbackChat(ThreadingHTTPServer):
    """Attributes:
    answer: From a prompt to the reply's content, or to a `Raw` response.
    models: The response to a request for the list of models.
    no_messages: The response to a chat without messages.
    requests: The path, headers and body of each chat with messages so far.
    closing: Set at the end of the test. An `answer` that waits for it never comes in time.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/v1"
        self.answer = lambda prompt: '{"name": "Fresh fruit", "description": "People list what they eat."}'
        self.models, self.no_messages = Raw(200, b'{"data": []}'), Raw(400)
        self.requests, self.closing = [], threading.Event()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for _, _, body in self.requests]

    @property
    def texts(self):
        """Each row that a teacher was sent, as often as it was."""
        return [text for prompt in self.prompts if "\nRows:\n" in prompt for text in rows_in(prompt).values()]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(self.server.models)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not body["messages"]:
            return self._send(self.server.no_messages)
        self.server.requests.append((self.path, self.headers, body))
        reply = self.server.answer(body["messages"][-1]["content"])
        self._send(reply if isinstance(reply, Raw) else completion(reply))

    def _send(self, reply):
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


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    asked = []
    monkeypatch.setattr("contrasort.runtime.chat.sleep", asked.append)
    return asked
