"""Contrastive Clustering from scratch: its ablations, and its features before and after training."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.data import load_images
from benchmarks.images import answers_of, scored
from benchmarks.papers.figures import draw, layout
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.partition import kmeans
from contrasort.modeling.image_decoding import decode_image
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings

# A variant's config values, and the paper's ACC on CIFAR-10.
VARIANTS: dict[str, tuple[dict[str, Any], str]] = {
    "Contrastive Clustering": ({}, "79.0"),
    "Instance head alone": ({"objective": "instance"}, "78.2"),
    "Cluster head alone": ({"objective": "cluster"}, "65.7"),
    "One view unaugmented": ({"augmented_views": 1}, "69.0"),
    "Both unaugmented": ({"augmented_views": 0}, "16.9"),
    "ResNet-18": ({"resnet_depth": 18}, "73.6"),
    "ResNet-50": ({"resnet_depth": 50}, "74.7"),
}
PIXELS_ROW = "k-means on pixels"
_WHOLE = "Contrastive Clustering"
_SMALL = {"resnet_width": 16, "image_size": 32, "crop_scale": 0.25}
_SHALLOW = {"resnet_depth": 10, "small_stem": True}
_SHORT = {"per_device_train_batch_size": 128, "learning_rate": 2e-3, "lr_scheduler_type": "cosine"}


def _load(plan: Plan) -> tuple[list[Any], np.ndarray]:
    return load_images(plan.data, "cifar10", 128 if plan.quick else None)


def _train(plan: Plan, case: str, config: dict[str, Any], epochs: int, seed: int) -> Iterator[Row]:
    images, truth = _load(plan)
    training: dict[str, Any] = {}
    if plan.size != "whole":
        config, training = _SMALL | config, _SHORT | {"num_train_epochs": 1 if plan.quick else epochs}
    settings = CCSettings(
        preset="paper", num_clusters=len(set(truth)), seed=seed, config=config, training=training
    )
    result = fit_cc(images, settings)
    assert result.untrained is not None
    yield from scored(answers_of(result), truth, dataset="cifar10", case=case, seed=seed)
    states = {"Untrained": result.untrained, "Trained": result.embeddings}
    yield {
        title: layout(vectors[result.inputs.item_of_row], truth.tolist()) for title, vectors in states.items()
    }


def _pixels(plan: Plan, seed: int) -> Iterator[Row]:
    images, truth = _load(plan)
    pixels = np.stack([np.asarray(decode_image(image), np.float32).ravel() / 255 for image in images])
    answers = {PIXELS_ROW: kmeans(pixels, len(set(truth)), seed=seed).labels_}
    return scored(answers, truth, dataset="cifar10", seed=seed)


def ablations(plan: Plan) -> Iterator[Row]:
    """Contrastive Clustering with a head or an augmentation left out, and with other depths."""
    for variant in [_WHOLE] if plan.quick else VARIANTS:
        runs = [plan.step(_train, variant, VARIANTS[variant][0], 6, seed) for seed in plan.seeds]
        if variant == _WHOLE:
            draw(plan.figure, runs[0][-1])
        for rows in runs:
            yield from rows[:-1]


def scratch(plan: Plan) -> Iterator[Row]:
    """A longer run of the whole method, beside k-means on the pixels."""
    config = {} if plan.size == "whole" else _SHALLOW
    for seed in plan.seeds:
        yield from plan.step(_train, _WHOLE, config, 30, seed)[:-1] + plan.step(_pixels, seed)
