"""Starts and stops a review."""

import errno
import logging
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from contrasort.configuration.errors import InputError
from contrasort.files.ownership import MODEL
from contrasort.results.writer import review_lock, settle
from contrasort.verbs.opening import load_sorter
from contrasort.verbs.saved import Saved

if TYPE_CHECKING:
    from contrasort.review.session import Review

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


def serve(folder: Path, *, port: int, browser: bool, images: str | None, check: int = 0) -> None:
    """Print the address, and serve until Ctrl-C."""
    with running(folder, port=port, images=images, check=check) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)  # noqa: T201
        logger.info("Open that address in a browser. Each answer is kept at once. Ctrl-C stops the review.")
        if browser:  # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while True:
            time.sleep(3600)


@contextmanager
def running(folder: Path, *, port: int = 0, images: str | None = None, check: int = 0) -> Iterator[str]:
    """Serve `folder` in the background for the length of the block, and yield the address."""
    settle(folder)
    if not (folder / MODEL / "config.json").is_file():
        cause = f"{folder} holds no results to review" if folder.is_dir() else f"There is no folder {folder}"
        raise InputError(f"{cause}. Give the --out folder of `contrasort cluster` or `contrasort train`.")
    with (
        _listen(port) as listener,
        review_lock(folder),
        closing(_open(folder, images, check).start()) as review,
    ):
        from contrasort.review.app import make_server

        token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
        server = make_server(review, listener, token)
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{port}/?token={token}"
        finally:
            server.shutdown()


def _listen(port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port < 2**16:
        raise InputError(f"The port must be a whole number from 0 to {2**16 - 1}; got {port!r}.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise InputError(f"Port {port} {cause}. Choose another, or leave it out for a free one.") from error


def _open(path: Path, images: str | None, check: int) -> "Review":
    """The rows, which may be refused, are read before anything heavy is imported."""
    saved = Saved.find(path)
    if images is not None and not saved.method.takes_images:
        raise InputError(f"{path} holds its own texts, so it needs no input. Leave that out.")
    folder = saved.open(images=images)
    folder.require_items()
    sorter = load_sorter(saved, folder, folder.settings, folder.record, folder.rows)
    from contrasort.review.session import Review

    return Review(folder, sorter, check)
