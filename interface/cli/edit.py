"""`contrasort edit`: learns a folder's answers, and renames, merges, splits and removes its groups."""

import argparse
from typing import Any

from contrasort.cli.options import (
    Subparsers,
    add_model_options,
    add_namer_option,
    add_teacher_options,
    identity_of,
    source_of,
    user_path,
)
from contrasort.cli.summary import summarise
from contrasort.results.writer import Destination
from contrasort.verbs.going_on import edit
from contrasort.verbs.saved import Saved


def _renaming(text: str) -> tuple[str, str]:
    group, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"give a group and a name, such as 3=Refunds; got {text!r}")
    return group, name


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "edit",
        help="learn your answers; rename, merge, split or remove groups",
        description="Learn the answers in a folder's sheet, and change its groups. Each change may be "
        "repeated. A GROUP is a cluster's id or name, or a category's path, as it was before the command.",
        conflict_handler="resolve",
    )
    add_model_options(parser)
    parser.add_argument("--out", type=user_path, metavar="DIR", help="a new folder (default: in place)")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier results in DIR")
    changes: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--rename", type=_renaming, metavar="GROUP=NAME", help="name a group", **changes)
    parser.add_argument("--merge", metavar="GROUP,GROUP[,…]", help="make groups one", **changes)
    parser.add_argument("--remove", metavar="GROUP", help="send its rows to the next best groups", **changes)
    # Elsewhere --split chooses a part of a Hub data set.
    parser.add_argument("--split", dest="divide", metavar="GROUP", help="divide a cluster in two", **changes)
    parser.add_argument(
        "--fine-tune",
        action="store_true",
        help="for clusters, then fine-tune the encoder on the answers, so that more rows follow; takes "
        "minutes",
    )
    parser.add_argument(
        "--input",
        metavar="INPUT",
        help="a copy of the sheet, the images where they are now, or other rows to sort",
    )
    parser.add_argument("--input-split", dest="split", metavar="NAME", help="the split of a Hub data set")
    parser.add_argument("--encoder", metavar="NAME", help="where a taxonomy's encoder is, if it has moved")
    add_namer_option(parser, "the halves of a split")
    add_teacher_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = Saved.find(arguments.model, arguments.revision)
    identity = identity_of(arguments, arguments.out or saved.folder or saved.model)
    out = arguments.out and Destination(arguments.out, arguments.overwrite, identity)
    summarise(edit(saved, source_of(arguments), vars(arguments), out, identity))
