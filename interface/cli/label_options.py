"""The flags with which `train` and `ask` read labels, and the sheet that they name."""

import argparse
from pathlib import Path

from contrasort.configuration.taxonomy import Taxonomy
from contrasort.estimators.sorted_folder import SortedFolder
from contrasort.files.examples import SEPARATORS
from contrasort.files.labelled import Sheet, read_sheet
from contrasort.files.layout_flags import layout
from contrasort.files.record import warn_of_unsaved
from contrasort.files.taxonomies import read_taxonomy


def add_label_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--labels",
        metavar="COL[,COL…]",
        help="one column a level, or one column of paths such as `A > B > C`, with `|` between several; or "
        "one column of 0 and 1 a category. Blank rows are unlabelled",
    )
    parser.add_argument("--label-separator", metavar="MARK", help="what stands between several labels (|)")
    parser.add_argument("--level-separator", metavar="MARK", help="what stands between a path's levels (>)")


def separators(arguments: argparse.Namespace) -> dict[str, str | None]:
    return {name: getattr(arguments, name) for name in SEPARATORS}


def read_lesson(arguments: argparse.Namespace) -> tuple[Sheet, Taxonomy | None]:
    """The input, and any taxonomy. Unless flags say how to read it, a sheet of `train` is carried on."""
    options = {
        "labels": arguments.labels,
        "text": arguments.text,
        "vectors": arguments.vectors,
        **separators(arguments),
        **layout(arguments),
    }
    taxonomy = None
    if not any(options.values()) and (folder := SortedFolder.holding(arguments.input)):
        sheet, taxonomy = folder.sheet, folder.taxonomy
        sheet.table.announce(sheet.text_columns)
        warn_of_unsaved(Path(arguments.input).expanduser().parent)
    else:
        sheet = read_sheet(arguments.input, **options)
    if arguments.taxonomy:
        taxonomy = read_taxonomy(arguments.taxonomy, level_separator=arguments.level_separator)
    return sheet, taxonomy
