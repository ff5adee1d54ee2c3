"""`contrasort edit`: renames, merges and splits the clusters of a saved model."""

import argparse
from typing import Any

from contrasort.cli.inputs import Items
from contrasort.cli.options import Subparsers
from contrasort.cli.results import add_namer_option, claim_results, summarise, write_results
from contrasort.cli.saved_clusters import SavedClusters, add_model_options
from contrasort.configuration.errors import InputError
from contrasort.files.assignments import read_assignments
from contrasort.steering.requests import check_reshapable, read_edits


def _id(text: str) -> int:
    if not text.strip().isdecimal():
        raise argparse.ArgumentTypeError(f"give a cluster's id, such as 3; got {text!r}")
    return int(text)


def _ids(text: str) -> list[int]:
    return [_id(part) for part in text.split(",")]


def _renaming(text: str) -> tuple[int, str]:
    cluster, equals, name = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"give an id and a name, such as 3=Refunds; got {text!r}")
    return _id(cluster), name


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "edit",
        help="rename, merge or split clusters",
        description="Rename, merge or split clusters. Writes DIR/model, and, if it has the rows, "
        "DIR/assignments.csv and DIR/report.html. Each change may be repeated, and every ID is one of MODEL.",
        conflict_handler="resolve",
    )
    add_model_options(parser)
    changes: dict[str, Any] = {"action": "append", "default": []}
    parser.add_argument("--rename", type=_renaming, metavar="ID=NAME", help="name a cluster", **changes)
    parser.add_argument("--merge", type=_ids, metavar="ID,ID[,ID…]", help="make clusters one", **changes)
    # Elsewhere --split chooses a part of a Hub data set.
    parser.add_argument("--split", type=_id, dest="divide", metavar="ID", help="divide one in two", **changes)
    parser.add_argument(
        "--input",
        metavar="INPUT",
        help="the rows or images, which --split needs (default: the texts in assignments.csv beside MODEL)",
    )
    parser.add_argument("--input-split", dest="split", metavar="NAME", help="the split of a Hub data set")
    add_namer_option(parser, "the halves of a split")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = SavedClusters.find(arguments.model, out=arguments.out, revision=arguments.revision)
    if len(dict(arguments.rename)) < len(set(arguments.rename)):
        raise InputError("A cluster is renamed twice. Give each one name.")
    edits = read_edits(dict(arguments.rename), arguments.merge, arguments.divide, names=saved.names)
    if edits.merge or edits.split:
        check_reshapable(saved.config)
    items, source = _read_rows(arguments, saved)
    if edits.split and items is None:
        raise InputError("--split needs the rows, which a model does not keep. Give them with --input.")
    with claim_results(arguments, items, inputs=[source, str(saved.folder)]) as workspace:
        clusterer = saved.load(arguments, items).edit(items.values if items else None, **vars(edits))
        if items is None:
            clusterer.save_pretrained(workspace.results / "model")
        else:
            write_results(clusterer, items, workspace.results, source=source, links=arguments.links)
    print(*clusterer.changes_, sep="\n")
    if items is None:
        print(f"Wrote {arguments.out / 'model'}. For assignments and a report too, add --input.")
    else:
        summarise(clusterer, arguments)


def _read_rows(arguments: argparse.Namespace, saved: SavedClusters) -> tuple[Items | None, str]:
    if arguments.input:
        return saved.read_items(arguments), arguments.input
    if saved.of_images or saved.assignments is None:
        return None, ""
    found = read_assignments(saved.assignments, text=arguments.text)
    return Items(found.table, found.texts, columns=found.columns), str(saved.assignments)
