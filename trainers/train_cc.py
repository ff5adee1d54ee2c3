"""Train a Contrastive Clustering model: `accelerate launch trainers/train_cc.py --help`."""

import argparse
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from contrasort.algorithms.metrics import clustering_scores
from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
from contrasort.dataset_scripts import load_benchmark
from contrasort.files.images import ImageCollection, read_images
from contrasort.files.tables import true_labels
from contrasort.model_cards import format_scores
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.console import logger
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CONFIG_FLAGS, CCSettings
from contrasort.trainers.clustering.scoring import score_clustering
from contrasort.trainers.flags import Script
from contrasort.trainers.launch import example, launch

DESCRIPTION = """Train a network to cluster images with Contrastive Clustering.

With no data given, a short run on the sample shapes shows that everything works. For real:
  accelerate launch trainers/train_cc.py --dataset cifar10 --output_dir out/cifar10
  accelerate launch trainers/train_cc.py --data photos --clusters 20 --preset full --output_dir out/photos
"""
SCRIPT = Script(
    description=DESCRIPTION,
    kind="images",
    data_flags={
        "data": "a folder of images, or a Parquet file or Hub data set with some",
        "split": "the split of a Hub data set given as --data",
        "truth": "`folder`, or a column of --data; used only to score the result",
        "unlabelled": "more images, for the instance loss alone; `none` drops a data set's own",
    },
    settings=CCSettings,
    config=ContrastiveClusteringConfig,
    config_flags=CONFIG_FLAGS,
    output_dir="out/cc",
)
# Where the paper's views of a benchmark differ from those of CIFAR-10.
_PAPER_VIEWS = {
    "stl10": {"jitter_strength": 1.0},
    "imagenet10": {"jitter_strength": 1.0, "blur_probability": 0.5},
    "imagenet-dogs": {"jitter_strength": 1.0, "blur_probability": 0.5},
}
_SAMPLE_RESNET = {"resnet_depth": 10, "resnet_width": 16, "image_size": 32}


def _read(
    options: argparse.Namespace,
) -> tuple[ImageCollection | Sequence[Any], list[str] | None, Sequence[Any]]:
    """The images, any true labels, and any unlabelled images."""
    unlabelled: Sequence[Any] = ()
    if options.dataset:
        from datasets import Image

        splits = load_benchmark(options.dataset, data_dir=options.data_dir)
        splits = splits.cast_column("image", Image(decode=False))
        images, truth = splits["train"]["image"], true_labels(splits["train"]["label"][:])
        unlabelled = splits["unlabelled"]["image"] if "unlabelled" in splits else ()
    else:
        images = read_images(options.data, split=options.split)
        truth = true_labels(images.truth(options.truth)) if options.truth else []
    if options.unlabelled:
        unlabelled = () if options.unlabelled == "none" else read_images(options.unlabelled).images
    return images, truth or None, unlabelled


def train(options: argparse.Namespace, settings: CCSettings) -> ContrasortModel:
    sample, paper = not options.data and not options.dataset, settings.preset == "paper"
    defaults: Mapping[str, float] = _PAPER_VIEWS.get(options.dataset, {}) if paper else {}
    if sample:
        logger.info("No data was given, so this is a short run on the sample shapes.")
        options.data, options.truth = example("shapes"), "folder"
        if paper and not settings.encoder:
            defaults = _SAMPLE_RESNET
        if "num_train_epochs" not in settings.training:
            settings = replace(settings, training={"max_steps": 60, **settings.training})
    images, truth, unlabelled = _read(options)
    own_count = len(set(truth) - {""}) if truth and (sample or options.dataset) else None
    count, config = getattr(options, "clusters", own_count), {**defaults, **settings.config}

    def score(clusters: np.ndarray) -> dict[str, float]:
        pairs = [pair for pair in zip(truth or (), clusters, strict=True) if pair[0] and pair[1] >= 0]
        return clustering_scores(*zip(*pairs, strict=True)) if pairs else {}

    settings = replace(settings, num_clusters=count, config=config)
    result = fit_cc(images, settings, unlabelled=unlabelled, score=score if truth else None)
    if reasons := result.inputs.reasons:
        row, reason = next(iter(reasons.items()))
        logger.warning("Left out %s unreadable images. Image %s: %s.", len(reasons), row + 1, reason)
    for line in format_scores(score_clustering(result, truth or ())):
        logger.info(line)
    return result.model


def main(argv: list[str] | None = None) -> int:
    return launch(SCRIPT, train, argv)


if __name__ == "__main__":
    sys.exit(main())
