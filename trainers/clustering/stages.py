"""The stages of a clustering run, for texts and images alike.

A recipe calls `cluster_frozen` (or `start_from_kmeans`), may pass the result through `keep_better` with
a training stage of its own, and ends with `finish`.
"""

import copy
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse

from contrasort.algorithms import geometry
from contrasort.algorithms.geometry import take
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.partition import Partition, find_partition, kmeans
from contrasort.algorithms.self_training import self_train
from contrasort.algorithms.space import neighbour_graph
from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.runtime.memory import release_freed_memory
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.clustering.frozen_training import train_adapter
from contrasort.trainers.clustering.head import install_prototypes, install_rule
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.record import record_run, trainer_settings

logger = logging.getLogger(__name__)

# Fitting on this many items bounds every step but embedding. The head then assigns the rest.
SAMPLE_ROWS = 20_000
# Hundreds of clusters get a larger sample, of up to this many items each.
_SAMPLE_ROWS_A_CLUSTER = 50
_LARGEST_SAMPLE = 50_000
# A stage may cost this share of the modularity on the neighbour graph from before it.
_TOLERATED_LOSS = 0.15
_COLLAPSED_SHARE = 0.9


@dataclass
class Trained:
    """What a training stage reports.

    Attributes:
        embeddings: What the encoder gives after it, for every distinct item.
    """

    embeddings: np.ndarray
    history: list[dict[str, float]]
    losses: list[str]
    settings: dict[str, Any]


def _draw_sample(size: int, num_clusters: int | None, seed: int, *, first: Any = ()) -> np.ndarray:
    wanted = max(SAMPLE_ROWS, min(_SAMPLE_ROWS_A_CLUSTER * (num_clusters or 0), _LARGEST_SAMPLE))
    order = np.random.default_rng(seed).permutation(size)
    return np.sort(order[np.argsort(~np.isin(order, first), kind="stable")][:wanted])


def cluster_frozen(
    model: ClusteringModel,
    embeddings: np.ndarray,
    *,
    words: sparse.csr_matrix | None = None,
    num_clusters: int | None,
    seed: int,
    seeding: Seeding | None = None,
) -> Clustering:
    """The `fast` preset: partition the frozen `embeddings`, fit the head, and train an adapter.

    Args:
        words: What `model.words` gives for the same items, if the model has word features.
        num_clusters: None finds the number.
    """
    sample = _draw_sample(len(embeddings), num_clusters, seed, first=seeding.items if seeding else ())
    sample_words = None if words is None else words[sample]
    if seeding:
        partition = seeding.partition(
            take(embeddings, sample), sample_words, num_clusters, sample=sample, seed=seed
        )
    else:
        partition = on_main_process(
            lambda: find_partition(take(embeddings, sample), sample_words, num_clusters, seed=seed)
        )
    start = Clustering(
        model=model,
        embeddings=embeddings,
        untrained=embeddings,
        words=words,
        sample=sample,
        partition=partition,
    )
    if words is not None and not partition.uses_words:
        start.words, model.words, model.config.num_terms = None, None, 0
    refit_by_self_training(start, try_even=True)
    start.stages["Before contrastive training"] = head_answers(model, embeddings, start.words)[0]

    def train(model: ClusteringModel) -> Trained:
        trainer = train_adapter(model, take(embeddings, sample), start.partition, seed=seed)
        terms = [name.replace("_", " ") for name in trainer.history[-1] if name.endswith("_loss")]
        losses = [f"{term}, on the frozen encoder with neighbours as views" for term in terms]
        return Trained(embeddings, trainer.history, losses, {"frozen stage": trainer_settings(trainer)})

    return keep_better(start, train, refit=refit_by_self_training, frozen=True)


def start_from_kmeans(
    model: ClusteringModel, embeddings: np.ndarray, *, num_clusters: int | None, seed: int
) -> Clustering:
    """The papers' start: k-means on the embeddings as they are."""
    sample = _draw_sample(len(embeddings), num_clusters, seed)
    if num_clusters is None:
        partition = on_main_process(lambda: find_partition(take(embeddings, sample), None, None, seed=seed))
    else:
        neighbours = neighbour_graph(take(embeddings, sample), num_clusters)
        partition = Partition(
            clusters=np.zeros(len(sample), np.int64), count=num_clusters, neighbours=neighbours
        )
    start = Clustering(
        model=model,
        embeddings=embeddings,
        untrained=embeddings,
        words=None,
        sample=sample,
        partition=partition,
    )
    refit_by_kmeans(start, seed=seed)
    return start


def refit_by_self_training(clustering: Clustering, *, try_even: bool = False) -> None:
    """Fit the head to the current embeddings, starting from the current clusters."""
    features = adapted(clustering.model, clustering.sample_embeddings)
    rule = on_main_process(
        lambda: self_train(features, clustering.sample_words, clustering.partition, try_even=try_even)
    )
    _install(clustering, rule, features)


