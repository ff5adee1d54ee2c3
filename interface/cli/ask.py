"""`contrasort ask`: marks the rows that are most worth a label."""

import argparse
from pathlib import Path

from contrasort.cli.options import (
    Subparsers,
    add_encoder_options,
    add_input_options,
    add_label_options,
    add_quantize_option,
    identity_of,
    source_of,
    user_path,
    whole_number,
)
from contrasort.cli.summary import free_name, show_next, summarise
from contrasort.results.checks import how_many
from contrasort.verbs.asking import AskedFile, ask_file, ask_folder

_CARRIED = ("taxonomy", "label_separator", "level_separator", "encoder", "prompt", "seed", "per", "vectors")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "ask",
        help="choose the rows that are most worth an answer",
        description="Number the rows to answer next in `ask`, with a `suggestion` for each: in the sheet of "
        "a results folder, which first learns any waiting answers, or in a file of their own.",
    )
    parser.add_argument(
        "input", metavar="INPUT", help="a results folder; or a table, images, or a sheet that `ask` wrote"
    )
    parser.add_argument(
        "--rows", type=whole_number, default=50, metavar="N", help="how many to ask about (default: 50)"
    )
    parser.add_argument(
        "--check",
        type=whole_number,
        metavar="N",
        help="how many of them to draw at random, for the accuracy and the shares (default: a fifth)",
    )
    parser.add_argument(
        "--out",
        type=user_path,
        metavar="FILE",
        help="a .csv or .xlsx to fill in (default: the folder's sheet)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier sheet, with its answers")
    add_label_options(parser)
    parser.add_argument("--taxonomy", metavar="FILE", help="every category (default: those in the labels)")
    add_input_options(parser)
    add_encoder_options(parser)
    add_quantize_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    source, flags, counts = source_of(arguments), vars(arguments), how_many(arguments.rows, arguments.check)
    if arguments.out is None:
        summarise(ask_folder(source, flags, counts, identity_of(arguments, Path(arguments.input))))
    else:
        _tell(ask_file(source, flags, counts, arguments.out, overwrite=arguments.overwrite), arguments)


def _tell(file: AskedFile, arguments: argparse.Namespace) -> None:
    print(f"Chose {file.asked:,} of {file.rows:,} rows: {file.path}")
    columns = ", ".join(map(repr, file.answer_columns))
    todo = f"Sort it by 'ask', fill in {columns} on each of those rows, and then run"
    if file.folder:
        return show_next(todo, ["edit", file.folder], {"input": file.path})
    flags = {name: getattr(arguments, name) for name in (*_CARRIED, "keep_boilerplate", "quantize")}
    flags |= {"text": ",".join(file.settings.text) or None, "labels": ",".join(file.answer_columns)}
    flags |= {"split": file.settings.split, "out": free_name(file.path)}
    return show_next(todo, ["train", file.path], flags)
