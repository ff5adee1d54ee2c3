import base64
import logging
import threading

import numpy as np
import pytest

from contrasort import InputError
from contrasort.naming import endpoint as namer_endpoint
from contrasort.naming.base import Named
from contrasort.naming.opening import open_namer
from support.chat import LoopbackChat, Raw, chat  # noqa: F401

# ruff: noqa: F811


def name(namer, count=1):
    texts = [f"apple of sort {group}" for group in range(count)]
    return namer.name_groups(texts, np.arange(count), [["apple"]] * count, range(count))


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the namer would have slept."""
    asked = []
    monkeypatch.setattr(namer_endpoint, "sleep", asked.append)
    return asked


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


def test_another_host_is_announced_as_a_warning(chat, caplog, monkeypatch):
    monkeypatch.setattr(namer_endpoint, "is_loopback", lambda host: False)
    open_namer(chat.url)

    assert warnings(caplog)[0].endswith(f"to {chat.host}, unencrypted.")


@pytest.mark.parametrize(
    ("given", "route"),
    [("", "/v1"), ("/v1/", "/v1"), ("/v1beta/openai", "/v1beta/openai"), ("/a/chat/completions", "/a")],
)
def test_the_route_follows_the_base_url(chat, given, route):
    name(open_namer(f"http://{chat.host}{given}"))

    assert chat.requests[0][0] == f"{route}/chat/completions"


@pytest.mark.parametrize("key", ["", "own-key"])
def test_only_its_own_key_is_sent(chat, monkeypatch, key):
    for variable, value in {
        "HF_TOKEN": "hf_secret",
        "OPENAI_API_KEY": "secret",
        namer_endpoint.KEY: key,
    }.items():
        monkeypatch.setenv(variable, value)

    name(open_namer(chat.url))

    headers = chat.requests[0][1]
    assert headers["Authorization"] == f"Bearer {key or 'none'}"
    assert "secret" not in str(headers)


def test_no_key_is_logged_by_any_library(chat, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "huggingface_hub")
    monkeypatch.setenv(namer_endpoint.KEY, "secret1")
    chat.answer = lambda prompt: Raw(401, b'{"error": "secret1 is wrong"}')

    assert name(open_namer(f"http://me:secret2@{chat.host}/secret3/v1?key=secret4")) == {}

    path, headers, _ = chat.requests[0]
    assert path == "/secret3/v1/chat/completions?key=secret4"
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"me:secret2"
    assert "status 401" in caplog.text and "secret" not in caplog.text


def test_four_requests_run_at_once_and_each_reply_reaches_its_group(chat):
    together = threading.Barrier(4, timeout=20)

    def answer(prompt):
        together.wait()
        return f"Sort {prompt.partition('of sort ')[2][0]}"

    chat.answer = answer

    assert name(open_namer(chat.url), 8) == {group: Named(f"Sort {group}") for group in range(8)}


def test_a_short_retry_after_is_honoured(chat, waits):
    replies = iter([Raw(429, headers={"Retry-After": "2"}), Raw(503), "Apples"])
    chat.answer = lambda prompt: next(replies)

    assert name(open_namer(chat.url)) == {0: Named("Apples")}
    assert waits == [2, 0.75]


def test_a_model_that_refuses_a_temperature_is_asked_without(chat):
    chat.answer = lambda prompt: Raw(400) if "temperature" in chat.requests[-1][2] else "Apples"

    assert name(open_namer(chat.url)) == {0: Named("Apples")}


@pytest.mark.parametrize(
    ("response", "requests", "reason"),
    [
        (Raw(429, headers={"Retry-After": "1"}), 16, "rate limit"),
        (Raw(429, headers={"Retry-After": "3600"}), 4, "rate limit"),
        (Raw(500, b"[]"), 16, "status 500"),
        (Raw(401), 4, "CONTRASORT_NAMER_KEY"),
        (Raw(404), 4, "status 404"),
        (Raw(200, b"<html>Log in</html>"), 4, "no chat completion"),
        (Raw(200, b'{"choices": []}'), 4, "no chat completion"),
        (Raw(200, b"{", {"Content-Length": "99"}), 4, "connection"),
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
    monkeypatch.setenv(namer_endpoint.TIMEOUT, "0.2")
    chat.answer = lambda prompt: chat.closing.wait() and "Too late"

    assert name(open_namer(chat.url), 200) == {}
    assert "timed out after 0.2 seconds" in warnings(caplog)[0]
    assert len(chat.requests) <= 4


def test_a_refusal_costs_only_its_own_group(chat, caplog):
    chat.answer = lambda prompt: None if "sort 1" in prompt else Raw(400) if "sort 2" in prompt else "Apples"

    assert list(name(open_namer(chat.url), 6)) == [0, 3, 4, 5]
    assert len(warnings(caplog)) == 1


@pytest.mark.parametrize("url", ["ftp://me:secret@HOST/v1", "http://me:secret/v1", "http:///secret"])
def test_a_bad_url_is_refused_unquoted(chat, url):
    with pytest.raises(InputError, match="no valid http") as refusal:
        open_namer(url.replace("HOST", chat.host))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("variable", "value"), [(namer_endpoint.KEY, "a\nb"), (namer_endpoint.TIMEOUT, "soon")]
)
def test_a_bad_variable_is_refused(chat, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        open_namer(chat.url)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_nothing_for_this_machine_goes_through_a_proxy_and_any_other_is_named(
    chat, caplog, monkeypatch, variable
):
    with LoopbackChat() as proxy:
        for unset in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
            monkeypatch.delenv(unset, raising=False)
        monkeypatch.setenv(variable, f"http://me:secret@{proxy.host}")
        assert name(open_namer(chat.url)) and not proxy.requests

        monkeypatch.setattr(namer_endpoint, "is_loopback", lambda host: False)
        assert name(open_namer(chat.url)) and len(proxy.requests) == len(chat.requests) == 1
    assert f"through the proxy {proxy.host}." in caplog.text and "secret" not in caplog.text


def test_a_redirect_is_not_followed(chat, caplog):
    with LoopbackChat() as other:
        chat.answer = lambda prompt: Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        assert name(open_namer(chat.url)) == {} and not other.requests
    assert "it redirects" in caplog.text
