"""`contrasort cluster`: texts or images in; assignments, a report and a model out."""

import argparse
import logging
from pathlib import Path
from typing import Any

from contrasort.cli.options import add_fitting_options, claim_output, estimator_options
from contrasort.trainers.clustering.counts import check_count, cluster_count

logger = logging.getLogger(__name__)

OUTPUTS = ("model", "report.html", "assignments.csv")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "cluster",
        help="group texts or images without labels",
        description="Group texts or images without labels. Writes DIR/assignments.csv, DIR/report.html and DIR/model.",
    )
    parser.add_argument(
        "input", metavar="INPUT", help="a table, a text file, a folder of images or a Hub data set"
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
        "--links",
        action="store_true",
        help="for images, also write DIR/clusters: a folder of links a cluster",
    )
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from contrasort.cli.image_links import LINKS, link_outputs, write_links
    from contrasort.cli.inputs import read_items
    from contrasort.dataset_scripts.tables import RowWriter

    items = read_items(arguments)
    check_count(arguments.clusters, len(items.values) if items.are_images else len(set(items.values) - {""}))
    outputs = (*link_outputs(items.values, arguments.out, wanted=arguments.links), *OUTPUTS)
    with claim_output(arguments, inputs=[arguments.input, arguments.encoder], outputs=outputs) as workspace:
        import contrasort
        from contrasort.trainers.clustering.scoring import format_scores

        kind = contrasort.ImageClusterer if items.are_images else contrasort.TextClusterer
        clusterer = kind(arguments.clusters or "auto", **estimator_options(arguments, workspace)).fit(
            items.values
        )
        clusterer.model_.config.input_columns = items.columns
        with RowWriter(workspace.results / "assignments.csv") as writer:
            writer.write(items.table, clusterer._fitted_columns())
        title = f"Clusters in {Path(arguments.input).resolve().name}"
        scores = clusterer.write_report(workspace.results / "report.html", truth=items.truth, title=title)
        clusterer.save_pretrained(workspace.results / "model")
        if arguments.links:
            paths = items.values.images
            write_links(workspace.results / LINKS, paths, clusterer.labels_, clusterer.cluster_names_)
    for line in format_scores(scores):
        logger.info(line)
    _summarise(clusterer, arguments.out)
    if arguments.links:
        print(f"  {arguments.out / LINKS}")


def _summarise(clusterer: Any, folder: Path) -> None:
    unassigned = int((clusterer.labels_ < 0).sum())
    if unassigned:
        logger.warning("%s blank or unreadable rows are kept, with cluster -1.", f"{unassigned:,}")
    if others := clusterer._fitted.clustering.partition.alternatives:
        choices = " or ".join(f"--clusters {count} ({name})" for name, count in others.items())
        logger.info("For another view, run again with %s. The embeddings are cached.", choices)
    print(f"Sorted {len(clusterer.labels_) - unassigned:,} rows into {clusterer.n_clusters_} clusters.")
    for name in reversed(OUTPUTS):
        print(f"  {folder / name}")
