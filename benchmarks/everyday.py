"""Clustering on sets like users' own, beside k-means, BERTopic and the strongest simple recipe known."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from benchmarks import texts
from benchmarks.data import EVERYDAY
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.metrics import clustering_scores

WARD_ROW = "Smoothed, then Ward"


def smoothed_ward(embeddings: np.ndarray, count: int) -> np.ndarray:
    """Personalised PageRank over the 10 nearest neighbours, weighted by cosine cubed; then Ward's tree."""
    smoothed = centred = normalize(embeddings - embeddings.mean(axis=0))
    graph = kneighbors_graph(centred, 10, mode="distance", metric="cosine")
    graph.data = (1 - graph.data).clip(0) ** 3
    graph = normalize(graph + graph.T, "l1")
    for _ in range(8):
        smoothed = 0.8 * (graph @ smoothed) + 0.2 * centred
    return fcluster(linkage(normalize(smoothed), "ward"), count, "maxclust")


def _ward(plan: Plan, name: str) -> Iterator[Row]:
    rows, truth = texts.load(plan, name)
    scores = clustering_scores(truth, smoothed_ward(texts.unit_embeddings(rows), len(set(truth))))
    yield {"dataset": name, "method": WARD_ROW, "rows": len(rows), **scores}


def _names(plan: Plan) -> list[str]:
    return ["snips"] if plan.quick else list(EVERYDAY)


def fast(plan: Plan) -> Iterator[Row]:
    """The everyday sets with `fast`, with the true number of clusters and with the number that it finds."""
    for name in _names(plan):
        yield from (row | {"case": "count given"} for row in plan.step(_ward, name))
        for seed, given in product(plan.seeds, (True, False)):
            case = "count given" if given else "count found"
            yield from (row | {"case": case} for row in plan.step(texts.run_fast, name, given, seed))


def bertopic(plan: Plan) -> Iterator[Row]:
    """BERTopic on the everyday sets' embeddings: with its defaults, and with k-means for the true count."""
    for seed, name in product(plan.seeds, _names(plan)):
        yield from plan.step(texts.run_bertopic, name, seed)
