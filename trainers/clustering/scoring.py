"""Scores a finished clustering against true labels, beside the untrained encoder."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import kmeans
from contrasort.trainers.clustering.result import UNTRAINED_ROW, Clustering
from contrasort.trainers.record import MODEL_ROW

Scores = dict[str, dict[str, float]]


def score_clustering(
    clustering: Clustering,
    item_of_row: np.ndarray,
    truth: Sequence[str],
    *,
    score: Callable[[Any, Any], dict[str, float]] = clustering_scores,
) -> Scores:
    """Score the model, its stages and k-means on the untrained encoder, and note that in the model's record.

    Rows without an item (-1) or without a true label are left out. With none left, there are no scores.
    """
    scored = [row for row, label in enumerate(truth) if label != "" and item_of_row[row] >= 0]
    if not scored:
        return {}
    run = clustering.model.config.training_run
    answers = {MODEL_ROW: clustering.clusters, **clustering.stages}
    if UNTRAINED_ROW not in answers:
        rows = unit(clustering.untrained)
        fitted = kmeans(rows[clustering.sample], clustering.partition.count, seed=run["seed"], starts=3)
        answers[UNTRAINED_ROW] = fitted.predict(rows)
    labels = [truth[row] for row in scored]
    run["scores"] = {
        name: score(labels, clusters[item_of_row[scored]].tolist()) for name, clusters in answers.items()
    }
    return run["scores"]


def format_scores(scores: Scores) -> list[str]:
    return [
        f"{name}: " + ", ".join(f"{metric.upper()} {100 * value:.1f}" for metric, value in row.items())
        for name, row in scores.items()
    ]
