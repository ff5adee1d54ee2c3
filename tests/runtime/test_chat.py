import base64
import json
import logging
import pickle
import signal
import threading
import time
from email.utils import formatdate

import pytest

from contrasort import InputError
from contrasort.runtime import endpoint
from contrasort.runtime.chat import ChatClient, Prompt
from contrasort.runtime.responses import Cause, Reply
from support.chat import LoopbackChat, Raw, chat, completion, error, waits  # noqa: F401

# ruff: noqa: F811


def client_of(url):
    return ChatClient(url, None, role="teacher")


def ask(client, count=1, schema=None):
    outcomes = dict(client.ask([Prompt(str(place), schema) for place in range(count)]))
    return [outcomes[place] for place in range(count)]


def in_turn(*replies):
    waiting = iter(replies)
    return lambda prompt: next(waiting)


def gemini_limit(period):
    details = [{"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProject"}]}, {"retryDelay": "41s"}]
    body = [{"error": {"message": "You exceeded your current quota.", "details": details}}]
    return Raw(429, json.dumps(body).encode())


@pytest.mark.parametrize(
    ("given", "route"),
    [("", "/v1"), ("/v1/", "/v1"), ("/v1beta/openai", "/v1beta/openai"), ("/a/chat/completions", "/a")],
)
def test_the_route_follows_the_base_url(chat, given, route):
    ask(client_of(f"http://{chat.host}{given}"))

    assert chat.requests[0][0] == f"{route}/chat/completions"
    assert "model" not in chat.requests[0][2]


@pytest.mark.parametrize("key", ["", "own-key"])
def test_only_its_own_key_is_sent(chat, monkeypatch, tmp_path, key):
    for variable in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{variable}", "secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: secret\nAuthorization: Bearer secret")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://{chat.host}/secret")
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    (tmp_path / "netrc").write_text("default login me password secret")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv(endpoint.KEY, key)

    ask(client_of(chat.url))

    path, headers, _ = chat.requests[0]
    assert headers.get_all("Authorization") == [f"Bearer {key or 'none'}"]
    assert "secret" not in f"{path} {headers}"


def test_no_key_is_in_a_log_a_failure_or_a_pickle(chat, caplog, monkeypatch):
    for logger in (None, "httpx2", "httpcore2", "openai"):
        caplog.set_level(logging.DEBUG, logger)
    monkeypatch.setenv(endpoint.KEY, "secret1")
    chat.answer = lambda prompt: error(401, "secret1 is wrong")
    client = client_of(f"http://me:secret2@{chat.host}/secret3/v1?key=secret4")
    client.endpoint.announce("texts")

    (failure,) = ask(client)

    path, headers, _ = chat.requests[0]
    assert path == "/secret3/v1/chat/completions?key=secret4"
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"me:secret2"
    assert "status 401" in failure.reason and "HTTP Request" in caplog.text
    assert "secret" not in f"{caplog.text} {failure} {pickle.dumps(client)} {vars(client.endpoint)}"


@pytest.mark.parametrize(
    "url", ["ftp://me:secret@HOST/v1", "http://me:secret/v1", "http:///secret", "http://HOST/secret\x01/v1"]
)
def test_a_bad_url_is_refused_unquoted(chat, url):
    with pytest.raises(InputError, match=r"teacher=? is no valid http") as refusal:
        client_of(url.replace("HOST", chat.host))
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(("variable", "value"), [(endpoint.KEY, "a\nb"), (endpoint.TIMEOUT, "soon")])
def test_a_bad_variable_is_refused(chat, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=variable):
        client_of(chat.url)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
def test_nothing_for_this_machine_goes_through_a_proxy_and_any_other_is_named(
    chat, caplog, monkeypatch, variable
):
    for unset in ("no_proxy", "NO_PROXY", "http_proxy", "HTTP_PROXY"):
        monkeypatch.delenv(unset, raising=False)
    with LoopbackChat() as proxy:
        monkeypatch.setenv(variable, f"http://me:secret@{proxy.host}")
        ask(client_of(chat.url))
        assert not proxy.requests

        monkeypatch.setattr(endpoint, "is_loopback", lambda host: False)
        client_of(chat.url).endpoint.announce("texts")
        ask(client_of(chat.url))
        assert len(proxy.requests) == len(chat.requests) == 1

        monkeypatch.setenv("no_proxy", "example.org, 127.0.0.0/8")
        ask(client_of(chat.url))
        assert len(chat.requests) == 2
    (warning,) = [record.getMessage() for record in caplog.records if record.levelno == logging.WARNING]
    assert warning.endswith(f"texts to {chat.host}, unencrypted, through the proxy {proxy.host}.")

    monkeypatch.delenv("no_proxy")
    monkeypatch.setenv(variable, f"ftp://me:secret@{proxy.host}")
    with pytest.raises(InputError, match="Check HTTPS_PROXY") as refusal:
        client_of(chat.url)
    assert "secret" not in str(refusal.value)


