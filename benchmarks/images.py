"""Image clustering beside its baselines.

The data folder holds `images/flowers/` and `images/cifar10.parquet`. Embeddings are cached, so only the
first run pays for them.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from sklearn.cluster import KMeans
from transformers import AutoModel
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from benchmarks.results import Row
from contrasort.dataset_scripts.images import read_images
from contrasort.modeling.image_decoding import decode_image
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.images.backbones import DEFAULT_IMAGE_ENCODER, load_image_model
from contrasort.trainers.images.embedding import distinct_images, embed_images
from contrasort.trainers.metrics import clustering_scores
from contrasort.trainers.recipes.cc import CCSettings, fit_cc

SETS = {"flowers": ("images/flowers", "folder"), "cifar10": ("images/cifar10.parquet", "label")}
_LARGEST_SHARE = 0.4
_QUICK_IMAGES = 60
_SPEED_IMAGES = 48
_PLAIN_BATCH_SIZES = (8, 32)
_SCRATCH_CONFIG = {
    "resnet_depth": 10,
    "resnet_width": 16,
    "small_stem": True,
    "image_size": 32,
    "crop_scale": 0.25,
}
_SCRATCH_TRAINING: dict[str, Any] = {
    "per_device_train_batch_size": 128,
    "learning_rate": 2e-3,
    "lr_scheduler_type": "cosine",
}
_SCRATCH_EPOCHS = 30
_FULL_IMAGES = 300
_FULL_CONFIG = {"image_size": 112}
_FULL_TRAINING = {"per_device_train_batch_size": 32, "max_steps": 20}


def _load(data: Path, name: str, limit: int | None) -> tuple[list[Any], np.ndarray]:
    location, column = SETS[name]
    found = read_images(data / location)
    chosen = np.sort(np.random.default_rng(0).permutation(len(found))[:limit])
    return [found.images[index] for index in chosen], np.array(found.truth(column))[chosen]


def _kmeans(features: np.ndarray, count: int, seed: int) -> np.ndarray:
    return KMeans(count, n_init=10, random_state=seed).fit_predict(features)


def _answers(images: list[Any], settings: CCSettings) -> dict[str, np.ndarray]:
    """Each image's cluster by contrasort, by its earlier stages, and by k-means on the same features."""
    result = fit_cc(images, settings)
    clustering = result.clustering
    answers = {f"contrasort {settings.preset}": clustering.clusters, **clustering.stages}
    answers["k-means"] = _kmeans(clustering.untrained, clustering.partition.count, settings.seed)
    return {method: clusters[result.item_of_row] for method, clusters in answers.items()}


def _scored(answers: dict[str, np.ndarray], truth: np.ndarray, **facts: Any) -> Iterator[Row]:
    for method, clusters in answers.items():
        sizes = {"images": len(truth), "clusters": len(set(clusters))}
        yield {**facts, "method": method, **sizes, **clustering_scores(truth, clusters)}


