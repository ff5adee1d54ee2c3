"""`contrasort train`: texts with all, some or none of their labels in; sorted rows and a classifier out."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

from contrasort.cli.label_options import add_label_options, read_lesson, separators
from contrasort.cli.options import (
    Subparsers,
    add_by_options,
    add_fitting_options,
    claim_output,
    estimator_options,
    reading_options,
)
from contrasort.cli.telling import tell_findings
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.analysis import Analysis
from contrasort.files.labelled import read_sheet
from contrasort.files.layout_flags import layout
from contrasort.files.ownership import FINDINGS
from contrasort.files.trees import read_tree
from contrasort.model_cards import format_scores
from contrasort.runtime.console import heavy_imports

logger = logging.getLogger(__name__)


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "train",
        help="sort texts into categories, from their names and any labelled rows",
        description="Sort texts into categories, from their names and any labelled rows. Writes "
        "DIR/assignments.csv, DIR/report.html and DIR/model.",
    )
    parser.add_argument("input", metavar="INPUT", help="a table or a Hub data set")
    add_label_options(parser)
    parser.add_argument(
        "--validation", metavar="FILE", help="rows to check and calibrate on (default: 15%% of INPUT)"
    )
    parser.add_argument(
        "--taxonomy",
        metavar="FILE",
        help="every category, with or without examples (default: those in INPUT); or, with --labels cluster, "
        "a file that `tree` wrote",
    )
    add_by_options(parser)
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from contrasort.estimators.sorted_folder import OUTPUTS, earlier_analysis, write_sorted

    tree = read_tree(arguments.taxonomy, labels=arguments.labels or "")
    options: dict[str, Any] = {"labels": arguments.labels, **separators(arguments)}
    read: Any = tree.read_sheet if tree else partial(read_sheet, **options)
    taxonomy: Taxonomy | None
    if tree and arguments.vectors:
        raise InputError("A tree of clusters is learnt from texts. Leave out --vectors, or the tree.")
    if tree:
        sheet, taxonomy = (
            read(arguments.input, text=arguments.text, **layout(arguments)),
            Taxonomy(tree.paths),
        )
    else:
        sheet, taxonomy = read_lesson(arguments)
    if not (sheet.label_columns or taxonomy):
        raise InputError("Name the column of labels with --labels, or give the categories with --taxonomy.")
    validation = None
    if arguments.validation:
        where = layout(arguments, elsewhere=True)
        if sheet.vectors and sheet.vectors.file:
            raise InputError("--validation needs the vectors in a column of both files, and not in a file.")
        where |= {"vectors": sheet.vectors.column} if sheet.vectors else {}
        held = read(arguments.validation, text=sheet.text_columns or None, **where).rows
        validation = held.take(row for row, paths in enumerate(held.paths) if paths)
        if not validation:
            raise InputError(f"No row of {arguments.validation} has a label. Label them, and give --labels.")
        if blank := len(held) - len(validation):
            logger.warning("Left out %s validation rows that have no label.", f"{blank:,}")
    inputs = [arguments.input, arguments.validation, arguments.taxonomy, arguments.encoder, arguments.vectors]
    analysis = Analysis.of(sheet.table, vars(arguments), earlier_analysis(arguments.input))
    with claim_output(
        arguments, inputs=inputs, outputs=[*analysis.outputs(arguments.out), *OUTPUTS]
    ) as workspace:
        reading = reading_options(arguments)
        with heavy_imports():
            from contrasort import HierarchicalClassifier

        classifier = HierarchicalClassifier(taxonomy, **estimator_options(arguments, workspace), **reading)
        config = classifier.fit(sheet.rows, validation=validation).model_.config
        title = f"Categories in {Path(arguments.input).resolve().name}"
        report = write_sorted(classifier, sheet, workspace.results, title=title, analysis=analysis)
    for line in format_scores(classifier.scores_):
        logger.info("Held out, %s rows. %s", f"{config.training_run['settings']['validation_rows']:,}", line)
    print(f"Learnt {len(config.taxonomy):,} categories from {config.training_run['items']:,} distinct rows.")
    if classifier.estimate_:
        print(classifier.estimate_.describe())
    elif not (validation or any(sheet.rows.paths)):
        print(
            f"Without labels, nothing tells how many are right. Give some: contrasort review {arguments.out}"
        )
    if analysis.facets:
        tell_findings(report.findings)
        print("Wrote:")
    for name in [*[FINDINGS] * bool(analysis.facets), *reversed(OUTPUTS[:-1])]:
        print(f"  {arguments.out / name}")
