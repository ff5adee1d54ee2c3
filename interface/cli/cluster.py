"""`contrasort cluster`: texts or images in; assignments, a report and a model out."""

import argparse

from contrasort.cli.options import (
    Subparsers,
    add_fitting_options,
    add_namer_option,
    add_per_option,
    destination_of,
    source_of,
)
from contrasort.cli.summary import summarise
from contrasort.trainers.clustering.counts import cluster_count
from contrasort.verbs.starting import cluster


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "cluster",
        help="group texts or images without labels",
        description="Group texts or images without labels. Writes DIR/report.html, DIR/assignments.csv, "
        "DIR/clusters.csv and DIR/model.",
    )
    parser.add_argument(
        "input", metavar="INPUT", help="a table, a text file, a folder of texts or images, or a Hub data set"
    )
    parser.add_argument(
        "--clusters", type=cluster_count, metavar="N|auto", help="how many clusters to make (default: auto)"
    )
    parser.add_argument(
        "--truth",
        metavar="COL",
        help="true labels, used only to score the result; `folder` for images in subfolders",
    )
    parser.add_argument(
        "--known",
        metavar="COL",
        help="a few rows' labels, blank elsewhere, each to get a cluster; `folder` for images in subfolders",
    )
    parser.add_argument(
        "--names",
        metavar="A,B,…|FILE",
        help="names of clusters to look for in texts, or a file of one a line",
    )
    add_per_option(parser)
    add_namer_option(parser, "the clusters")
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    summarise(cluster(source_of(arguments), vars(arguments), destination_of(arguments)))
