"""Image clustering beside its baselines.

The data folder holds `images/flowers/` and `images/cifar10.parquet`. Embeddings are cached, so only the
first run pays for them.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from benchmarks.data import IMAGE_SETS, load_images
from benchmarks.everyday import WARD_ROW, smoothed_ward
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import best_times, with_ratios
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import kmeans
from contrasort.inference.backbones import DEFAULT_IMAGE_ENCODER, load_image_model
from contrasort.inference.image_embedding import distinct_images, embed_images
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering.result import Clustering

_LARGEST_SHARE = 0.4
_QUICK_IMAGES = 60
_SPEED_IMAGES = 160
_PLAIN_BATCH_SIZES = (8, 32)
_OTHER_IMAGES = 600
_ENCODERS = (DEFAULT_IMAGE_ENCODER, "microsoft/resnet-50", "google/vit-base-patch16-224")
_ENCODER_IMAGES = 200


def answers_of(result: Clustering) -> dict[str, np.ndarray]:
    """Each image's cluster by contrasort, its earlier stages, and two baselines on the same features."""
    config, run = result.model.config, result.model.config.training_run
    assert result.untrained is not None
    answers = {f"contrasort {run['preset']}": result.clusters, **result.log.answers}
    answers["k-means"] = kmeans(result.untrained, config.num_clusters, seed=run["seed"]).labels_
    answers[WARD_ROW] = smoothed_ward(unit(result.untrained), config.num_clusters)
    return {method: result.inputs.by_row(clusters, -1) for method, clusters in answers.items()}


def scored(answers: dict[str, np.ndarray], truth: np.ndarray, **facts: Any) -> Iterator[Row]:
    for method, clusters in answers.items():
        sizes = {"images": len(truth), "clusters": len(set(clusters))}
        yield {**facts, "method": method, **sizes, **clustering_scores(truth, clusters)}


def _fast(plan: Plan, name: str, limit: int | None, given: bool, seed: int) -> Iterator[Row]:
    images, truth = load_images(plan.data, name, _QUICK_IMAGES if plan.quick else limit)
    settings = CCSettings(preset="fast", num_clusters=len(set(truth)) if given else None, seed=seed)
    case = "count given" if given else "count found"
    return scored(answers_of(fit_cc(images, settings)), truth, dataset=name, case=case, seed=seed)


def quality(plan: Plan) -> Iterator[Row]:
    """Images, `fast`, with the true number of clusters and with the number that it finds."""
    for name, seed, given in product(IMAGE_SETS, plan.seeds, (True, False)):
        yield from plan.step(_fast, name, None, given, seed)


def untuned(plan: Plan) -> Iterator[Row]:
    """Images less like the encoder's own: home photos of garments, and scikit-learn's digits."""
    for name, seed in product(("clothing", "digits"), plan.seeds):
        yield from plan.step(_fast, name, _OTHER_IMAGES, True, seed)


def _uneven(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    images, truth = load_images(plan.data, name, _QUICK_IMAGES if plan.quick else None)
    classes = np.unique(truth)
    large = truth == classes[seed % len(classes)]
    each = max(1, round(large.sum() * (1 / _LARGEST_SHARE - 1) / (len(classes) - 1)))
    order = np.random.default_rng(seed).permutation(len(truth))
    others = [order[(truth == label)[order] & ~large[order]][:each] for label in classes]
    chosen = np.sort(np.concatenate([np.flatnonzero(large), *others]))
    settings = CCSettings(preset="fast", num_clusters=len(classes), seed=seed)
    answers = answers_of(fit_cc([images[index] for index in chosen], settings))
    for row in scored(answers, truth[chosen], dataset=name, case=str(truth[large][0]), seed=seed):
        together = np.bincount(answers[row["method"]][large[chosen]]).max() / large.sum()
        yield row | {"large_class_together": float(together)}


def uneven(plan: Plan) -> Iterator[Row]:
    """One class, a different one for each seed, holds 40% of the images."""
    for name, seed in product(IMAGE_SETS, plan.seeds):
        yield from plan.step(_uneven, name, seed)


def _encoder(plan: Plan, encoder: str, seeds: list[int]) -> Iterator[Row]:
    for name, seed in product(IMAGE_SETS, seeds):
        images, truth = load_images(plan.data, name, _QUICK_IMAGES if plan.quick else _ENCODER_IMAGES)
        settings = CCSettings(preset="fast", encoder=encoder, num_clusters=len(set(truth)), seed=seed)
        yield from scored(answers_of(fit_cc(images, settings)), truth, dataset=name, case=encoder, seed=seed)
    model, began = load_image_model(encoder), time.process_time()
    embed_images(model, distinct_images(images[: _PLAIN_BATCH_SIZES[0]]))
    yield {"case": encoder, "cpu_seconds": time.process_time() - began}


def encoders(plan: Plan) -> Iterator[Row]:
    """`fast` with other encoders, on samples of both sets, and what each encoder costs."""
    for encoder in _ENCODERS[:1] if plan.quick else _ENCODERS:
        yield from plan.step(_encoder, encoder, list(plan.seeds))


def speed(plan: Plan) -> list[Row]:
    """Embedding from files with a cold cache, beside a plain loop. Each takes the best of two turns."""
    paths, _ = load_images(plan.data, "flowers", 8 if plan.quick else _SPEED_IMAGES)
    model = load_image_model(DEFAULT_IMAGE_ENCODER)
    processor = AutoImageProcessor.from_pretrained(DEFAULT_IMAGE_ENCODER, backend="pil")
    encoder = AutoModel.from_pretrained(DEFAULT_IMAGE_ENCODER).to(model.device)

    @torch.inference_mode()
    def plain(size: int) -> None:
        for start in range(0, len(paths), size):
            batch = [Image.open(path).convert("RGB") for path in paths[start : start + size]]
            encoder(**processor(batch, return_tensors="pt").to(model.device)).pooler_output.cpu()

    runs: dict[str, Callable[[], object]] = {
        f"plain loop, batches of {size}": partial(plain, size) for size in _PLAIN_BATCH_SIZES
    }
    runs["contrasort"] = lambda: embed_images(model, distinct_images(paths))
    rows = [
        {"method": method, "images_per_second": len(paths) / took}
        for method, took in best_times(runs).items()
    ]
    return with_ratios(rows, "images_per_second")


def _full(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    limit = _QUICK_IMAGES if plan.quick else None if name in IMAGE_SETS else _OTHER_IMAGES
    images, truth = load_images(plan.data, name, limit)
    training = {"per_device_train_batch_size": 8, "max_steps": 1} if plan.quick else {}
    settings = CCSettings(preset="full", num_clusters=len(set(truth)), seed=seed, training=training)
    return scored(answers_of(fit_cc(images, settings)), truth, dataset=name, seed=seed)


def full(plan: Plan) -> Iterator[Row]:
    """Images, `full` beside its `fast` start."""
    others = ["clothing", "digits"]
    for seed, name in product(
        plan.seeds, plan.by_size(quick=others[1:], reduced=others, whole=[*others, *IMAGE_SETS])
    ):
        yield from plan.step(_full, name, seed)
