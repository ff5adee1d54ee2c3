"""`contrasort ask`: marks the rows that are most worth a label."""

import argparse
import shlex
from pathlib import Path

from contrasort.cli.label_options import add_label_options, read_lesson
from contrasort.cli.options import (
    Subparsers,
    add_encoder_options,
    add_input_options,
    add_quantize_option,
    positive_integer,
    reading_options,
    user_path,
)
from contrasort.configuration.errors import InputError
from contrasort.files.assignments import unguarded_part
from contrasort.files.labelled import ASK_COLUMNS, LABEL, Sheet, was_asked
from contrasort.files.tables import RowWriter, Table, read_table

_CARRIED = ("taxonomy", "label_separator", "level_separator", "encoder", "prompt", "vectors")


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
    sheet, taxonomy = read_lesson(arguments)
    _check_output(arguments, sheet)
    table, added = sheet.table, {}
    if was_asked(table):
        table = unguarded_part(table, [column for column in table.columns if column not in ASK_COLUMNS])
    has_column = LABEL in table.columns and LABEL not in sheet.text_columns
    if not (sheet.label_columns or (has_column and not any(table.texts([LABEL])))):
        added = {LABEL: [""] * len(table)}
    with RowWriter(arguments.out) as writer:
        reading = reading_options(arguments)
        from contrasort import HierarchicalClassifier

        settings = {
            "encoder": arguments.encoder,
            "random_state": arguments.seed,
            "quantize": arguments.quantize,
            **reading,
        }
        columns = HierarchicalClassifier(taxonomy, **settings).ask(sheet.rows, rows=arguments.rows)
        writer.write(table, added | columns)
    count, where = sum(map(bool, columns["ask"])), ", ".join(map(repr, sheet.label_columns or [LABEL]))
    print(f"Chose {count:,} of {len(table):,} rows. Sort by 'ask', and fill in {where}:")
    print(f"  {arguments.out}\nThen ask again, or train, with the same flags:")
    flags = {name: getattr(arguments, name) for name in _CARRIED} | {"text": ",".join(sheet.text_columns)}
    flags["labels"] = ",".join(sheet.label_columns or [LABEL])
    words = [
        word for name, value in flags.items() if value for word in (f"--{name.replace('_', '-')}", value)
    ]
    words += ["--keep-boilerplate"] * arguments.keep_boilerplate
    print(f"  {shlex.join(['contrasort', 'train', str(arguments.out), *words])} --out DIR")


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
    given = _answers(sheet.table, sheet, columns)
    # An answer may have been typed over a suggestion.
    suggested = _answers(earlier, sheet, ["suggestion"]) - _answers(sheet.table, sheet, ["suggestion"])
    kept = _answers(earlier, sheet, columns) <= given and dict(suggested).keys() <= dict(given).keys()
    if not arguments.overwrite and not (columns and kept):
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
