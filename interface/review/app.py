"""The review over HTTP: its routes, and whom they answer."""

import hmac
import json
import logging
import socket
from collections.abc import Callable
from functools import partial
from html import escape
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, ThreadedWSGIServer, WSGIRequestHandler

from contrasort.configuration.errors import InputError, first_line
from contrasort.review.session import Review, State
from contrasort.review.steps import OutOfStep, Request

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 2**24  # Enough to confirm a million rows at once.
IMAGE_SIDES = {"small": 320, "large": 1024}
_ERROR_PAGE = """<!doctype html>
<html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>contrasort</title>
<main style="max-width:32em;margin:20vh auto;padding:0 20px;font:16px/1.5 system-ui,sans-serif">
<h1 style="font-size:22px">This address does not open a review</h1>
<p>{message}</p><p>Any answers that you gave are kept in the folder.</p></main></html>
"""
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page carries the rest of its policy.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def make_server(review: Review, listener: socket.socket, token: str) -> BaseWSGIServer:
    host, port = listener.getsockname()
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    _guard(app, {name if port == 80 else f"{name}:{port}" for name in (host, "localhost")}, token)
    _route(app, review)
    app.register_error_handler(Exception, _explain)
    return ThreadedWSGIServer(host, port, app, handler=_Handler, fd=listener.fileno())


def _guard(app: Flask, hosts: set[str], token: str) -> None:
    """Any site that the user visits can send requests to this address, or point its own name at it."""

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host")
        if host not in hosts:
            abort(403, "This server answers only to the address that `contrasort review` printed.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "This server answers only to its own page.")
        if not hmac.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, "The token is missing or old. Open the address that `contrasort review` printed.")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        if response.mimetype == "image/jpeg":  # A list is drawn again after every step.
            response.headers["Cache-Control"] = "private, max-age=3600"
        return response


def _route(app: Flask, review: Review) -> None:
    def image(size: str, row: int) -> Response:
        content = review.image(row, IMAGE_SIDES[size]) or abort(404, "That row has no image.")
        return Response(content, mimetype="image/jpeg")

    def state() -> State:
        return review.state(request.args.get("mode") or None)

    def act(action: Callable[[Request], None]) -> State:
        action(_body())
        return state()

    app.add_url_rule("/", "page", review.page)
    app.add_url_rule("/state", "state", state)
    app.add_url_rule("/sorting", "sorting", review.sorting)
    app.add_url_rule("/overview", "overview", review.overview)
    app.add_url_rule("/image/<any(small, large):size>/<int:row>", "image", image)
    for action in (review.step, review.undo, review.redo, review.save):
        app.add_url_rule(f"/{action.__name__}", action.__name__, partial(act, action), methods=["POST"])


def _body() -> Request:
    try:
        body = request.get_json(silent=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise InputError("Send one JSON object, as application/json.")
    return body


def _explain(error: Exception) -> tuple[dict[str, str] | str, int]:
    """As JSON for the page's scripts, and as a page for someone who opened or reloaded the address."""
    message, status = _message(error)
    is_visit = request.method == "GET" and "text/html" in request.headers.get("Accept", "")
    return _ERROR_PAGE.format(message=escape(message)) if is_visit else {"error": message}, status


def _message(error: Exception) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        return error.description or error.name, error.code or 500
    if isinstance(error, InputError):
        return str(error), 409 if isinstance(error, OutOfStep) else 400
    cause = error.strerror if isinstance(error, OSError) and error.strerror else first_line(error)
    message = f"That could not be done ({cause}). Earlier answers are kept."
    logger.warning("%s", message)
    return message, 500


class _Handler(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        """A line for each request would bury the address, and repeat the token."""

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Answer what is too broken to reach the application, in the same form."""
        body = json.dumps({"error": f"{HTTPStatus(code).phrase}. Send a valid HTTP request."}).encode()
        self.send_response(code)
        for name, value in ("Content-Type", "application/json"), ("Connection", "close"):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
