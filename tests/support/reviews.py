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
        content = json.loads(content) if is_json else content
        if is_json and "questions" in content:  # The page shows the first.
            content["question"] = next(iter(content["questions"]), None)
        return response.status, content

    def get(self, path):
        status, content = self.send("GET", path)
        assert status == 200, content
        return content

    def post(self, path, **body):
        status, content = self.send("POST", path, body)
        assert status == 200, content
        return content

    def settled(self, mode=""):
        while (state := self.send("GET", "/state", query=f"{self.parts.query}&mode={mode}")[1])["busy"]:
            time.sleep(0.01)
        return state

    def group_keys(self):
        return {group["name"]: group["key"] for group in self.get("/sorting")["groups"]}

    def answer(self, rows, *names, wait=True, **fields):
        """Give the rows these groups. With none, take their answers back."""
        state = self.post("/step", do="answer", rows=rows, labels=[list(names)], **fields)
        return self.settled() if wait else state

    def edit(self, do, *names, to=None, wait=True):
        """Rename, merge, split or remove the groups with these names."""
        keys = self.group_keys()
        state = self.post(
            "/step", do=do, groups=[keys[name] for name in names], to=keys[to] if do == "merge" else to
        )
        return self.settled() if wait else state

    def undo(self, verb="undo"):
        self.post(f"/{verb}", id=self.get("/state")[verb]["id"])
        return self.settled()

    def names(self):
        """Each row's label, as the sheet would have it."""
        sorting = self.get("/sorting")
        labels = [" | ".join(sorting["groups"][at]["name"] for at in label) for label in sorting["labels"]]
        return [labels[code] for code in sorting["codes"]]


@contextmanager
def reviewing(folder, **options):
    with running(folder, **options) as address:
        yield Client(address)
