"""What `cluster`, `update` and `edit` write and say."""

import argparse
import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING

from contrasort.cli.inputs import Items
from contrasort.cli.options import claim_output
from contrasort.files.links import LINKS, link_outputs, write_links
from contrasort.files.ownership import RECORD
from contrasort.files.tables import RowWriter
from contrasort.files.workspace import Workspace
from contrasort.files.written import Written

if TYPE_CHECKING:
    from contrasort.estimators.clustering import Clusterer

logger = logging.getLogger(__name__)

_SHOWN = ("assignments.csv", "report.html", "model")
OUTPUTS = ("model", "report.html", "assignments.csv", RECORD)


def add_links_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--links",
        action="store_true",
        help="for images, also write DIR/clusters: a folder of links a cluster",
    )


def add_namer_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--namer",
        metavar="MODEL",
        help=f"an instruction-tuned transformers model that names {what} (default: use keywords)",
    )


def claim_results(
    arguments: argparse.Namespace, items: Items | None, *, inputs: Sequence[str | None]
) -> AbstractContextManager[Workspace]:
    links = link_outputs(items and items.values, arguments.out, wanted=arguments.links)
    return claim_output(arguments, inputs=[*inputs, arguments.namer], outputs=(*links, *OUTPUTS))


def write_results(
    clusterer: "Clusterer", items: Items, folder: Path, *, source: str, links: bool
) -> dict[str, dict[str, float]]:
    """Write the rows that `clusterer` last sorted, their record, its report and model. Returns any scores."""
    clusterer.model_.config.input_columns = items.columns
    if items.vectors:
        clusterer.model_.config.vector_column = items.vectors.user_column
    columns, names = clusterer.fitted_columns(), clusterer.cluster_names_
    with RowWriter(folder / "assignments.csv") as writer:
        writer.write(items.table, columns)
    written = Written.of(items.values, columns, names, source=source, split=items.split)
    replace(written, vectors=list(astuple(items.vectors)) if items.vectors else None).write(folder)
    title = f"Clusters in {Path(source).resolve().name}"
    scores = clusterer.write_report(folder / "report.html", truth=items.truth, title=title)
    clusterer.save_pretrained(folder / "model")
    if links and not isinstance(items.values, list):
        write_links(folder / LINKS, items.values.images, columns["cluster"], names)
    return scores


def summarise(clusterer: "Clusterer", arguments: argparse.Namespace) -> None:
    unassigned = int((clusterer.labels_ < 0).sum())
    if unassigned:
        logger.warning("%s blank or unreadable rows are kept, with cluster -1.", f"{unassigned:,}")
    print(f"Sorted {len(clusterer.labels_) - unassigned:,} rows into {clusterer.n_clusters_} clusters.")
    for name in [*_SHOWN, *[LINKS] * arguments.links]:
        print(f"  {arguments.out / name}")
