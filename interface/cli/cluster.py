"""`contrasort cluster`: texts or images in; assignments, a report and a model out."""

import argparse
import logging
from importlib import import_module

from contrasort.cli.inputs import names_file, read_items, read_names
from contrasort.cli.options import Subparsers, add_fitting_options, estimator_options, reading_options
from contrasort.cli.results import (
    add_analysis_options,
    add_links_option,
    add_namer_option,
    claim_results,
    namer_options,
    summarise,
    write_results,
)
from contrasort.files.images import holds_images
from contrasort.files.mentions import UNITS
from contrasort.model_cards import format_scores
from contrasort.runtime.console import heavy_imports
from contrasort.trainers.clustering.counts import cluster_count

logger = logging.getLogger(__name__)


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
    parser.add_argument("--per", choices=UNITS, help="sort each of these, for answers on several topics")
    add_analysis_options(parser)
    add_namer_option(parser, "the clusters")
    add_links_option(parser)
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    images = not (arguments.text or arguments.vectors) and holds_images(
        arguments.input, split=arguments.split
    )
    items = read_items(arguments, images=images).analysed(arguments)
    names = None if arguments.names is None else read_names(arguments.names)
    inputs = [arguments.input, arguments.encoder, arguments.vectors, names_file(arguments.names)]
    with claim_results(arguments, items, inputs=inputs) as workspace:
        options = estimator_options(arguments, workspace)
        options |= namer_options(arguments) | ({} if images else reading_options(arguments))
        with heavy_imports():
            estimator = getattr(import_module("contrasort"), "ImageClusterer" if images else "TextClusterer")
        clusterer = estimator(arguments.clusters or "auto", **options)
        if arguments.per:
            items = items.by_mention(arguments.per, passages := clusterer.find_boilerplate(items.values))
        config = clusterer.fit(items.values, known=items.known, names=names).model_.config
        if arguments.per:
            config.per, config.answer_boilerplate = arguments.per, passages or None
        report = write_results(
            clusterer, items, workspace.results, source=arguments.input, links=arguments.links
        )
    for line in format_scores(report.scores):
        logger.info(line)
    if others := clusterer.other_counts_:
        choices = " or ".join(f"--clusters {count} ({name})" for name, count in others.items())
        logger.info("For another view, run again with %s. The embeddings are cached.", choices)
    summarise(clusterer, report, arguments)
