"""Runs a review in this process, and talks to it as its page does."""

import http.client
import json
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from contrasort.review import running

MARKUP = '</script><img id=injected src=x onerror="document.title=1">{{ 7 * 7 }}'


class Client:
    def __init__(self, address):
        self.address, self.parts = address, urlsplit(address)

    def send(self, method, path, body=None, *, headers=None, query=None):
        """The status and the body, which is parsed if it is JSON."""
        body = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        target = f"{path}?{self.parts.query if query is None else query}"
        with closing(http.client.HTTPConnection(self.parts.netloc, timeout=120)) as connection:
            connection.request(method, target, body, {"Content-Type": "application/json", **(headers or {})})
            response = connection.getresponse()
            content = response.read()
        is_json = response.headers.get_content_type() == "application/json"
        return response.status, json.loads(content) if is_json else content

    def get(self, path):
        status, content = self.send("GET", path)
        assert status == 200, content
        return content

    def post(self, path, **body):
        status, content = self.send("POST", path, body)
        assert status == 200, content
        return content

    def settled(self):
        while (state := self.get("/state"))["learning"]:
            time.sleep(0.01)
        return state

    def answer(self, do, **fields):
        self.post("/answer", do=do, **fields)
        return self.settled()

    def undo(self):
        self.post("/undo", id=self.get("/state")["undo"]["id"])
        return self.settled()

    def names(self):
        """The name of each row's cluster; "" for none."""
        changes = self.get("/changes")
        return [[*changes["names"], ""][cluster] for cluster in changes["cluster"]]


@contextmanager
def reviewing(folder, **options):
    with running(folder, **options) as address:
        yield Client(address)
