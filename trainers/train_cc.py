"""Train a Contrastive Clustering model: `accelerate launch trainers/train_cc.py --help`."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from contrasort.algorithms.metrics import clustering_scores
from contrasort.dataset_scripts import BENCHMARKS, load_benchmark
from contrasort.files.images import read_images
from contrasort.files.tables import canonical_labels
from contrasort.runtime.console import logger
from contrasort.trainers.cc.recipe import CCSettings, fit_cc
from contrasort.trainers.clustering.counts import cluster_count
from contrasort.trainers.clustering.scoring import format_scores, score_clustering
from contrasort.trainers.launch import Launch, example, launch

DESCRIPTION = """Train a network to cluster images with Contrastive Clustering.

With no data given, a short run on the sample shapes shows that everything works. For real:
  accelerate launch trainers/train_cc.py --dataset cifar10 --output_dir out/cifar10
  accelerate launch trainers/train_cc.py --data photos --clusters 20 --preset full --output_dir out/photos
"""
CONFIG_FLAGS: dict[str, tuple[type, str]] = {
    "objective": (str, "joint, or the instance or cluster head alone"),
    "entropy_weight": (float, "the weight of the term that evens out sizes (1)"),
    "instance_temperature": (float, "the instance loss's temperature (0.5)"),
    "cluster_temperature": (float, "the cluster loss's temperature (1)"),
    "resnet_depth": (int, "10, 18, 34 or 50 (34)"),
    "resnet_width": (int, "channels in the ResNet's first stage (64)"),
    "small_stem": (bool, "a 3x3 stem with no max-pool, for small images (false)"),
    "image_size": (int, "the side of what the encoder sees (paper: 224)"),
    "pooling": (str, "cls, or cls_mean to add the mean of the patches"),
    "augmented_views": (int, "how many of the two views are augmented (2)"),
    "crop_scale": (float, "the least share of the area in a crop; 1 for none (paper: 0.08)"),
    "flip_probability": (float, "(0.5)"),
    "jitter_probability": (float, "(0.8)"),
    "jitter_strength": (float, "the paper's s (paper: 0.5, or the data set's own)"),
    "grey_probability": (float, "(paper: 0.2)"),
    "blur_probability": (float, "(0, or the data set's own)"),
}
# Where the paper's views of a benchmark differ from those of CIFAR-10.
_PAPER_VIEWS = {
    "stl10": {"jitter_strength": 1.0},
    "imagenet10": {"jitter_strength": 1.0, "blur_probability": 0.5},
    "imagenet-dogs": {"jitter_strength": 1.0, "blur_probability": 0.5},
}
_SAMPLE_RESNET = {"resnet_depth": 10, "resnet_width": 16, "image_size": 32}


def add_options(parser: argparse.ArgumentParser) -> None:
    names = [name for name, benchmark in BENCHMARKS.items() if benchmark.kind == "images"]
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--data", help="a folder of images, or a Parquet file or Hub data set with some")
    source.add_argument("--dataset", choices=names, metavar="NAME", help=f"one of {', '.join(names)}")
    parser.add_argument(
        "--data_dir", help="a local copy of --dataset, or a Hub id, in place of downloading it"
    )
    parser.add_argument("--split", help="the split of a Hub data set given as --data")
    parser.add_argument("--truth", help="`folder`, or a column of --data; used only to score the result")
    parser.add_argument(
        "--unlabelled",
        metavar="DATA",
        help="more images for a pass of the instance loss in each epoch; `none` drops a data set's own",
    )
    parser.add_argument(
        "--clusters",
        type=cluster_count,
        default=argparse.SUPPRESS,
        help="a number, or auto (default: a data set's own, else auto)",
    )
    parser.add_argument(
        "--keep_trained",
        action="store_true",
        help="keep the result even if the label-free check prefers the pretrained start",
    )


def _read(options: argparse.Namespace) -> tuple[Sequence[Any], list[str] | None, Sequence[Any]]:
    """The images, any true labels, and any unlabelled images."""
    unlabelled: Sequence[Any] = ()
    if options.dataset:
        from datasets import Image

        splits = load_benchmark(options.dataset, data_dir=options.data_dir)
        splits = splits.cast_column("image", Image(decode=False))
        images, truth = splits["train"]["image"], canonical_labels(splits["train"]["label"][:])
        unlabelled = splits["unlabelled"]["image"] if "unlabelled" in splits else ()
    else:
        found = read_images(options.data, split=options.split)
        images, truth = found.images, canonical_labels(found.truth(options.truth)) if options.truth else []
    if options.unlabelled:
        unlabelled = () if options.unlabelled == "none" else read_images(options.unlabelled).images
    return images, truth or None, unlabelled


def train(run: Launch) -> Any:
    options, config, training = run.options, run.config, run.training
    sample = not options.data and not options.dataset
    if options.preset == "paper":
        config = _PAPER_VIEWS.get(options.dataset, {}) | config
    if sample:
        logger.info("No data was given, so this is a short run on the sample shapes.")
        options.data, options.truth = example("shapes"), "folder"
        if options.preset == "paper" and not options.encoder:
            config = _SAMPLE_RESNET | config
        if "num_train_epochs" not in training:
            training = {"max_steps": 60, **training}
    images, truth, unlabelled = _read(options)
    own_count = len(set(truth) - {""}) if truth and (sample or options.dataset) else None

    def score(clusters: np.ndarray) -> dict[str, float]:
        pairs = [pair for pair in zip(truth or (), clusters, strict=True) if pair[0] and pair[1] >= 0]
        return clustering_scores(*zip(*pairs, strict=True)) if pairs else {}

    settings = CCSettings(
        preset=options.preset,
        encoder=options.encoder,
        num_clusters=getattr(options, "clusters", own_count),
        seed=options.seed,
        keep_trained=options.keep_trained,
        config=config,
        training=training,
    )
    result = fit_cc(images, settings, unlabelled=unlabelled, score=score if truth else None)
    if result.reasons:
        row, reason = next(iter(result.reasons.items()))
        logger.warning("Left out %s unreadable images. Image %s: %s.", len(result.reasons), row + 1, reason)
    model = result.clustering.model
    if options.dataset:
        model.config.training_run["dataset"] = options.dataset
    if truth:
        for line in format_scores(score_clustering(result.clustering, result.item_of_row, truth)):
            logger.info(line)
    return model


def main(argv: list[str] | None = None) -> int:
    return launch(
        train,
        description=DESCRIPTION,
        add_options=add_options,
        config_flags=CONFIG_FLAGS,
        output_dir="out/cc",
        argv=argv,
    )


if __name__ == "__main__":
    sys.exit(main())
