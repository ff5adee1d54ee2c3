"""The review over HTTP: its routes, and whom they answer."""

import hmac
import json
import logging
import socket
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, ThreadedWSGIServer, WSGIRequestHandler

from contrasort.configuration.errors import InputError, first_line
from contrasort.review.base import Review
from contrasort.review.fields import OutOfStep, Request

logger = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 2**21  # Twice what it takes to move every row that a page can list.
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
        return response


def _route(app: Flask, review: Review) -> None:
    def thumbnail(row: int) -> Response:
        return Response(
            review.thumbnail(row) or abort(404, "That row has no picture."), mimetype="image/jpeg"
        )

    app.add_url_rule("/", "page", review.page)
    app.add_url_rule("/state", "state", review.state)
    app.add_url_rule("/changes", "changes", review.changes)
    app.add_url_rule("/thumbnail/<int:row>", "thumbnail", thumbnail)
    app.add_url_rule("/answer", "answer", lambda: review.answer(_body()), methods=["POST"])
    app.add_url_rule("/undo", "undo", lambda: review.undo(_body()), methods=["POST"])
    app.add_url_rule("/save", "save", review.save, methods=["POST"])


def _body() -> Request:
    try:
        body = request.get_json(silent=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise InputError("Send one JSON object, as application/json.")
    return body


def _explain(error: Exception) -> tuple[dict[str, str], int]:
    if isinstance(error, HTTPException):
        return {"error": error.description or error.name}, error.code or 500
    if isinstance(error, InputError):
        return {"error": str(error)}, 409 if isinstance(error, OutOfStep) else 400
    cause = error.strerror if isinstance(error, OSError) and error.strerror else first_line(error)
    message = f"That could not be done ({cause}). Earlier answers are kept."
    logger.warning("%s", message)
    return {"error": message}, 500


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
