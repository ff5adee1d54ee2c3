"""`contrasort review`: corrects a folder's results in the browser."""

import argparse
import os
from pathlib import Path

from contrasort.cli.options import Subparsers, user_path, whole_number
from contrasort.cli.summary import show_next
from contrasort.review import serve


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"give a whole number up to {2**16 - 1}; got {text!r}")
    return int(text)


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "review",
        help="answer and correct in the browser",
        description="Serve DIR's report with editing turned on, to this computer only, until Ctrl-C. Each "
        "answer is kept at once, and Save rewrites the model, the sheet and the report in DIR.",
    )
    parser.add_argument(
        "folder", type=user_path, metavar="DIR", help="a folder that `cluster` or `train` wrote"
    )
    parser.add_argument(
        "--check",
        type=whole_number,
        default=0,
        metavar="N",
        help="begin with N random checks, for the accuracy and the shares",
    )
    parser.add_argument("--port", type=_port, default=0, metavar="N", help="the port (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--input", metavar="IMAGES", help="the images, if they have moved or DIR does not say where"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    serve_review(
        arguments.folder,
        port=arguments.port,
        browser=not arguments.no_browser,
        images=arguments.input,
        check=arguments.check,
    )
    show_next("To learn any unsaved answers, and go on in a spreadsheet", ["ask", arguments.folder])


def serve_review(
    folder: str | os.PathLike[str],
    *,
    port: int = 0,
    browser: bool = True,
    images: str | os.PathLike[str] | None = None,
    check: int = 0,
) -> None:
    """Print the address of a page that corrects `folder`, and serve it until Ctrl-C.

    Args:
        folder: One that `cluster`, `update`, `edit` or `train` wrote.
        port: On the loopback address. By default, any that is free.
        browser: Open the address in the default browser.
        images: Where the images are, if they have moved or the folder does not say.
        check: How many random checks to begin with.
    """
    source = None if images is None else os.fspath(images)
    serve(Path(folder).expanduser(), port=port, browser=browser, images=source, check=check)
