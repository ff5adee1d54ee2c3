"""What `cluster`, `update` and `edit` write and say."""

import argparse
import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrasort.cli.inputs import Items
from contrasort.cli.options import add_by_options, claim_output, positive_integer
from contrasort.cli.telling import tell_findings, tell_largest
from contrasort.files.analysis import Analysis, write_columns
from contrasort.files.links import LINKS, link_outputs, write_links
from contrasort.files.mentions import TEXT_COLUMN
from contrasort.files.ownership import FINDINGS, RECORD, SUMMARY
from contrasort.files.record import SHEET
from contrasort.files.tables import RowWriter
from contrasort.files.workspace import Workspace
from contrasort.files.written import Written

if TYPE_CHECKING:
    from contrasort.estimators.clustering import Clusterer
    from contrasort.report import ClusterReport

logger = logging.getLogger(__name__)

_OUTPUTS = ("model", "report.html", SUMMARY, SHEET, RECORD)


def add_links_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--links",
        action="store_true",
        help="for images, also write DIR/clusters: a folder of links a cluster",
    )


def add_analysis_options(parser: argparse.ArgumentParser) -> None:
    add_by_options(parser)
    parser.add_argument("--duplicates", action="store_true", help="mark exact and near copies")
    parser.add_argument("--levels", action="store_true", help="add each row's broader and finer group")
    parser.add_argument("--top-k", type=positive_integer, metavar="K", help="add the next best clusters")


def add_namer_option(parser: argparse.ArgumentParser, what: str) -> None:
    parser.add_argument(
        "--namer",
        metavar="MODEL|URL",
        help=f"a language model, an OpenAI-compatible endpoint or an image classifier that names {what} "
        "(default: a phrase from the rows)",
    )
    parser.add_argument("--namer-model", metavar="NAME", help="the model's name at that endpoint")
    parser.add_argument("--namer-instruction", metavar="TEXT", help="what to add to the namer's prompt")


def namer_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: vars(arguments).get(name) for name in ("namer", "namer_model", "namer_instruction")}


def outputs_for(items: Items | None, out: Path, *, links: bool) -> list[str]:
    findings = (items.analysis if items else Analysis()).outputs(out)
    return [*link_outputs(items and items.values, out, wanted=links), *findings, *_OUTPUTS]


def claim_results(
    arguments: argparse.Namespace, items: Items | None, *, inputs: Sequence[str | None]
) -> AbstractContextManager[Workspace]:
    outputs = outputs_for(items, arguments.out, links=arguments.links)
    return claim_output(arguments, inputs=[*inputs, arguments.namer], outputs=outputs)


def write_results(
    clusterer: "Clusterer", items: Items, folder: Path, *, source: str, links: bool
) -> "ClusterReport":
    """Write the rows that `clusterer` last sorted, their record and summary, its report and model."""
    from contrasort.report import write_cluster_report
    from contrasort.steering.findings import finding_columns

    config, asked, options = clusterer.model_.config, items.analysis, items.report_options()
    # Its own sheet may call them otherwise than next week's rows will.
    aliases = {*(f"input_{name}" for name in config.input_columns or ()), *[TEXT_COLUMN] * bool(items.per)}
    if not (config.input_columns and aliases.intersection(items.columns or ())):
        config.input_columns = items.columns
    if items.vectors:
        config.vector_column = items.vectors.user_column
    columns = clusterer.fitted_columns(top_k=asked.top_k, levels=asked.levels, duplicates=asked.duplicates)
    with RowWriter(folder / SHEET) as writer:
        writer.write(items.table, columns)
    written = Written.of(items.values, columns, config.names, source=source, split=items.split)
    vectors = list(astuple(items.vectors)) if items.vectors else None
    replace(written, vectors=vectors, added=list(columns), analysis=asked.as_asked()).write(folder)
    write_columns(
        folder / SUMMARY, clusterer.summary(sources=options["sources"]).reset_index().to_dict("list")
    )
    report = clusterer.report(
        truth=items.truth, title=f"Clusters in {Path(source).resolve().name}", **options
    )
    write_cluster_report(folder / "report.html", report)
    if asked.facets:
        write_columns(folder / FINDINGS, finding_columns(report.findings))
    clusterer.save_pretrained(folder / "model")
    if links and not isinstance(items.values, list):
        write_links(folder / LINKS, items.values.images, columns["cluster"], config.names)
    return report


def summarise(clusterer: "Clusterer", report: "ClusterReport", arguments: argparse.Namespace) -> None:
    if unassigned := int((clusterer.labels_ < 0).sum()):
        logger.warning("%s blank or unreadable rows are kept, with cluster -1.", f"{unassigned:,}")
    count, noun = len(clusterer.labels_) - unassigned, report.noun or "row"
    print(f"Sorted {count:,} {noun}s into {clusterer.n_clusters_} clusters.")
    tell_largest(clusterer)
    if report.facets:
        tell_findings(report.findings)
    if report.duplicate_of is not None:
        print(f"Copies of an earlier {noun}: {(report.duplicate_of >= 0).sum():,}.")
    print("Wrote:")
    for name in [
        "report.html",
        SHEET,
        SUMMARY,
        *[FINDINGS] * bool(report.facets),
        "model",
        *[LINKS] * arguments.links,
    ]:
        print(f"  {arguments.out / name}")