def refit_by_kmeans(clustering: Clustering, *, seed: int) -> None:
    """Fit the head as the papers score their results: fresh k-means, the best of ten starts."""
    features = adapted(clustering.model, clustering.sample_embeddings)
    centroids = on_main_process(
        lambda: kmeans(features, clustering.partition.count, seed=seed).cluster_centers_
    )
    _install(clustering, LinearRule.nearest_centroid(centroids), features)


def _install(clustering: Clustering, rule: LinearRule, features: np.ndarray) -> None:
    model, partition = clustering.model, clustering.partition
    clusters = install_rule(model, rule, features, clustering.sample_words, partition.neighbours)
    clustering.partition = replace(partition, clusters=clusters)
    model.start_from(torch.from_numpy(features), torch.from_numpy(clusters))
    release_freed_memory()


def after_training(start: Clustering, model: ClusteringModel, trained: Trained) -> Clustering:
    """`start` with the trained model, its embeddings and their neighbours. The head is not yet refitted.

    An adapter alone has learned from the neighbours as they were, so they are not searched for again.
    """
    end = replace(
        start,
        model=model,
        embeddings=trained.embeddings,
        history=trained.history,
        losses=start.losses + trained.losses,
        settings=start.settings | trained.settings,
    )
    if trained.embeddings is not start.embeddings:
        features = adapted(model, end.sample_embeddings)
        end.partition = replace(end.partition, neighbours=neighbour_graph(features, end.partition.count))
    return end


def keep_better(
    start: Clustering,
    train: Callable[[Any], Trained],
    *,
    refit: Callable[[Clustering], None],
    frozen: bool = False,
    always_keep: bool = False,
) -> Clustering:
    """Train a copy of the model, refit its head, and return it unless a label-free check prefers `start`.

    Args:
        train: Trains the model that it is given.
        frozen: The stage leaves the encoder alone, so the copy shares it and undoing it needs no warning.
        always_keep: Keep the trained model whatever the check says, as an ablation must.
    """
    shared = [start.model.preprocessor, *([start.model.encoder] if frozen else [])]
    model = copy.deepcopy(start.model, {id(part): part for part in shared})
    trained = train(model)
    end = after_training(start, model, trained)
    refit(end)
    if on_main_process(lambda: improves(start.partition, end.partition)):
        return end
    if always_keep:
        warn(
            end,
            "A label-free check prefers the earlier clusters. The trained ones are kept, as asked.",
        )
        return end
    if frozen:
        logger.info("Contrastive training did not improve the clusters, so the model is saved without it.")
    else:
        warn(start, "Fine-tuning made the clusters worse by a label-free check, so it was undone.")
    label = "After contrastive training (undone)" if frozen else "After fine-tuning (undone)"
    start.stages[label] = head_answers(model, end.embeddings, end.words)[0]
    start.history = trained.history
    return start


def improves(start: Partition, end: Partition) -> bool:
    """Whether `end` is the better partition, judged on the neighbour graphs from before and after.

    Each graph favours its own partition, so both vote. A collapsed encoder agrees perfectly with its own
    clusters, so the earlier graph also has a veto.
    """
    before, after = (
        np.array([geometry.modularity(graph.neighbours, partition.clusters) for graph in (start, end)])
        for partition in (start, end)
    )
    logger.debug("Modularity on the old and new graph: %s before, %s after.", before, after)
    return bool(after.sum() >= before.sum() and after[0] >= before[0] - _TOLERATED_LOSS * abs(before[0]))


def warn(clustering: Clustering, note: str) -> None:
    logger.warning(note)
    clustering.notes = [*clustering.notes, note]


def finish(clustering: Clustering, rows_per_item: np.ndarray, *, preset: str, seed: int) -> Clustering:
    """Number the clusters from the largest, take every answer from the model itself, and record the run.

    Args:
        rows_per_item: How many input rows each distinct item stands for.
    """
    model = clustering.model.eval()
    clusters, clustering.confidence = head_answers(model, clustering.embeddings, clustering.words)
    features = adapted(model, clustering.sample_embeddings)
    install_prototypes(model, features, clusters[clustering.sample], fine=True)
    sizes = np.bincount(clusters, rows_per_item, minlength=model.config.num_clusters)
    order = np.argsort(-sizes, kind="stable")
    model.reorder_clusters(torch.from_numpy(order).to(model.device))
    clustering.clusters = np.argsort(order)[clusters]
    if np.bincount(clusters).max() > _COLLAPSED_SHARE * len(clusters):
        warn(
            clustering,
            "Nearly all items fell into one cluster. If they do differ, try another encoder, or, in "
            "training, gentler augmentation.",
        )
    settings = dict(clustering.settings)
    if clustering.partition.alternatives:
        settings["other numbers of clusters"] = clustering.partition.alternatives
    record_run(
        model, preset=preset, seed=seed, items=len(clusters), losses=clustering.losses, settings=settings
    )
    release_freed_memory()
    return clustering
