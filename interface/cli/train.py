"""`contrasort train`: labelled texts in; a classifier and a report out."""

import argparse
import logging
from functools import partial
from pathlib import Path
from typing import Any

from contrasort.cli.options import Subparsers, add_fitting_options, claim_output, estimator_options
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import read_examples
from contrasort.files.layout_flags import layout
from contrasort.files.taxonomies import read_taxonomy
from contrasort.files.trees import read_tree
from contrasort.model_cards import format_scores

logger = logging.getLogger(__name__)

OUTPUTS = ("model", "report.html")


def add_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "train",
        help="learn a taxonomy from labelled texts",
        description="Learn a taxonomy from labelled texts. Writes DIR/report.html and DIR/model.",
    )
    parser.add_argument("input", metavar="INPUT", help="a table or a Hub data set")
    parser.add_argument(
        "--labels",
        required=True,
        metavar="COL[,COL…]",
        help="one column a level, or one column of paths such as `A > B > C`, with `|` between several; or "
        "one column of 0 and 1 a category",
    )
    parser.add_argument("--label-separator", metavar="MARK", help="what stands between several labels (|)")
    parser.add_argument("--level-separator", metavar="MARK", help="what stands between a path's levels (>)")
    parser.add_argument(
        "--validation", metavar="FILE", help="rows to check and calibrate on (default: 15%% of INPUT)"
    )
    parser.add_argument(
        "--taxonomy",
        metavar="FILE",
        help="every category, with or without examples (default: those in INPUT); or, with --labels cluster, "
        "a file that `tree` wrote",
    )
    add_fitting_options(parser)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    tree = read_tree(arguments.taxonomy, labels=arguments.labels)
    marks = {"label_separator": arguments.label_separator, "level_separator": arguments.level_separator}
    read: Any = tree.read_examples if tree else partial(read_examples, labels=arguments.labels, **marks)
    train, columns = read(arguments.input, text=arguments.text, **layout(arguments))
    validation = taxonomy = None
    if arguments.validation:
        validation, _ = read(arguments.validation, text=columns, **layout(arguments, elsewhere=True))
    if tree:
        taxonomy = Taxonomy(tree.paths)
    elif arguments.taxonomy:
        taxonomy = read_taxonomy(arguments.taxonomy, level_separator=arguments.level_separator)
    inputs = [arguments.input, arguments.validation, arguments.taxonomy, arguments.encoder]
    with claim_output(arguments, inputs=inputs, outputs=OUTPUTS) as workspace:
        from contrasort import HierarchicalClassifier

        classifier = HierarchicalClassifier(taxonomy, **estimator_options(arguments, workspace))
        config = classifier.fit(train, validation=validation).model_.config
        config.input_columns = columns
        title = f"Categories in {Path(arguments.input).resolve().name}"
        classifier.write_report(workspace.results / "report.html", title=title)
        classifier.save_pretrained(workspace.results / "model")
    for line in format_scores(classifier.scores_):
        logger.info("Held out. %s", line)
    print(f"Learnt {len(config.taxonomy):,} categories from {config.training_run['items']:,} distinct rows.")
    for name in reversed(OUTPUTS):
        print(f"  {arguments.out / name}")
