"""Fine-tune an SCCL model: `accelerate launch trainers/train_sccl.py --help`."""

import argparse
import sys
from typing import Any

from contrasort.algorithms.metrics import load_metric
from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import BENCHMARKS, load_benchmark
from contrasort.files.tables import canonical_labels, clean_text, read_table
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER
from contrasort.runtime.console import logger
from contrasort.trainers.clustering.counts import cluster_count
from contrasort.trainers.clustering.scoring import format_scores, score_clustering
from contrasort.trainers.launch import Launch, example, launch
from contrasort.trainers.sccl.recipe import SCCLSettings, fit_sccl

DESCRIPTION = """Fine-tune an encoder to cluster short texts with SCCL.

With no data given, a short run on the sample tickets shows that everything works. For real:
  accelerate launch trainers/train_sccl.py --data tickets.csv --clusters 20 --output_dir out/tickets
  accelerate launch trainers/train_sccl.py --dataset stackoverflow --alpha 10 --output_dir out/stackoverflow
"""
CONFIG_FLAGS: dict[str, tuple[type, str]] = {
    "objective": (str, "joint, instance, clustering or sequential"),
    "instance_weight": (float, "the weight of the instance loss (10)"),
    "clustering_weight": (float, "the weight of the clustering loss (1)"),
    "consistency_weight": (float, "the weight of the first release's consistency term (0)"),
    "temperature": (float, "the instance loss's temperature (0.5)"),
    "alpha": (float, "degrees of freedom of the Student-t assignment (1)"),
    "max_length": (int, "tokens a text (paper: 32)"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    short_texts = [name for name, benchmark in BENCHMARKS.items() if benchmark.kind == "short_text"]
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", help="a table or text file, or a Hub data set")
    source.add_argument(
        "--dataset", choices=short_texts, metavar="NAME", help=f"one of {', '.join(short_texts)}"
    )
    parser.add_argument("--data_dir", help="a local copy of --dataset, in place of downloading it")
    parser.add_argument("--split", help="the split of a data set (default: train)")
    parser.add_argument("--text", help="the text columns of --data, separated by commas")
    parser.add_argument("--truth", help="a column of --data that is used only to score the result")
    parser.add_argument(
        "--clusters",
        type=cluster_count,
        default=argparse.SUPPRESS,
        help="a number, or auto (default: a data set's own, else auto)",
    )
    parser.add_argument(
        "--augmentation",
        help="contextual (paper), contextual-insert, wordnet, back-translation, deletion (full), "
        "char-swap or dropout; join several with +",
    )
    parser.add_argument(
        "--augmentation_rate", type=float, default=0.2, help="the share of words changed (0.2)"
    )
    parser.add_argument(
        "--augmentation_models", nargs="+", metavar="NAME", help="in place of the augmenter's own"
    )
    parser.add_argument(
        "--head_rate_multiplier",
        type=float,
        default=100.0,
        help="projector and centroid rate over the encoder's (100)",
    )
    parser.add_argument(
        "--stable_share", type=float, help="stop once less than this share moves in 100 steps"
    )
    parser.add_argument(
        "--keep_trained",
        action="store_true",
        help="keep the result even if the label-free check prefers the start",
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
    table = read_table(
        options.data, split=options.split, expect=[spec for spec in (options.text, options.truth) if spec]
    )
    truth = table.resolve([options.truth], option="--truth") if options.truth else []
    columns = table.text_columns(options.text, exclude=truth)
    return table.texts(columns), canonical_labels(table.column(truth[0])) if truth else None, columns


def train(run: Launch) -> Any:
    options, training = run.options, run.training
    if not options.data and not options.dataset:
        logger.info("No data was given, so this is a short run on the sample tickets.")
        options.data, options.text, options.truth = example("tickets.csv"), "text", "topic"
        options.encoder = options.encoder or DEFAULT_TEXT_ENCODER
        options.augmentation = options.augmentation or "deletion"
        training = {"per_device_train_batch_size": 32, **training}
        if "num_train_epochs" not in training:
            training.setdefault("max_steps", 30)
    texts, truth, columns = _read(options)
    own_count = len(set(truth)) if truth and options.dataset else None
    settings = SCCLSettings(
        preset=options.preset,
        encoder=options.encoder,
        num_clusters=getattr(options, "clusters", own_count),
        seed=options.seed,
        augmentation=options.augmentation,
        augmentation_rate=options.augmentation_rate,
        augmentation_models=options.augmentation_models,
        head_rate_multiplier=options.head_rate_multiplier,
        stable_share=options.stable_share,
        keep_trained=options.keep_trained,
        config={**run.config, "input_columns": columns},
        training=training,
    )
    result = fit_sccl(texts, settings)
    model = result.clustering.model
    if options.dataset:
        model.config.training_run["dataset"] = options.dataset
    if truth:
        metric = load_metric("clustering")
        scores = score_clustering(
            result.clustering,
            result.item_of_row,
            truth,
            score=lambda labels, clusters: metric.compute(predictions=clusters, references=labels),
        )
        for line in format_scores(scores):
            logger.info(line)
    return model


def main(argv: list[str] | None = None) -> int:
    return launch(
        train,
        description=DESCRIPTION,
        add_options=add_options,
        config_flags=CONFIG_FLAGS,
        output_dir="out/sccl",
        argv=argv,
    )


if __name__ == "__main__":
    sys.exit(main())