def test_a_redirect_is_not_followed(chat):
    with LoopbackChat() as other:
        chat.answer = lambda prompt: Raw(307, headers={"Location": f"{other.url}/chat/completions"})
        assert "it redirects, so give --teacher" in ask(client_of(chat.url))[0].reason
        assert not other.requests


def test_content_may_be_a_list_of_parts(chat):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    parts = [thought, {"type": "text", "text": "App"}, {"type": "text", "text": "les"}]
    chat.answer = lambda prompt: completion(parts, "length", prompt_tokens=7, completion_tokens=2)

    assert ask(client_of(chat.url)) == [Reply("Apples", 7, 2, cut=True)]


@pytest.mark.parametrize(
    ("responses", "seconds"),
    [
        ([Raw(429, headers={"Retry-After": "60"}), Raw(529)], [60, 2]),
        ([gemini_limit("Minute")], [41]),
        ([error(429, "Please try again in 6.5s.")], [6.5]),
        ([Raw(429)] * 6, [1, 2, 4, 8, 16, 32]),
        ([Raw(502), Raw(200, b"{", {"Content-Length": "99"})], [1, 2]),
    ],
)
def test_a_busy_server_is_waited_for(chat, waits, responses, seconds):
    chat.answer = in_turn(*responses, "Apples")

    assert ask(client_of(chat.url)) == [Reply("Apples")]
    assert waits == seconds


def test_retry_after_may_be_a_date(chat, waits):
    date = formatdate(time.time() + 100, usegmt=True)
    chat.answer = in_turn(Raw(503, headers={"Retry-After": date}), "Apples")

    assert ask(client_of(chat.url)) == [Reply("Apples")]
    assert 60 < waits[0] <= 100


@pytest.mark.parametrize(
    ("response", "remedy"),
    [
        (error(429, "You exceeded your current quota.", code="insufficient_quota"), "used up"),
        (gemini_limit("Day"), "used up"),
        (error(400, "Your credit balance is too low."), "used up"),
        (error(400, "API key not valid."), endpoint.KEY),
    ],
)
def test_what_no_wait_can_cure_is_not_tried_again(chat, waits, response, remedy):
    chat.answer = lambda prompt: response

    assert all(remedy in failure.reason for failure in ask(client_of(chat.url), 9))
    assert len(chat.requests) == 4 and not waits


@pytest.mark.parametrize(
    ("refused", "response", "kept"),
    [
        ("temperature", error(400, "'temperature' does not support 0."), {"response_format"}),
        ("response_format", error(400, "The schema has too many states."), {"temperature"}),
        ("response_format", error(500, "Failed to parse the grammar."), {"temperature"}),
        ("response_format", Raw(422), set()),
    ],
)
def test_a_refused_option_is_left_out_from_then_on(chat, refused, response, kept):
    chat.answer = lambda prompt: response if refused in chat.requests[-1][2] else "Apples"
    client = client_of(chat.url)

    assert [ask(client, schema={"type": "object"}) for _ in range(2)] == [[Reply("Apples")]] * 2
    assert len(chat.requests) == 3
    assert chat.requests[-1][2].keys() - {"messages", "stream"} == kept


def test_a_refused_prompt_costs_the_others_no_option(chat):
    chat.answer = in_turn(Raw(400), Raw(400), "Apples")
    client = client_of(chat.url)

    assert ask(client)[0].cause is Cause.REFUSED
    assert ask(client) == [Reply("Apples")] and "temperature" in chat.requests[-1][2]


def test_time_in_a_servers_queue_does_not_count(chat, monkeypatch):
    ask(client_of(chat.url))  # The first request imports a lot.
    monkeypatch.setenv(endpoint.TIMEOUT, "1")
    turn = threading.Lock()

    def answer(prompt):
        with turn:
            time.sleep(0.3)
        return prompt

    chat.answer = answer

    assert ask(client_of(chat.url), 4) == [Reply(str(place)) for place in range(4)]


def test_a_server_that_refuses_a_second_request_at_once_gets_one(chat, waits):
    client, refused = client_of(chat.url), iter([True] * 3 + [False] + [True])
    chat.answer = lambda prompt: Raw(503) if next(refused, False) else prompt

    assert ask(client, 4) == [Reply(str(place)) for place in range(4)]
    chat.requests.clear()
    next(client.ask([Prompt("a"), Prompt("b")]))
    assert chat.prompts == ["a"]


def test_ctrl_c_does_not_wait_for_a_reply(chat):
    def answer(prompt):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        chat.closing.wait()

    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "pthread_kill"):
        pytest.skip("needs a signal to the main thread")
    chat.answer, start = answer, time.monotonic()
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ask(client_of(chat.url))
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert time.monotonic() - start < 30


@pytest.mark.parametrize(
    ("models", "no_messages", "is_refused"),
    [(200, 400, False), (404, 400, False), (501, 400, False), (401, 400, False), (401, 401, True)],
)
def test_the_probe_refuses_only_a_key_that_cannot_chat(chat, models, no_messages, is_refused):
    chat.models, chat.no_messages = Raw(models), Raw(no_messages)

    assert bool(client_of(chat.url).probe()) == is_refused
    assert not chat.requests
