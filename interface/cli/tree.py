"""`contrasort tree`: arranges clusters in a named tree, to be corrected and passed to `train`."""

import argparse
import shlex

from contrasort.cli.options import Subparsers, positive_integer, user_path
from contrasort.cli.results import add_namer_option, namer_options
from contrasort.cli.saved_clusters import SavedClusters
from contrasort.configuration.errors import InputError
from contrasort.files.assignments import read_assignments
from contrasort.files.ownership import TREE, require_replaceable
from contrasort.files.tables import RowWriter, Table
from contrasort.files.trees import tree_columns


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "tree",
        help="arrange clusters in a taxonomy to correct and train on",
        description="Arrange the clusters of texts in a named tree, with one row a cluster. Correct it in a "
        "spreadsheet, then run: contrasort train DIR/assignments.csv --labels cluster --taxonomy FILE",
    )
    parser.add_argument("folder", metavar="DIR", help="a folder that `cluster`, `update` or `edit` wrote")
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="FILE", help="the table to write, such as tree.csv"
    )
    parser.add_argument(
        "--groups", type=positive_integer, metavar="N", help="make one level of N groups (default: found)"
    )
    add_namer_option(parser, "the groups")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE, with any corrections in it")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = SavedClusters.find(arguments.folder, out=arguments.out)
    if saved.of_images:
        raise InputError(
            f"{arguments.folder} holds clusters of images. A tree is made from clusters of texts."
        )
    if saved.assignments is None:
        raise InputError(f"{arguments.folder} has no assignments.csv. Give a folder that `cluster` wrote.")
    if arguments.out.resolve() == saved.assignments:
        raise InputError(f"--out {arguments.out} would replace an input. Name another file.")
    require_replaceable(arguments.out, TREE)
    if arguments.out.is_file() and not arguments.overwrite:
        raise InputError(f"{arguments.out} exists. Name another file, or replace it with --overwrite.")
    saved.warn_of_unsaved()
    found = read_assignments(saved.assignments)
    if strays := [row for row, cluster in enumerate(found.clusters) if not -1 <= cluster < len(saved.names)]:
        raise InputError(f"The cluster in {found.table.place(strays[0])} is not the model's. Correct it.")
    with RowWriter(arguments.out) as writer:
        from contrasort import TextClusterer

        clusterer = TextClusterer.from_pretrained(saved.source).set_params(**namer_options(arguments))
        paths = clusterer.tree(found.texts, groups=arguments.groups, labels=found.clusters)
        writer.write(Table([], [[]] * len(paths)), tree_columns(paths, found.texts, found.clusters))
    print(f"Arranged {len(paths):,} clusters in {len({path[0] for path in paths})} groups: {arguments.out}")
    command = ["contrasort", "train", saved.assignments, "--labels", "cluster", "--taxonomy", arguments.out]
    print(f"Correct it, then run: {shlex.join(map(str, command))} --out DIR")
