"""Starts and stops a review."""

import errno
import logging
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrasort.configuration.errors import InputError
from contrasort.estimators.sorted_folder import SortedFolder
from contrasort.review.folder import Folder, hold_folder

if TYPE_CHECKING:
    from contrasort.estimators.clustering import Clusterer
    from contrasort.review.base import Review

logger = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Clustered:
    """A folder of clusters, opened.

    Attributes:
        clusterer: With the folder's rows as those that it last sorted.
        changes: What it has learnt from cells that were changed in the sheet.
        write: Writes the `outputs` of a clusterer of those rows into an empty folder.
        report_options: Those of the clusterer's `report`.
    """

    clusterer: "Clusterer[Any]"
    title: str
    changes: Sequence[str]
    outputs: Sequence[str]
    write: Callable[["Clusterer[Any]", Path], object]
    report_options: Mapping[str, Any] = field(default_factory=dict)


OpenClusters = Callable[[Path, str | None], Clustered]
"""Takes the folder, and any place that the user gave for its images."""


def serve(folder: Path, open_clusters: OpenClusters, *, port: int, browser: bool, images: str | None) -> None:
    """Print the address, and serve until Ctrl-C."""
    with running(folder, open_clusters, port=port, images=images) as address, suppress(KeyboardInterrupt):
        print(address, flush=True)  # noqa: T201
        logger.info("Open that address in a browser. Each answer is kept at once. Ctrl-C stops the review.")
        if browser:  # A browser that runs in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while True:
            time.sleep(3600)


@contextmanager
def running(
    folder: Path, open_clusters: OpenClusters, *, port: int = 0, images: str | None = None
) -> Iterator[str]:
    """Serve `folder` in the background for the length of the block, and yield the address."""
    with (
        _listen(port) as listener,
        hold_folder(folder) as held,
        closing(_open(held, open_clusters, images).start()) as review,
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


def _open(folder: Folder, open_clusters: OpenClusters, images: str | None) -> "Review":
    """Each kind reads its rows, which may be refused, before it imports anything heavy."""
    if images is not None and not folder.method.takes_images:
        raise InputError(f"{folder.path} holds its own texts, so it needs no input. Leave that out.")
    if folder.method.clusters:
        clustered = open_clusters(folder.path, images)
        from contrasort.review.clusters import ClusterReview

        return ClusterReview(folder, clustered)
    opened = SortedFolder.open(folder.path)
    from contrasort.review.taxonomy import TaxonomyReview

    return TaxonomyReview(folder, opened)
