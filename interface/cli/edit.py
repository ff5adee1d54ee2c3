"""`contrasort edit`: takes a user's corrections, and renames, merges and splits a model's clusters."""

import argparse
from typing import Any

from contrasort.cli.corrected_rows import read_corrected_rows
from contrasort.cli.options import Subparsers, checkpointing
from contrasort.cli.results import add_namer_option, claim_results, summarise, write_results
from contrasort.cli.saved_clusters import SavedClusters, add_model_options
from contrasort.configuration.errors import InputError
from contrasort.steering.requests import NO_CORRECTIONS, check_reshapable, read_edits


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
        help="learn from corrected rows; rename, merge or split clusters",
        description="Learn from the `cluster` and `cluster_name` cells changed in the assignments.csv "
        "beside MODEL, and rename, merge or split clusters. Writes DIR/model, and, if it has the rows, "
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
        "--fine-tune",
        action="store_true",
        help="then fine-tune the encoder on all the corrected rows, so that more follow; takes minutes",
    )
    parser.add_argument(
        "--input",
        metavar="INPUT",
        help="the rows or images to sort (default: those of the assignments.csv beside MODEL)",
    )
    parser.add_argument("--input-split", dest="split", metavar="NAME", help="the split of a Hub data set")
    add_namer_option(parser, "the halves of a split")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = SavedClusters.find(arguments.model, out=arguments.out, revision=arguments.revision)
    saved.warn_of_unsaved()
    flags = {"merge": arguments.merge, "split": arguments.divide}
    alone = not (arguments.rename or any(flags.values()))
    if not alone:  # A mistyped flag is told before the rows are read.
        _check(saved, {"rename": _renames(arguments.rename), **flags})
    rows = read_corrected_rows(saved, arguments, alone=alone)
    items, source, found = rows.items and saved.analysed(rows.items, arguments), rows.source, rows.corrections
    if alone and not found and not arguments.fine_tune:
        raise InputError(_nothing_to_do(saved, has_rows=items is not None))
    changes = {"move": found.move, "rename": _renames([*arguments.rename, *found.rename.items()]), **flags}
    if any(changes.values()):
        _check(saved, changes)
    if (arguments.divide or arguments.fine_tune) and items is None:
        flag = "--split" if arguments.divide else "--fine-tune"
        raise InputError(f"{flag} needs the rows, which a model does not keep. Give them with --input.")
    if arguments.fine_tune:
        check_reshapable(saved.config)
        if not (found.move or saved.config.get("num_corrections")):
            raise InputError(NO_CORRECTIONS)
    with claim_results(arguments, items, inputs=[source, str(saved.folder)]) as workspace:
        clusterer, values, said = saved.load(arguments, items), items.values if items else None, []
        if any(changes.values()):
            said += clusterer.edit(values, **changes).changes_
        if arguments.fine_tune:
            clusterer.set_params(training_args=checkpointing(workspace))
            said += clusterer.fine_tune(None if said else values).changes_
        if items is None:
            clusterer.save_pretrained(workspace.results / "model")
        else:
            report = write_results(clusterer, items, workspace.results, source=source, links=arguments.links)
    print(*said, sep="\n")
    if items is None:
        print(f"Wrote {arguments.out / 'model'}. For assignments and a report too, add --input.")
    else:
        summarise(clusterer, report, arguments)


def _renames(pairs: list[tuple[int, str]]) -> dict[int, str]:
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError("A cluster is renamed twice. Give each one name.")
    return dict(pairs)


def _check(saved: SavedClusters, changes: dict[str, Any]) -> None:
    if read_edits(**changes, names=saved.names).reshapes:
        check_reshapable(saved.config)


def _nothing_to_do(saved: SavedClusters, *, has_rows: bool) -> str:
    flags = "give --rename, --merge or --split."
    if saved.assignments is None:
        return (
            f"No change was asked for, and there is no assignments.csv beside the model to correct; {flags}"
        )
    if not has_rows:
        return f"No change was found. To learn from corrected rows, give the images with --input; or {flags}"
    return (
        f"No change was asked for. Correct `cluster` or `cluster_name` in {saved.assignments} and save it "
        f"under that name, or {flags}"
    )
