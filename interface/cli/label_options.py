"""The flags with which `train` and `ask` read labels."""

import argparse

from contrasort.files.examples import SEPARATORS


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
