"""Short-text clustering, beside k-means on the same encoder and beside the paper's figures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.results import Row
from contrasort.dataset_scripts import load_benchmark
from contrasort.dataset_scripts.tables import clean_text
from contrasort.trainers.clustering.scoring import score_clustering
from contrasort.trainers.metrics import clustering_scores, load_metric
from contrasort.trainers.recipes.sccl import SCCLSettings, fit_sccl
from contrasort.trainers.record import MODEL_ROW

# Zhang et al. (2021), with DistilBERT.
PAPER_ACC = {
    "agnews": 0.882,
    "searchsnippets": 0.852,
    "stackoverflow": 0.755,
    "biomedical": 0.462,
    "googlenews-ts": 0.898,
    "googlenews-t": 0.758,
    "googlenews-s": 0.831,
    "tweet": 0.782,
}
# Sets that played no part in choosing the recipe: a set, the level of its labels, and how many rows.
_UNTUNED = (
    ("wos", 1, 3000),
    ("wos", 2, 3000),
    ("wos", 1, 200),
    ("amazon", 1, 7000),
    ("amazon", 2, 7000),
    ("amazon", 1, 500),
    ("amazon", 2, 2000),
    ("reuters21578", 1, 2000),
    ("reuters21578", 2, 7000),
)
_QUICK_ROWS = 120


def load_texts(data: Path, name: str, *, quick: bool = False) -> tuple[list[str], list[str]]:
    split = load_benchmark(name, data_dir=data)["test" if name == "clinc150" else "train"]
    rows = split[: _QUICK_ROWS if quick else None]
    return [clean_text(text) for text in rows["text"]], rows["label"]


def _scored(texts: list[str], truth: list[str], settings: SCCLSettings, **facts: object) -> Iterator[Row]:
    """With a given count, rows for the model, its stages and k-means; otherwise the model's alone."""
    result = fit_sccl(texts, settings)
    if settings.num_clusters is None:
        scores = {MODEL_ROW: clustering_scores(truth, result.clustering.clusters[result.item_of_row])}
    else:
        metric = load_metric("clustering")
        scores = score_clustering(
            result.clustering,
            result.item_of_row,
            truth,
            score=lambda labels, clusters: metric.compute(predictions=clusters, references=labels),
        )
    for name, values in scores.items():
        method = f"contrasort {settings.preset}" if name == MODEL_ROW else name
        yield {
            **facts,
            "method": method,
            "seed": settings.seed,
            "clusters": result.clustering.partition.count,
            **values,
        }


def _names(quick: bool) -> list[str]:
    return ["tweet"] if quick else [*PAPER_ACC, "clinc150"]


def count_given(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """Short texts, `fast`, with the true number of clusters."""
    for name in _names(quick):
        texts, truth = load_texts(data, name, quick=quick)
        for seed in seeds:
            settings = SCCLSettings(preset="fast", num_clusters=len(set(truth)), seed=seed)
            yield from _scored(texts, truth, settings, dataset=name)
        if name in PAPER_ACC:
            yield {"dataset": name, "method": "SCCL, the paper's figure", "acc": PAPER_ACC[name]}


def count_found(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """Short texts, `fast`, finding the number of clusters."""
    for name in _names(quick):
        texts, truth = load_texts(data, name, quick=quick)
        for seed in seeds:
            yield from _scored(texts, truth, SCCLSettings(preset="fast", seed=seed), dataset=name)


def untuned(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """Texts that played no part in choosing the recipe, with the true number of clusters."""
    for name, level, size in [("amazon", 1, 30)] if quick else _UNTUNED:
        rows = load_benchmark(name, data_dir=data)["train"].to_list()
        tops = [{" > ".join(path.split(" > ")[:level]) for path in row["labels"]} for row in rows]
        single = [index for index, labels in enumerate(tops) if len(labels) == 1]
        chosen = np.sort(np.random.default_rng(0).permutation(single)[:size]).tolist()
        texts, truth = (
            [clean_text(rows[index]["text"]) for index in chosen],
            [min(tops[index]) for index in chosen],
        )
        for seed in seeds:
            settings = SCCLSettings(preset="fast", num_clusters=len(set(truth)), seed=seed)
            yield from _scored(texts, truth, settings, dataset=f"{name}, level {level}, {len(texts):,} rows")


def full(data: Path, seeds: Sequence[int], quick: bool) -> Iterator[Row]:
    """`full` beside its `fast` start, on the smallest set, for the first seed."""
    texts, truth = load_texts(data, "tweet", quick=quick)
    training = {"max_steps": 1, "per_device_train_batch_size": 8} if quick else {}
    settings = SCCLSettings(preset="full", num_clusters=len(set(truth)), seed=seeds[0], training=training)
    yield from _scored(texts, truth, settings, dataset="tweet")
