"""`contrasort update`: sorts more rows with a saved model, and opens groups for new topics."""

import argparse

from contrasort.cli.options import (
    Subparsers,
    add_model_options,
    add_namer_option,
    add_output_options,
    destination_of,
    source_of,
)
from contrasort.cli.summary import summarise
from contrasort.verbs.going_on import update
from contrasort.verbs.saved import Saved


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "update",
        help="sort new rows into a new folder, and open groups for new topics",
        description="Sort more rows, and open a group for each topic that the model has none for. The groups "
        "keep their names, and the answers and settings of MODEL's folder carry on.",
    )
    add_model_options(parser)
    parser.add_argument("input", metavar="INPUT", help="the new rows or images, with or without the old")
    add_output_options(parser)
    add_namer_option(parser, "the new groups")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = Saved.find(arguments.model, arguments.revision)
    summarise(update(saved, source_of(arguments), vars(arguments), destination_of(arguments)))
