"""`contrasort ask`: marks the rows that are most worth a label."""

import argparse
import logging
from pathlib import Path

from contrasort.cli.label_options import add_label_options, separators
from contrasort.cli.options import (
    Subparsers,
    add_encoder_options,
    add_input_options,
    add_quantize_option,
    positive_integer,
    user_path,
)
from contrasort.configuration.errors import InputError
from contrasort.files.assignments import unguarded_part
from contrasort.files.labelled import ASK_COLUMNS, LABEL, Sheet, read_sheet, was_asked
from contrasort.files.layout_flags import layout
from contrasort.files.tables import RowWriter, Table, read_table
from contrasort.files.taxonomies import read_taxonomy

logger = logging.getLogger(__name__)


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "ask",
        help="choose the rows that are most worth a label",
        description="Write every row again, with `ask` numbering those to label next, and a `suggestion` for "
        "each. Label them, and then ask again or train.",
    )
    parser.add_argument("input", metavar="INPUT", help="a table, a text file, or a sheet that `ask` wrote")
    parser.add_argument(
        "--rows", type=positive_integer, default=50, metavar="N", help="how many to ask about (default: 50)"
    )
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="FILE", help="a .csv or .xlsx to fill in"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier sheet, with its answers")
    add_label_options(parser)
    parser.add_argument("--taxonomy", metavar="FILE", help="every category (default: those in the labels)")
    add_input_options(parser)
    add_encoder_options(parser)
    add_quantize_option(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    options = {**separators(arguments), **layout(arguments)}
    sheet = read_sheet(arguments.input, labels=arguments.labels, text=arguments.text, **options)
    taxonomy = arguments.taxonomy and read_taxonomy(
        arguments.taxonomy, level_separator=arguments.level_separator
    )
    _check_output(arguments, sheet)
    table, added = sheet.table, {}
    if was_asked(table):
        table = unguarded_part(table, [column for column in table.columns if column not in ASK_COLUMNS])
    has_column = LABEL in table.columns and LABEL not in sheet.text_columns
    if not (sheet.label_columns or (has_column and not any(table.texts([LABEL])))):
        added = {LABEL: [""] * len(table)}
        if has_column:
            logger.warning(
                "The column 'label' is kept as 'input_label'. To learn from it, add --labels label."
            )
    with RowWriter(arguments.out) as writer:
        from contrasort import HierarchicalClassifier

        settings = {
            "encoder": arguments.encoder,
            "random_state": arguments.seed,
            "quantize": arguments.quantize,
        }
        columns = HierarchicalClassifier(taxonomy, **settings).ask(sheet.rows, rows=arguments.rows)
        writer.write(table, added | columns)
    count, where = sum(map(bool, columns["ask"])), ", ".join(map(repr, sheet.label_columns or [LABEL]))
    print(f"Chose {count:,} of {len(table):,} rows. Sort by 'ask', fill in {where}, then ask again or train.")
    print(f"  {arguments.out}")


def _check_output(arguments: argparse.Namespace, sheet: Sheet) -> None:
    """Only an earlier sheet is replaced, and not one with answers that the input lacks."""
    out: Path = arguments.out
    if not out.is_file() or not out.stat().st_size:
        return
    for source in map(Path, filter(None, (arguments.input, arguments.taxonomy))):
        if source.expanduser().exists() and out.samefile(source.expanduser()):
            raise InputError(
                f"--out {out} is an input, which is never changed. Name a new file for each round."
            )
    try:
        earlier = read_table(out, expect=ASK_COLUMNS)
    except InputError:
        earlier = Table([], [])
    if not was_asked(earlier):
        raise InputError(f"contrasort did not write {out}, and will not replace it. Name another file.")
    columns = [column for column in sheet.label_columns or [LABEL] if column in earlier.columns]
    if not arguments.overwrite and not (
        columns and _answers(earlier, sheet, columns) <= _answers(sheet.table, sheet, columns)
    ):
        raise InputError(
            f"{out} may hold answers that {sheet.table.name} lacks. Name another file, or add --overwrite."
        )


def _answers(table: Table, sheet: Sheet, columns: list[str]) -> set[tuple[str, str]]:
    table = unguarded_part(table, table.columns)
    texts, labels = (
        [name for name in names if name in table.columns] for names in (sheet.text_columns, columns)
    )
    rows = zip(table.texts(texts) or [""] * len(table), table.texts(labels), strict=False)
    return {(text, label) for text, label in rows if label}