def quality(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """The `fast` preset with the true number of clusters, and with the number that it finds."""
    for name in SETS:
        images, truth = _load(data, name, _QUICK_IMAGES if quick else None)
        for seed in seeds:
            for case, count in (("count given", len(set(truth))), ("count found", None)):
                answers = _answers(images, CCSettings(preset="fast", num_clusters=count, seed=seed))
                yield from _scored(answers, truth, dataset=name, case=case, seed=seed)


def uneven(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """One class, a different one for each seed, holds 40% of the images."""
    for name in SETS:
        images, truth = _load(data, name, _QUICK_IMAGES if quick else None)
        classes = np.unique(truth)
        for seed in seeds:
            large = truth == classes[seed % len(classes)]
            each = max(1, round(large.sum() * (1 / _LARGEST_SHARE - 1) / (len(classes) - 1)))
            order = np.random.default_rng(seed).permutation(len(truth))
            others = [order[(truth == label)[order] & ~large[order]][:each] for label in classes]
            chosen = np.sort(np.concatenate([np.flatnonzero(large), *others]))
            settings = CCSettings(preset="fast", num_clusters=len(classes), seed=seed)
            answers = _answers([images[index] for index in chosen], settings)
            for row in _scored(answers, truth[chosen], dataset=name, case="40% in one class", seed=seed):
                together = np.bincount(answers[row["method"]][large[chosen]]).max() / large.sum()
                yield row | {"large_class_together": float(together)}


def speed(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """Embedding from files with a cold cache, beside a plain loop. Each takes the best of two turns."""
    paths, _ = _load(data, "flowers", 8 if quick else _SPEED_IMAGES)
    model = load_image_model(DEFAULT_IMAGE_ENCODER)
    processor = AutoImageProcessor.from_pretrained(DEFAULT_IMAGE_ENCODER, backend="pil")
    encoder = AutoModel.from_pretrained(DEFAULT_IMAGE_ENCODER).to(model.device)

    @torch.inference_mode()
    def plain(size: int) -> None:
        for start in range(0, len(paths), size):
            batch = [Image.open(path).convert("RGB") for path in paths[start : start + size]]
            encoder(**processor(batch, return_tensors="pt").to(model.device)).pooler_output.cpu()

    runs: dict[str, Callable[[], object]] = {
        "contrasort": lambda: embed_images(model, distinct_images(paths))
    }
    runs |= {f"plain loop, batches of {size}": partial(plain, size) for size in _PLAIN_BATCH_SIZES}
    times: dict[str, list[tuple[float, float]]] = {method: [] for method in runs}
    for _ in range(1 if quick else 2):
        for method, embed in runs.items():
            wall, cpu = time.perf_counter(), time.process_time()
            embed()
            times[method].append((time.perf_counter() - wall, time.process_time() - cpu))
    for method, turns in times.items():
        wall, cpu = np.min(turns, axis=0)
        rates = {"images_per_second": len(paths) / wall, "images_per_cpu_second": len(paths) / cpu}
        facts = {"dataset": "flowers", "case": "embedding speed", "threads": torch.get_num_threads()}
        yield {**facts, "method": method, "images": len(paths), **rates}


def full(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """A reduced `full` run on some of the flowers at 112 pixels, for the first seed."""
    images, truth = _load(data, "flowers", _QUICK_IMAGES if quick else _FULL_IMAGES)
    training = _FULL_TRAINING | ({"max_steps": 1} if quick else {})
    settings = CCSettings(
        preset="full", num_clusters=len(set(truth)), seed=seeds[0], config=_FULL_CONFIG, training=training
    )
    yield from _scored(
        _answers(images, settings), truth, dataset="flowers", case="reduced full", seed=seeds[0]
    )


def scratch(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """A reduced `paper` run at 32 pixels, for the first seed: its curve, and k-means on the pixels."""
    images, truth = _load(data, "cifar10", 256 if quick else None)
    count, epochs, seed = len(set(truth)), 1 if quick else _SCRATCH_EPOCHS, seeds[0]
    every = max(1, epochs // 10) * (len(images) // _SCRATCH_TRAINING["per_device_train_batch_size"])
    training = _SCRATCH_TRAINING | {"num_train_epochs": epochs, "eval_strategy": "steps", "eval_steps": every}
    settings = CCSettings(
        preset="paper", num_clusters=count, seed=seed, config=_SCRATCH_CONFIG, training=training
    )
    result = fit_cc(images, settings, score=lambda clusters: clustering_scores(truth, clusters))
    pixels = np.stack([np.asarray(decode_image(image), np.float32).ravel() / 255 for image in images])
    answers = {
        "contrasort paper": result.clustering.clusters[result.item_of_row],
        UNTRAINED_ROW: result.clustering.stages[UNTRAINED_ROW][result.item_of_row],
        "k-means on pixels": _kmeans(pixels, count, seed),
    }
    facts = {"dataset": "cifar10", "seed": seed}
    yield from _scored(answers, truth, **facts, case="from scratch", epochs=epochs)
    losses = {row["step"]: row["loss"] for row in result.clustering.history}
    for point in result.evaluations:
        scores = {name.removeprefix("eval_"): value for name, value in point.items()}
        loss = losses[min(losses, key=lambda step: abs(step - point["step"]))]
        yield {**facts, "case": "from scratch, curve", "method": "contrasort paper", "loss": loss, **scores}
