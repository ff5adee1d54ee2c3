"""Fine-tune an SCCL model: `accelerate launch trainers/train_sccl.py --help`."""

import argparse
import sys
from dataclasses import replace

from contrasort.algorithms.metrics import load_metric
from contrasort.configuration.configuration_sccl import SCCLConfig
from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import load_benchmark
from contrasort.files.layout_flags import layout
from contrasort.files.tables import clean_text, true_labels
from contrasort.files.texts import read_texts
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER
from contrasort.model_cards import format_scores
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.console import logger
from contrasort.trainers.clustering.scoring import score_clustering
from contrasort.trainers.flags import Script
from contrasort.trainers.launch import example, launch
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import CONFIG_FLAGS, SCCLSettings

DESCRIPTION = """Fine-tune an encoder to cluster short texts with SCCL.

With no data given, a short run on the sample tickets shows that everything works. For real:
  accelerate launch trainers/train_sccl.py --data tickets.csv --clusters 20 --output_dir out/tickets
  accelerate launch trainers/train_sccl.py --dataset stackoverflow --alpha 10 --output_dir out/stackoverflow
"""
SCRIPT = Script(
    description=DESCRIPTION,
    kind="short_text",
    data_flags={
        "data": "a table or text file, or a Hub data set",
        "split": "the split of a data set (default: train)",
        "text": "the text columns of --data, separated by commas",
        "truth": "a column of --data that is used only to score the result",
    },
    settings=SCCLSettings,
    config=SCCLConfig,
    config_flags=CONFIG_FLAGS,
    output_dir="out/sccl",
)


def _read(options: argparse.Namespace) -> tuple[list[str], list[str] | None, list[str]]:
    """The texts, any true labels, and the text columns."""
    if options.dataset:
        splits = load_benchmark(options.dataset, data_dir=options.data_dir)
        split = options.split or "train"
        if split not in splits:
            raise InputError(f"{options.dataset} has no split {split!r}. Choose from {', '.join(splits)}.")
        rows = splits[split].to_dict()
        return [clean_text(text) for text in rows["text"]], [str(label) for label in rows["label"]], ["text"]
    labels = {"--truth": options.truth} if options.truth else {}
    found = read_texts(options.data, text=options.text, labels=labels, **layout(options))
    truth = true_labels(found.table.values(found.label_columns["--truth"][0])) if labels else None
    return found.texts, truth, found.columns


def train(options: argparse.Namespace, settings: SCCLSettings) -> ContrasortModel:
    if not options.data and not options.dataset:
        logger.info("No data was given, so this is a short run on the sample tickets.")
        options.data, options.text, options.truth = example("tickets.csv"), "text", "topic"
        steps = {} if "num_train_epochs" in settings.training else {"max_steps": 30}
        settings = replace(
            settings,
            encoder=settings.encoder or DEFAULT_TEXT_ENCODER,
            augmentation=settings.augmentation or "deletion",
            training={"per_device_train_batch_size": 32, **steps, **settings.training},
        )
    texts, truth, columns = _read(options)
    count = getattr(options, "clusters", len(set(truth)) if truth and options.dataset else None)
    result = fit_sccl(
        texts, replace(settings, num_clusters=count, config={**settings.config, "input_columns": columns})
    )
    if truth:
        metric = load_metric("clustering")
        scores = score_clustering(
            result,
            truth,
            score=lambda labels, clusters: metric.compute(predictions=clusters, references=labels),
        )
        for line in format_scores(scores):
            logger.info(line)
    return result.model


def main(argv: list[str] | None = None) -> int:
    return launch(SCRIPT, train, argv)


if __name__ == "__main__":
    sys.exit(main())
