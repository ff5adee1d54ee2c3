"""`contrasort tree`: arranges clusters in a named tree, to be corrected and passed to `train`."""

import argparse

from contrasort.cli.options import Subparsers, add_namer_option, positive_integer, user_path
from contrasort.cli.summary import free_name, show_next
from contrasort.configuration.errors import InputError
from contrasort.files.ownership import SHEET, TREE, require_replaceable
from contrasort.files.tables import Table
from contrasort.files.trees import tree_columns
from contrasort.results.history import replacing_table
from contrasort.verbs.lesson import clusters_of
from contrasort.verbs.saved import Saved


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "tree",
        help="arrange clusters in a taxonomy to correct and train on",
        description="Arrange the clusters of texts in a named tree, with one row a cluster. Correct it in a "
        "spreadsheet, then run: contrasort train DIR --labels cluster --taxonomy FILE",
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
    saved = Saved.find(arguments.folder)
    saved.require_apart(arguments.out)
    if saved.method.takes_images or not saved.method.clusters:
        raise InputError(f"{arguments.folder} holds no clusters of texts, which a tree is made from.")
    folder = saved.open()
    if arguments.out.resolve() == (folder.path / SHEET).resolve():
        raise InputError(f"--out {arguments.out} would replace an input. Name another file.")
    require_replaceable(arguments.out, TREE)
    if arguments.out.is_file() and not arguments.overwrite:
        raise InputError(f"{arguments.out} exists. Name another file, or replace it with --overwrite.")
    if folder.changes.rename or folder.journal.entries:
        raise InputError(
            f"{folder.path} has changes that its model lacks. Run `contrasort edit` on it first."
        )
    texts, clusters = folder.rows.names, clusters_of(folder)
    with replacing_table(arguments.out) as writer:
        namer = {name: getattr(arguments, name) for name in ("namer", "namer_model", "namer_instruction")}
        paths = saved.load().set_params(**namer).tree(texts, groups=arguments.groups, labels=clusters)
        writer.write(Table([], [[]] * len(paths)), tree_columns(paths, texts, clusters))
    print(f"Arranged {len(paths):,} clusters in {len({path[0] for path in paths})} groups: {arguments.out}")
    flags = {"labels": "cluster", "taxonomy": arguments.out, "out": free_name(folder.path)}
    show_next("Correct it, and then train on it", ["train", folder.path], flags)
