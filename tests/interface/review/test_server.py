import json
import shutil
import socket
import threading
from types import SimpleNamespace

import pytest

import contrasort
from contrasort.cli import main
from contrasort.review import serving
from contrasort.review.app import MAX_REQUEST_BYTES
from support.reviews import Client, reviewing

SPLIT = {"do": "split", "groups": [0]}


@pytest.fixture(scope="module")
def client(clustered, tmp_path_factory):
    """No test here gets an answer taken."""
    with reviewing(shutil.copytree(clustered, tmp_path_factory.mktemp("served") / "out")) as client:
        yield client
        assert client.settled()["steps"] == 0


@pytest.mark.parametrize(
    "change",
    [
        {"query": ""},
        {"query": "token=wrong"},
        {"query": "token=%C3%A9"},
        {"headers": {"Host": "example.test"}},
        {"headers": {"Host": "127.0.0.1:1"}},
        {"headers": {"Origin": "http://example.test"}},
        {"headers": {"Origin": "http://127.0.0.1:1"}},
        {"headers": {"Origin": "null"}},
    ],
    ids=str,
)
def test_other_tokens_hosts_and_origins_are_refused(client, change):
    for path in (
        "/",
        "/state",
        "/sorting",
        "/overview",
        "/image/large/0",
        "/step",
        "/undo",
        "/save",
        "/other",
    ):
        for method in ("GET", "POST"):
            status, reply = client.send(method, path, SPLIT, **change)
            assert status == 403 and list(reply) == ["error"]


def test_an_old_tab_that_is_reloaded_gets_a_page(client):
    status, page = client.send("GET", "/", query="token=old", headers={"Accept": "text/html,*/*"})
    assert status == 403 and b"<h1" in page and b"Open the address" in page


def test_it_is_on_the_loopback_address_under_either_name(client):
    host = f"localhost:{client.parts.port}"
    assert client.parts.hostname == "127.0.0.1"
    assert client.send("GET", "/", headers={"Host": host, "Origin": f"http://{host}"})[0] == 200


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "JSON object"),
        (b"{", "JSON object"),
        (b"\xff", "JSON object"),
        (b"[" * 100_000, "JSON object"),
        ([], "JSON object"),
        ({}, "`do`"),
        ({"do": ["move"]}, "`do`"),
        *(
            ({"do": "answer", "rows": rows, "labels": [[0]]}, "`rows`")
            for rows in (0, [], [-1], [122], [True], [0.5], [[]], [1, 1])
        ),
        ({"do": "answer", "rows": [121], "labels": [[0]]}, "blank"),
        ({"do": "answer", "rows": [0]}, "`labels`"),
        ({"do": "answer", "rows": [0], "labels": [[0], [1]]}, "one for each"),
        ({"do": "answer", "rows": [0], "labels": [0]}, "must be a list"),
        ({"do": "answer", "rows": [0], "labels": [[None]]}, "its key"),
        ({"do": "answer", "rows": [0], "labels": [[0, 1]]}, "only one"),
        ({"do": "answer", "rows": [0], "labels": [[" "]]}, "1 to 200"),
        ({"do": "skip", "rows": [0, 1]}, "one row"),
        ({"do": "rename", "groups": [0], "to": 1}, "`to`"),
        ({"do": "rename", "groups": [0, 1], "to": "Both"}, "one group at a time"),
        ({"do": "merge", "groups": [0], "to": 0}, "into itself"),
        ({"do": "merge", "groups": [0, 1, 2], "to": 3}, "fewer than two"),
        ({"do": "remove", "groups": [0, 1, 2]}, "fewer than two"),
        ({"do": "split"}, "`groups`"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_answer_gets_a_clear_error(client, capfd, body, words):
    status, reply = client.send("POST", "/step", body)
    assert status == 400 and words in reply["error"] and capfd.readouterr().err == ""


def test_a_bad_request_gets_a_json_error(client, capfd):
    replies = [
        client.send("GET", "/other"),
        client.send("GET", "/save"),
        client.send("POST", "/undo", {}),
        client.send("POST", "/step", SPLIT, headers={"Content-Type": "text/plain"}),
        client.send("POST", "/step", b"{}", headers={"Content-Length": str(MAX_REQUEST_BYTES + 1)}),
    ]
    assert [status for status, reply in replies if reply["error"]] == [404, 405, 400, 400, 413]
    with socket.create_connection((client.parts.hostname, client.parts.port)) as connection:
        connection.sendall(b"not a request at all HTTP/1.1\r\n\r\n")
        assert "error" in json.loads(connection.makefile("rb").read().split(b"\r\n\r\n")[-1])
    assert capfd.readouterr().err == ""


def test_what_cannot_be_served_gets_one_message_before_any_work(
    client, clusters, tmp_path, capsys, monkeypatch
):
    def refused(folder, *flags):
        assert main(["review", str(folder), "--no-browser", *flags]) == 2
        output, errors = capsys.readouterr()
        assert output == "" and len(errors.splitlines()) == 1
        return errors

    with reviewing(clusters):
        monkeypatch.setattr("contrasort.verbs.saved.Saved.load", None)
        assert "already under review" in refused(clusters)
    assert "is in use" in refused(clusters, "--port", str(client.parts.port))
    assert "needs no input" in refused(clusters, "--input", str(tmp_path))
    assert "no folder" in refused(tmp_path / "none")
    assert "holds no results" in refused(clusters / "model")
    (clusters / "assignments.csv").unlink()
    assert "no assignments.csv" in refused(clusters)
    assert not list(tmp_path.rglob("*.lock"))


def test_in_python_it_prints_and_opens_the_address_until_interrupted(clusters, capsys, caplog, monkeypatch):
    addresses, opened = [], threading.Event()

    def use_then_interrupt(seconds):
        assert opened.wait(60)
        Client(addresses[0]).edit("rename", "sky", to="Weather")
        raise KeyboardInterrupt

    monkeypatch.setattr("webbrowser.open", lambda address: (addresses.append(address), opened.set()))
    monkeypatch.setattr(serving, "time", SimpleNamespace(sleep=use_then_interrupt))
    contrasort.serve_review(str(clusters))
    assert capsys.readouterr().out.splitlines() == addresses
    assert "1 step is not in the model or the sheet yet" in caplog.text
