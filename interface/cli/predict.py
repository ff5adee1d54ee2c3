"""`contrasort predict`: sorts new rows with a saved model, a block at a time."""

import argparse
import logging
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from contrasort.cli.options import (
    Subparsers,
    add_input_options,
    add_quantize_option,
    positive_integer,
    source_of,
    user_path,
)
from contrasort.cli.summary import free_name, show_next
from contrasort.configuration.errors import InputError
from contrasort.files.disk import digest
from contrasort.files.images import read_images
from contrasort.files.layout_flags import layout
from contrasort.files.mentions import TEXT_COLUMN, by_mention, is_cut
from contrasort.files.ownership import PREDICTIONS, require_replaceable
from contrasort.files.tables import Table
from contrasort.files.tables.outputs import opener_for
from contrasort.files.texts import iter_texts
from contrasort.results.history import is_remembered, remember, replacing_table, require_apart_from_results
from contrasort.runtime.console import heavy_imports
from contrasort.verbs.saved import Saved

logger = logging.getLogger(__name__)

_READING = ("text", "vectors", "sheet", "split", "header", "encoding", "revision")
_BLOCK_ROWS = 10_000
_CLUSTERING_OPTIONS = ("top_k", "flag_outliers", "levels")
_TAXONOMY_OPTIONS = ("top_k", "flag_outliers", "min_confidence")


def _share(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"give a number from 0 to 1; got {text!r}")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "predict", help="sort new rows with a saved model", description="Sort new rows with a saved model."
    )
    parser.add_argument("model", metavar="MODEL", help="a model folder or a Hub id")
    parser.add_argument(
        "input", metavar="INPUT", help="a table, a text file, a folder of texts or images, or a Hub data set"
    )
    parser.add_argument(
        "--out",
        required=True,
        type=user_path,
        metavar="FILE.csv",
        help="the table to write; its suffix sets the format",
    )
    add_input_options(parser, text_default="those used in training")
    parser.add_argument("--revision", metavar="NAME", help="a branch, tag or commit of a Hub model")
    add_quantize_option(parser)
    parser.add_argument("--top-k", type=positive_integer, metavar="K", help="also give the next best answers")
    parser.add_argument(
        "--flag-outliers", action="store_true", default=None, help="mark items that fit no group"
    )
    parser.add_argument("--indicators", action="store_true", help="add a column of 0 and 1 for each group")
    group = parser.add_argument_group("clustering models")
    group.add_argument("--levels", action="store_true", default=None, help="add the broader and finer group")
    group = parser.add_argument_group("taxonomy models")
    group.add_argument(
        "--min-confidence",
        type=_share,
        metavar="P",
        help="back off to the deepest ancestor that is this sure",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    saved = Saved.find(arguments.model, arguments.revision)
    method, options = saved.method, _options(arguments, saved)
    _check_output(arguments)
    blocks = _blocks(arguments, saved)
    first = next(blocks)  # Faults in the input show before the model loads.

    with heavy_imports():
        import contrasort.estimators.base  # noqa: F401

    estimator = saved.load().set_params(quantize=bool(arguments.quantize))
    rows = truncated = blank = 0
    with replacing_table(arguments.out) as writer:
        for table, items in chain([first], blocks):
            columns = estimator.predict_columns(items, **options)
            writer.write(table, columns | (estimator.indicators(columns) if arguments.indicators else {}))
            rows += len(table)
            if not method.takes_images:
                truncated += estimator.model_.count_truncated(items)
                blank += items.count("")
            if len(table) >= _BLOCK_ROWS:
                logger.info("%s rows done.", f"{rows:,}")
    remember(_written_here(arguments.out))
    if blank:
        logger.warning("%s rows have no text, or only a non-answer such as NA. They are kept.", f"{blank:,}")
    if truncated:
        logger.warning(
            "%s of %s texts were truncated: the model reads only their start.", f"{truncated:,}", f"{rows:,}"
        )
    print(f"Wrote {rows:,} row{'s' * (rows != 1)} to {arguments.out}")
    if saved.config.get("head", "paths") == "paths" and saved.config.get("assignment") != "cluster_head":
        flags = {name: getattr(arguments, name) for name in _READING}
        words = ["update", arguments.model, arguments.input]
        show_next(
            "For a report on these rows, and to correct them",
            words,
            flags | {"out": free_name(arguments.out)},
        )


def _options(arguments: argparse.Namespace, saved: Saved) -> dict[str, Any]:
    method = saved.method
    names = _CLUSTERING_OPTIONS + _TAXONOMY_OPTIONS
    given = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    for name in given:
        if name not in (_CLUSTERING_OPTIONS if method.clusters else _TAXONOMY_OPTIONS):
            kind = (
                "a model of images"
                if method.takes_images
                else "clusters"
                if method.clusters
                else "a taxonomy"
            )
            raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}. Leave it out.")
    if "flag_outliers" in given and not (method.clusters or saved.config.get("num_prototypes")):
        raise InputError(
            "This model has no prototypes to tell outliers by. Run `contrasort edit` on its folder, or train "
            "it again."
        )
    return given


def _written_here(path: Path) -> str:
    """What the cache records of a file that this command wrote. Any change to the file changes it."""
    return f"predictions {digest(path)}"


def _check_output(arguments: argparse.Namespace) -> None:
    target, source = arguments.out.resolve(), user_path(arguments.input)
    if target.is_dir():
        raise InputError(
            f"--out {arguments.out} is a folder. Name a file, such as {arguments.out / 'sorted.csv'}."
        )
    if target.exists() and source.exists() and target.samefile(source):
        raise InputError(f"--out {arguments.out} would replace an input. Name another file.")
    opener_for(arguments.out)
    require_apart_from_results(arguments.out)
    # If every confidence is 1, the content alone could be a person's labels.
    if not (target.is_file() and is_remembered(_written_here(target))):
        require_replaceable(arguments.out, PREDICTIONS)
    existing = next(folder for folder in target.parents if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write to {existing}. Choose another place for --out.")


def _blocks(arguments: argparse.Namespace, saved: Saved) -> Iterator[tuple[Table, Any]]:
    method, config = saved.method, saved.config
    vectors, trained_on = saved.vectors_for(source_of(arguments)), config.get("input_columns")
    if method.takes_images:
        images = read_images(arguments.input, split=arguments.split)
        yield images.table, images
        return
    where = {**layout(arguments), "chunk_rows": _BLOCK_ROWS, "vectors": vectors}
    per, boilerplate, start = config.get("per"), frozenset(config.get("answer_boilerplate") or ()), 0
    for block in iter_texts(arguments.input, text=arguments.text, trained_on=trained_on, **where):
        table = block.table
        if per and not is_cut(table):
            table, start = by_mention(table, block.columns, per, boilerplate, start=start), start + len(table)
        yield table, table.texts([TEXT_COLUMN]) if per else block.texts
