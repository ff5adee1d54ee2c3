"""Fine-tunes a model's encoder on its corrected items. Its clusters keep their ids and names."""

from dataclasses import replace

import numpy as np

from contrasort.algorithms.geometry import take, unit
from contrasort.algorithms.partition import Partition
from contrasort.algorithms.sampling import draw_sample
from contrasort.algorithms.smoothing import neighbour_graph
from contrasort.configuration.errors import InputError
from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.steering.head_arrays import record_changes
from contrasort.steering.requests import NO_CORRECTIONS
from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.corrections import corrected_items, given_clusters, with_corrections
from contrasort.trainers.clustering.full import Train
from contrasort.trainers.clustering.head import install_prototypes
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import Clustering
from contrasort.trainers.clustering.state import FitState


def tune_on_corrections(items: Clustering, train: Train, *, seed: int) -> Clustering:
    """Recluster `items` with a fine-tuned copy of their model, unless `keep_better` prefers the original."""
    features, config = items.features(), items.model.config
    _require_whole(items, features)
    given = given_clusters(items.model.head.corrections, features)
    known, count = np.flatnonzero(given >= 0), config.num_clusters
    firsts = np.unique(items.clusters, return_index=True)[1]
    sample = draw_sample(len(features), count, seed, first=np.union1d(known, firsts))
    neighbours = neighbour_graph(take(features, sample), count)
    start = FitState(
        model=items.model,
        embeddings=items.embeddings,
        words=items.words,
        sample=sample,
        partition=Partition(clusters=items.clusters[sample], count=count, neighbours=neighbours),
    )
    pairs = Pairs.of_teaching(start, known, given[known], seed=seed)
    end = stages.keep_better(
        start, lambda model: train(model, pairs), refit=stages.refit_by_self_training, must_gain=False
    )
    if end.model is items.model:
        return replace(items, log=end.log)

    model, features = end.model, adapted(end.model, end.embeddings)
    centre = unit(features[sample]).mean(axis=0)
    held = with_corrections(None, features, known, given[known], centre)
    model.head.corrections = held and held.to(model.device)
    model.config.num_corrections = len(known)
    model.config.cluster_names = config.cluster_names
    clusters, confidence = head_answers(model, end.embeddings, end.words)
    install_prototypes(model, features[sample], clusters[sample], confidence[sample], none=config.none_group)
    record_changes(model.config, {"fine-tunings": 1})
    run = model.config.training_run
    run["losses"] = list(dict.fromkeys([*run.get("losses", ()), *end.log.losses]))
    run["settings"] |= end.log.settings
    tuned = Clustering.assigned(model, items.inputs, end.embeddings, end.words)
    return replace(tuned, answers=items.answers, log=end.log)


def _require_whole(items: Clustering, features: np.ndarray) -> None:
    """Require every corrected item and cluster to be present: fine-tuning would lose those that are not."""
    corrections, names = items.model.head.corrections, items.model.config.names
    if corrections is None:
        raise InputError(NO_CORRECTIONS)
    if absent := int((corrected_items(corrections, features) < 0).sum()):
        raise InputError(
            f"{absent:,} of the model's corrected rows {'is' if absent == 1 else 'are'} not among these, and "
            "fine-tuning would forget that. Give all the rows that were corrected."
        )
    for cluster in np.setdiff1d(np.arange(len(names)), items.clusters):
        raise InputError(
            f"Cluster {cluster} {names[cluster]!r} has none of these rows, and fine-tuning would lose it. "
            "Give rows of every cluster, or merge it."
        )


def describe_tuning(before: Clustering, after: Clustering) -> str:
    if after.model is before.model:
        return "Fine-tuning was undone, so the clusters are as they were."
    moved = int((before.labels != after.labels).sum())
    return f"Fine-tuned on the corrections, and {moved:,} other row{'s' * (moved != 1)} changed cluster."
