"""Scores a finished clustering against true labels, beside the untrained encoder."""

from collections.abc import Callable, Sequence

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import kmeans
from contrasort.algorithms.sampling import draw_sample
from contrasort.model_cards import MODEL_ROW
from contrasort.trainers.clustering.result import UNTRAINED_ROW, Clustering

Scores = dict[str, dict[str, float]]


def score_clustering(
    clustering: Clustering,
    truth: Sequence[str],
    *,
    score: Callable[[list[str], list[int]], dict[str, float]] = clustering_scores,
) -> Scores:
    """Score the model, its stages and k-means on the untrained encoder, and note that in the model's record.

    Rows without an item (-1) or without a true label are left out. With none left, there are no scores.
    """
    model, item_of_row = clustering.model, clustering.inputs.item_of_row
    scored = [row for row, label in enumerate(truth) if label != "" and item_of_row[row] >= 0]
    if not scored:
        return {}
    run, untrained = model.config.training_run, clustering.untrained
    if untrained is None and run.get("preset") == "fast":  # Its encoder was never trained.
        untrained = clustering.embeddings
    answers = {MODEL_ROW: clustering.clusters, **clustering.log.answers}
    if UNTRAINED_ROW not in answers and untrained is not None and len(untrained) >= model.config.num_clusters:
        vectors, count, seed = unit(untrained), model.config.num_clusters, run["seed"]
        fitted = kmeans(vectors[draw_sample(len(vectors), count, seed)], count, seed=seed, starts=3)
        answers[UNTRAINED_ROW] = fitted.predict(vectors)
    labels = [truth[row] for row in scored]
    run["scores"] = {
        name: score(labels, clusters[item_of_row[scored]].tolist()) for name, clusters in answers.items()
    }
    return run["scores"]
