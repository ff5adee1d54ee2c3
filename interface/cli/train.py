"""`contrasort train`: rows with all, some or none of their labels in; sorted rows and a classifier out."""

import argparse

from contrasort.cli.options import (
    Subparsers,
    add_fitting_options,
    add_label_options,
    add_teacher_options,
    destination_of,
    source_of,
)
from contrasort.cli.summary import summarise
from contrasort.verbs.starting import train


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "train",
        help="sort texts or images into categories, from their names and any labelled rows",
        description="Sort texts or images into categories, from their names and any labelled rows. Writes "
        "DIR/assignments.csv, DIR/report.html and DIR/model.",
    )
    parser.add_argument(
        "input",
        metavar="INPUT",
        help="a table, a folder of images, a Hub data set, or a results folder to start anew from",
    )
    add_label_options(parser)
    parser.add_argument(
        "--validation", metavar="FILE", help="rows to check and calibrate on (default: 15%% of INPUT)"
    )
    parser.add_argument(
        "--taxonomy",
        metavar="FILE",
        help="every category, with or without examples (default: those in INPUT); or, with --labels cluster, "
        "a file that `tree` wrote",
    )
    add_teacher_options(parser)
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    summarise(train(source_of(arguments), vars(arguments), destination_of(arguments)))
