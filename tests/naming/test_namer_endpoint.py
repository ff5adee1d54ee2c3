import logging
import threading

import numpy as np
import pytest

from contrasort.naming.base import Named
from contrasort.naming.opening import open_namer
from support.chat import Raw, chat, waits  # noqa: F401

# ruff: noqa: F811


def name(namer, count=1):
    texts = [f"apple of sort {group}" for group in range(count)]
    return namer.name_groups(texts, np.arange(count), [["apple"]] * count, range(count))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_it_says_what_it_sends_and_then_names_and_describes(chat, caplog):
    caplog.set_level(logging.INFO, "contrasort")
    namer = open_namer(chat.url, model="org/small", instruction="Answer in Spanish")
    assert (
        f"up to 8 texts of each group, cut to 300 characters, and 8 keywords to {chat.host}." in caplog.text
    )
    assert not chat.requests

    texts = [f"{row} pear " + "x" * 400 for row in range(20)] + ["secret of another group"]
    names = namer.name_groups(texts, np.array([0] * 20 + [1]), [["pear"], ["secret"]], [0])

    assert names == {0: Named("Fresh fruit", "People list what they eat.")}
    ((path, _, body),) = chat.requests
    prompt = body["messages"][0]["content"]
    assert (path, body["model"]) == ("/v1/chat/completions", "org/small")
    assert [len(line) for line in prompt.splitlines() if line.startswith("- ")] == [302] * 8
    assert "Answer in Spanish" in prompt and "secret" not in prompt
    assert not warnings(caplog)


def test_four_requests_run_at_once_and_each_reply_reaches_its_group(chat):
    together = threading.Barrier(4, timeout=20)

    def answer(prompt):
        together.wait()
        return f"Sort {prompt.partition('of sort ')[2][0]}"

    chat.answer = answer

    assert name(open_namer(chat.url), 8) == {group: Named(f"Sort {group}") for group in range(8)}


@pytest.mark.parametrize(
    ("response", "requests", "reason"),
    [
        (Raw(429, headers={"Retry-After": "1"}), 11, "rate limit"),
        (Raw(429, headers={"Retry-After": "3600"}), 4, "quota"),
        (Raw(500, b"[]"), 8, "status 500"),
        (Raw(401), 4, "CONTRASORT_NAMER_KEY"),
        (Raw(404), 4, "--namer-model"),
        (Raw(200, b"<html>Log in</html>"), 4, "no chat completion"),
        (Raw(200, b'{"choices": []}'), 4, "no chat completion"),
        (Raw(200, b"{", {"Content-Length": "99"}), 8, "connection"),
    ],
)
def test_a_failing_endpoint_is_given_up_after_one_round(chat, caplog, waits, response, requests, reason):
    chat.answer = lambda prompt: response
    namer = open_namer(chat.url)

    assert name(namer, 200) == {}
    (warning,) = warnings(caplog)
    assert "200 of 200" in warning and reason in warning
    assert name(namer, 5) == {}
    assert len(chat.requests) == requests


def test_a_silent_endpoint_costs_one_timeout(chat, caplog, monkeypatch):
    monkeypatch.setenv("CONTRASORT_NAMER_TIMEOUT", "0.2")
    chat.answer = lambda prompt: chat.closing.wait() and "Too late"

    assert name(open_namer(chat.url), 200) == {}
    assert "timed out after 0.2 seconds" in warnings(caplog)[0]
    assert len(chat.requests) <= 4


def test_a_refusal_costs_only_its_own_group(chat, caplog):
    chat.answer = lambda prompt: None if "sort 1" in prompt else Raw(400) if "sort 2" in prompt else "Apples"

    assert list(name(open_namer(chat.url), 6)) == [0, 3, 4, 5]
    assert len(warnings(caplog)) == 1
