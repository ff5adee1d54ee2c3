"""Contrastive Clustering from scratch: its ablations, and its features before and after training."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from benchmarks.data import load_images
from benchmarks.images import scored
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
HEADS = (_WHOLE, "Instance head alone", "Cluster head alone")
_SMALL = {"resnet_depth": 10, "resnet_width": 16, "small_stem": True}
# The paper's flips and strong crops would destroy a digit.
_VIEWS = {
    "digits": {"image_size": 8, "crop_scale": 0.7, "flip_probability": 0.0},
    "cifar10": {"image_size": 16, "crop_scale": 0.25},
}
_EPOCHS = 20
_SHORT = {"per_device_train_batch_size": 128, "learning_rate": 2e-3, "lr_scheduler_type": "cosine"}


def _load(plan: Plan, name: str) -> tuple[list[Any], np.ndarray]:
    return load_images(plan.data, name, 128 if plan.quick else None)


def _train(plan: Plan, name: str, variant: str, seed: int, is_drawn: bool) -> Iterator[Row]:
    images, truth = _load(plan, name)
    config = VARIANTS[variant][0]
    training: dict[str, Any] = {"save_strategy": "no"}
    if plan.size != "whole":
        config = _SMALL | _VIEWS[name] | config
        training |= _SHORT | {"num_train_epochs": 1 if plan.quick else _EPOCHS}
    settings = CCSettings(
        preset="paper", num_clusters=len(set(truth)), seed=seed, config=config, training=training
    )
    result = fit_cc(images, settings)
    assert result.untrained is not None
    yield from scored({variant: result.inputs.by_row(result.clusters, -1)}, truth, dataset=name, seed=seed)
    if is_drawn:
        states = {"Untrained": result.untrained, "Trained": result.embeddings}
        items = result.inputs.item_of_row
        yield {title: layout(vectors[items], truth.tolist()) for title, vectors in states.items()}


def _pixels(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    images, truth = _load(plan, name)
    pixels = np.stack([np.asarray(decode_image(image), np.float32).ravel() / 255 for image in images])
    answers = {PIXELS_ROW: kmeans(pixels, len(set(truth)), seed=seed).labels_}
    return scored(answers, truth, dataset=name, seed=seed)


def ablations(plan: Plan) -> Iterator[Row]:
    """Contrastive Clustering with both heads and with each; at size whole, with all the paper's variants."""
    names = plan.by_size(quick=["digits"], reduced=list(_VIEWS), whole=["cifar10"])
    for name, seed in product(names, plan.seeds):
        yield from plan.step(_pixels, name, seed)
        for variant in plan.by_size(quick=HEADS[:1], reduced=HEADS, whole=tuple(VARIANTS)):
            is_drawn = (name, variant, seed) == (names[0], _WHOLE, plan.seeds[0])
            scores, *layouts = plan.step(_train, name, variant, seed, is_drawn)
            yield scores
            if is_drawn:
                draw(plan.figure, layouts[0])
