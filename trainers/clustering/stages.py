"""The stages of a clustering run, for texts and images alike.

A recipe calls `cluster_frozen` (or `start_from_kmeans`), may pass the state through `keep_better` with
a training stage of its own, and ends with `finish`.
"""

import copy
import logging
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from scipy import sparse

from contrasort.algorithms import geometry
from contrasort.algorithms.geometry import take
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.partition import Partition, find_partition, kmeans
from contrasort.algorithms.sampling import draw_sample
from contrasort.algorithms.self_training import self_train, smoothed_self_training
from contrasort.algorithms.smoothing import neighbour_graph
from contrasort.algorithms.teaching import Lesson, as_sure, distil
from contrasort.configuration.taxonomy import NONE
from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.inference.words import saved_part
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.runtime.memory import release_freed_memory
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.clustering.describing import with_names
from contrasort.trainers.clustering.head import install_prototypes, install_rule
from contrasort.trainers.clustering.result import UNTRAINED_ROW, Clustering, Inputs, TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.record import record_run

logger = logging.getLogger(__name__)

Words: TypeAlias = sparse.csr_matrix | None
# A stage may cost this share of the modularity on the neighbour graph from before it.
_TOLERATED_LOSS = 0.15
_COLLAPSED_SHARE = 0.9


class Trained(NamedTuple):
    """What the encoder gives for every item after a training stage, and that stage's log."""

    embeddings: np.ndarray
    log: TrainingLog


def cluster_frozen(
    model: ClusteringModel,
    embeddings: np.ndarray,
    words: sparse.csr_matrix | None,
    settings: ClusteringSettings,
    seeding: Seeding | None = None,
) -> FitState:
    """The `fast` preset: smoothed self-training on the frozen `embeddings`, or what seeds teach.

    Args:
        words: What `fit_words` gave.
    """
    count, seed = settings.num_clusters, settings.seed
    sample = draw_sample(len(embeddings), count, seed, first=seeding.items if seeding else ())
    features, terms = take(embeddings, sample), None if words is None else words[sample]
    saved = saved_part(words, model)
    kept = None if saved is None else saved[sample]

    def fit() -> tuple[Partition, LinearRule, Lesson | None]:
        if seeding is None:
            partition, rule = smoothed_self_training(features, terms, count, seed=seed)
            return partition, _by_saved_words(rule, features, terms, kept), None
        partition, lesson = seeding.partition(features, terms, count, sample=sample, seed=seed)
        return partition, _rule(features, terms, kept, partition, lesson), lesson

    partition, rule, lesson = on_main_process(fit)
    start = FitState(
        model=model,
        embeddings=embeddings,
        words=saved,
        all_words=terms,
        sample=sample,
        partition=partition,
        lesson=lesson,
    )
    return _install(start, rule, features)


def start_from_kmeans(
    model: ClusteringModel, embeddings: np.ndarray, settings: ClusteringSettings
) -> FitState:
    """The papers' start, which is also their baseline: k-means on the embeddings as they are."""
    count, seed = settings.num_clusters, settings.seed
    sample = draw_sample(len(embeddings), count, seed)
    if count is None:
        partition = on_main_process(lambda: find_partition(take(embeddings, sample), None, None, seed=seed))
    else:
        neighbours = neighbour_graph(take(embeddings, sample), count)
        partition = Partition(clusters=np.zeros(len(sample), np.int64), count=count, neighbours=neighbours)
    start = FitState(model=model, embeddings=embeddings, sample=sample, partition=partition)
    return refit_by_kmeans(start, seed=seed).with_answers(UNTRAINED_ROW)


def refit_by_self_training(state: FitState) -> FitState:
    """Fit the head to the current embeddings, starting from the current clusters."""
    features = adapted(state.model, state.sample_embeddings)
    words = state.sample_words if state.all_words is None else state.all_words
    rule = on_main_process(
        lambda: _by_saved_words(
            self_train(features, words, state.partition), features, words, state.sample_words
        )
    )
    return _install(state, rule, features)


def refit_by_teaching(state: FitState, *, seeding: Seeding, seed: int) -> FitState:
    """Fit the head to what the seeds say of the current embeddings."""
    features, words, seeding = state.sample_embeddings, state.all_words, seeding.read_by(state.model)

    def fit() -> tuple[Partition, LinearRule]:
        count = state.partition.count
        partition, lesson = seeding.partition(features, words, count, sample=state.sample, seed=seed)
        if lesson and state.lesson:  # The known items were trained on, so they no longer tell how sure to be.
            lesson = lesson.times(as_sure(lesson.logits, state.lesson.logits))
            lesson = replace(lesson, held_out=state.lesson.held_out)
        return partition, _rule(features, words, state.sample_words, partition, lesson)

    partition, rule = on_main_process(fit)
    return _install(replace(state, partition=partition), rule, features)


def _rule(
    features: np.ndarray, words: Words, saved: Words, partition: Partition, lesson: Lesson | None
) -> LinearRule:
    if lesson is None:
        return _by_saved_words(self_train(features, words, partition, balance=True), features, words, saved)
    return distil(lesson, geometry.unit(features), saved)


def _by_saved_words(rule: LinearRule, features: np.ndarray, words: Words, saved: Words) -> LinearRule:
    """The nearest rule that reads only the words which the model may hold."""
    if words is None or (saved is not None and saved.shape == words.shape):
        return rule
    scores = rule.scores(features, words)
    return distil(Lesson(scores, scores[:0], rule.weight), geometry.unit(features), saved)


