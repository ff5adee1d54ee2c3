"""Fine-tune an HGCLR model: `accelerate launch trainers/train_hgclr.py --help`."""

import argparse
import sys
from dataclasses import replace
from functools import partial
from typing import Any

from contrasort.algorithms.metrics import load_metric
from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import load_benchmark
from contrasort.files.examples import Examples, numbered, read_examples
from contrasort.files.layout_flags import layout
from contrasort.files.tables import clean_text, parse_paths
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER
from contrasort.inference.taxonomy_answers import answer_texts
from contrasort.model_cards import format_scores
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification
from contrasort.runtime.console import logger
from contrasort.trainers.flags import Script
from contrasort.trainers.hgclr.evaluation import headline, score_answers
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import CONFIG_FLAGS, HGCLRSettings
from contrasort.trainers.launch import example, launch

DESCRIPTION = """Fine-tune an encoder to classify texts into a taxonomy with HGCLR.

With no data given, a short run on the sample products shows that everything works. For real:
  accelerate launch trainers/train_hgclr.py --data products.csv --labels category --output_dir out/products
  accelerate launch trainers/train_hgclr.py --dataset wos --data_dir data/wos --output_dir out/wos
"""
SCRIPT = Script(
    description=DESCRIPTION,
    kind="hierarchical",
    data_flags={
        "data": "a table or a Hub data set",
        "labels": "in --data: one column of paths such as `A > B`, or a column a level",
        "label_separator": "what stands between several labels (|)",
        "level_separator": "what stands between a path's levels (>)",
        "text": "the text columns of --data, separated by commas",
        "validation": "a table like --data (default: 15%% of it is split off)",
        "test": "a table like --data, which is scored once at the end",
        "taxonomy": "a file of every category (default: those in the labels)",
    },
    settings=HGCLRSettings,
    config=HGCLRConfig,
    config_flags=CONFIG_FLAGS,
    output_dir="out/hgclr",
)
# The release's lambda and gamma, which produced the published scores.
PAPER_SETTINGS = {
    "wos": {"contrastive_weight": 0.05, "keep_threshold": 0.02},
    "nyt": {"contrastive_weight": 0.3, "keep_threshold": 0.002},
    "rcv1": {"contrastive_weight": 0.3, "keep_threshold": 0.001},
}
_SAMPLE_TRAINING = {"learning_rate": 1e-4, "lr_scheduler_type": "linear", "num_train_epochs": 4}


def _read(options: argparse.Namespace) -> tuple[dict[str, Examples], list[str]]:
    """The splits that there are, by name, and the text columns."""
    if options.dataset:
        splits = {}
        for name, rows in load_benchmark(options.dataset, data_dir=options.data_dir).items():
            paths = parse_paths(rows["labels"][:])
            splits[name] = numbered(
                [clean_text(text) for text in rows["text"][:]], paths, f"the {name} split"
            )
        return splits, ["text"]
    if not options.labels:
        raise InputError("Name the column of labels in --data with --labels.")
    given = {name: getattr(options, name) for name in ("labels", "label_separator", "level_separator")}
    read: Any = partial(read_examples, **given, **layout(options))
    train, columns = read(options.data, text=options.text)
    others = {name: getattr(options, name) for name in ("validation", "test") if getattr(options, name)}
    splits = {name: read(file, text=columns)[0] for name, file in others.items()}
    return {"train": train, **splits}, columns


def _test(model: HGCLRForHierarchicalClassification, test: Examples, *, strict: bool) -> None:
    """Score over all the model's nodes, as the paper does, and note that in the model's record."""
    nodes, metric = model.config.tree().nodes, load_metric("hierarchical")
    truth = place_in_taxonomy(test.paths, nodes, test.places if strict else None, model.config.tree().codes)
    scores = score_answers(
        model,
        truth,
        answer_texts(model, test.texts),
        nodes=nodes,
        measure=lambda true, given, **options: metric.compute(predictions=given, references=true, **options),
    )
    model.config.training_run["test_scores"] = scores
    logger.info(format_scores({"Test": headline(scores)})[0])


def train(options: argparse.Namespace, settings: HGCLRSettings) -> ContrasortModel:
    if not options.data and not options.dataset:
        logger.info("No data was given, so this is a short run on the sample products.")
        options.data, options.text, options.labels = example("products.csv"), "text", "category"
        training = {**_SAMPLE_TRAINING, **settings.training}
        settings = replace(settings, encoder=settings.encoder or DEFAULT_TEXT_ENCODER, training=training)
    published = dict(PAPER_SETTINGS.get(options.dataset, {}) if settings.preset == "paper" else {})
    if settings.keep_share is not None:
        published.pop("keep_threshold", None)
    if options.taxonomy:
        tree = read_taxonomy(options.taxonomy, level_separator=options.level_separator)
        settings = replace(settings, taxonomy=tree.nodes, codes=tree.codes)
    splits, columns = _read(options)
    config = {**published, **settings.config, "input_columns": columns}
    result = fit_hgclr(splits["train"], splits.get("validation"), replace(settings, config=config))
    for line in format_scores(result.scores):
        logger.info("Validation. %s", line)
    if "test" in splits:
        _test(result.model, splits["test"], strict=bool(options.taxonomy))
    return result.model


def main(argv: list[str] | None = None) -> int:
    return launch(SCRIPT, train, argv)


if __name__ == "__main__":
    sys.exit(main())
