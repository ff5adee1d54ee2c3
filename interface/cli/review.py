"""`contrasort review`: corrects a folder's results in the browser."""

import argparse
import html
import os
import re
from contextlib import suppress
from pathlib import Path

from contrasort.cli.corrected_rows import read_corrected_rows
from contrasort.cli.options import Subparsers, user_path
from contrasort.cli.results import outputs_for, write_results
from contrasort.cli.saved_clusters import SavedClusters
from contrasort.configuration.errors import InputError
from contrasort.files.links import LINKS
from contrasort.review import Clustered, serve

_TITLE = re.compile("<title>Clusters in (.+?) · contrasort</title>")


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**16:
        raise argparse.ArgumentTypeError(f"give a whole number up to {2**16 - 1}; got {text!r}")
    return int(text)


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "review",
        help="correct clusters, or teach a taxonomy, in the browser",
        description="Serve DIR's report with editing turned on, to this computer only, until Ctrl-C. Each "
        "answer is kept at once, and Save rewrites the model, the sheet and the report in DIR.",
    )
    parser.add_argument(
        "folder", type=user_path, metavar="DIR", help="a folder that `cluster` or `train` wrote"
    )
    parser.add_argument("--port", type=_port, default=0, metavar="N", help="the port (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    parser.add_argument(
        "--input", metavar="IMAGES", help="the clustered images, if they have moved or DIR does not say where"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    serve_review(
        arguments.folder, port=arguments.port, browser=not arguments.no_browser, images=arguments.input
    )


def serve_review(
    folder: str | os.PathLike[str],
    *,
    port: int = 0,
    browser: bool = True,
    images: str | os.PathLike[str] | None = None,
) -> None:
    """Print the address of a page that corrects `folder`, and serve it until Ctrl-C.

    Args:
        folder: One that `cluster`, `update`, `edit` or `train` wrote.
        port: On the loopback address. By default, any that is free.
        browser: Open the address in the default browser.
        images: Where the clustered images are, if they have moved or the folder does not say.
    """
    source = None if images is None else os.fspath(images)
    serve(Path(folder).expanduser(), open_clusters, port=port, browser=browser, images=source)


def open_clusters(folder: Path, images: str | None) -> Clustered:
    """Read `folder` as `edit` does, and learn from any cells that were changed in its sheet."""
    saved = SavedClusters.find(str(folder), out=folder)
    if saved.assignments is None:
        raise InputError(f"{folder} has no assignments.csv, so there are no rows to review.")
    arguments = argparse.Namespace(input=images, split=None, text=None, namer=None, quantize=False)
    rows = read_corrected_rows(saved, arguments, alone=True)
    items, source, found = rows.items, rows.source, rows.corrections
    if items is None:
        raise InputError(f"The images that {folder} was made from cannot be found. Give them with --input.")
    items = saved.analysed(items, arguments)
    if not saved.of_images:
        source = _first_source(folder) or source
    clusterer = saved.load(arguments, items).assign(items.values)
    changes = clusterer.edit(move=found.move, rename=found.rename).changes_ if found else []
    outputs = outputs_for(items, folder, links=False)
    linked = bool(LINKS in outputs and getattr(items.values, "folder", None))
    return Clustered(
        clusterer,
        title=f"Clusters in {Path(source).resolve().name}",
        changes=changes,
        outputs=outputs,
        report_options=items.report_options(),
        write=lambda edited, results: write_results(edited, items, results, source=source, links=linked),
    )


def _first_source(folder: Path) -> str | None:
    """The name of the file that the texts came from, which only the report's title keeps."""
    with suppress(OSError), (folder / "report.html").open(encoding="utf-8", errors="replace") as report:
        if match := _TITLE.search(report.read(4096)):
            return html.unescape(match[1])
    return None