def refit_by_kmeans(state: FitState, *, seed: int) -> FitState:
    """Fit the head as the papers score their results: fresh k-means, the best of ten starts."""
    features = adapted(state.model, state.sample_embeddings)
    centroids = on_main_process(lambda: kmeans(features, state.partition.count, seed=seed).cluster_centers_)
    return _install(state, LinearRule.nearest_centroid(centroids), features)


def _install(state: FitState, rule: LinearRule, features: np.ndarray) -> FitState:
    clusters = install_rule(state.model, rule, features, state.sample_words, state.partition.neighbours)
    state.model.start_from(torch.from_numpy(features), torch.from_numpy(clusters))
    release_freed_memory()
    return replace(state, partition=replace(state.partition, clusters=clusters))


def after_training(start: FitState, model: ClusteringModel, trained: Trained) -> FitState:
    """`start` with the trained model, its embeddings and their neighbours. The head is not yet refitted."""
    end = replace(start, model=model, embeddings=trained.embeddings).with_log(trained.log)
    neighbours = neighbour_graph(adapted(model, end.sample_embeddings), end.partition.count)
    return replace(end, partition=replace(end.partition, neighbours=neighbours))


def keep_better(
    start: FitState,
    train: Callable[[Any], Trained],
    *,
    refit: Callable[[FitState], FitState],
    always_keep: bool = False,
    must_gain: bool = True,
) -> FitState:
    """Train a copy of the model, refit its head, and return it unless a label-free check prefers `start`.

    Args:
        train: Trains the model that it is given.
        always_keep: Keep the trained model whatever the check says, as an ablation must.
        must_gain: False checks only for a collapse. Corrections are meant to go against the neighbours.
    """
    model = copy.deepcopy(start.model, {id(start.model.preprocessor): start.model.preprocessor})
    end = refit(after_training(start, model, train(model)))
    if on_main_process(lambda: improves(start.partition, end.partition, must_gain=must_gain)):
        return end
    if always_keep:
        return end.with_warning(
            "A label-free check prefers the earlier clusters. The trained ones are kept, as asked."
        )
    log = end.with_answers("After fine-tuning (undone)").log
    return start.with_log(TrainingLog(history=log.history, answers=log.answers)).with_warning(
        "Fine-tuning made the clusters worse by a label-free check, so it was undone."
    )


def improves(start: Partition, end: Partition, *, must_gain: bool = True) -> bool:
    """Whether `end` is the better partition, judged on the neighbour graphs from before and after.

    Each graph favours its own partition, so the two modularities are summed. A collapsed encoder agrees
    perfectly with its own clusters, so the loss on the earlier graph is bounded too.
    """
    before, after = (
        np.array([geometry.modularity(graph.neighbours, partition.clusters) for graph in (start, end)])
        for partition in (start, end)
    )
    logger.debug("Modularity on the old and new graph: %s before, %s after.", before, after)
    gains = after.sum() >= before.sum() or not must_gain
    return bool(gains and after[0] >= before[0] - _TOLERATED_LOSS * abs(before[0]))


def finish(
    state: FitState,
    inputs: Inputs,
    settings: ClusteringSettings,
    *,
    untrained: np.ndarray,
    seeding: Seeding | None,
) -> Clustering:
    """Number the clusters from the largest, name them, record the run, and take the model's own answers."""
    model, config = state.model.eval(), state.model.config
    if seeding:
        seeding.hold(state)
    seeded, sampled = seeding.names if seeding else (), state.sample_embeddings
    none = seeded.index(NONE) if NONE in seeded else -1
    install_prototypes(
        model, adapted(model, sampled), *head_answers(model, sampled, state.sample_words), none=none
    )
    clusters, confidence = inputs.answers(model, state.embeddings, state.words)
    sizes = np.bincount(clusters[inputs.item_of_row[inputs.item_of_row >= 0]], minlength=config.num_clusters)
    order = np.argsort(-sizes, kind="stable")
    model.reorder_clusters(torch.from_numpy(order).to(model.device))
    clusters = np.argsort(order)[clusters]
    if np.bincount(clusters).max() > _COLLAPSED_SHARE * len(clusters):
        state = state.with_warning(
            "Nearly all items fell into one cluster. If they do differ, try another encoder, or, in "
            "training, gentler augmentation."
        )
    ids, labels = np.argsort(order), settings.seeds.name_of_row if settings.seeds else ()
    known = {row: int(ids[label]) for row, label in enumerate(labels) if label >= 0}
    result = Clustering(
        model=model,
        inputs=inputs,
        answers={row: cluster for row, cluster in known.items() if inputs.item_of_row[row] >= 0},
        embeddings=state.embeddings,
        words=state.words,
        clusters=clusters,
        confidence=confidence,
        untrained=untrained,
    )
    result = with_names(result, np.flatnonzero(order >= len(seeded)).tolist(), taken=seeded)
    log = (seeding.name(state, ids) if seeding else state).log
    if none >= 0:  # Only now does the model know it by its name.
        result = replace(result, confidence=inputs.answers(model, state.embeddings, state.words)[1])
    record_run(
        model,
        preset=settings.preset,
        seed=settings.seed,
        items=len(clusters),
        losses=log.losses,
        settings=log.settings,
    )
    release_freed_memory()
    return replace(result, log=log)
