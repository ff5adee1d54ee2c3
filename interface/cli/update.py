"""`contrasort update`: sorts more rows with a saved model, and opens clusters for new topics."""

import argparse

from contrasort.cli.corrected_rows import pending_corrections
from contrasort.cli.options import Subparsers
from contrasort.cli.results import add_namer_option, claim_results, summarise, write_results
from contrasort.cli.saved_clusters import SavedClusters, add_model_options
from contrasort.steering.requests import check_reshapable


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "update",
        help="add rows to a clustering, and open clusters for new topics",
        description="Sort more rows, and open clusters for topics that the model has none for. Existing "
        "clusters keep their ids and names, and corrections in the assignments.csv beside MODEL are learned "
        "first. Writes DIR/assignments.csv, DIR/report.html and DIR/model.",
    )
    add_model_options(parser)
    parser.add_argument("input", metavar="INPUT", help="the new rows or images, with or without the old")
    add_namer_option(parser, "the new clusters")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = SavedClusters.find(arguments.model, out=arguments.out, revision=arguments.revision)
    saved.warn_of_unsaved()
    check_reshapable(saved.config)
    items = saved.analysed(saved.read_items(arguments), arguments)
    old = pending_corrections(saved, arguments)
    with claim_results(arguments, items, inputs=[arguments.input, str(saved.folder)]) as workspace:
        clusterer, changes = saved.load(arguments, items), []
        if found := old.corrections:
            rows = old.items.values if old.items and found.move else None
            changes = clusterer.edit(rows, move=found.move, rename=found.rename).changes_
        clusterer.update(items.values)
        report = write_results(
            clusterer, items, workspace.results, source=arguments.input, links=arguments.links
        )
    print(*changes, *clusterer.changes_, sep="\n")
    summarise(clusterer, report, arguments)
