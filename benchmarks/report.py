"""What a report costs, and how faithful its map is."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks import texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import best_times
from contrasort import TextClusterer
from contrasort.report.projection import project


def _agreement(points: np.ndarray, truth: np.ndarray) -> float:
    """The share of each point's ten nearest neighbours that have its true label."""
    neighbours = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    return float((truth[neighbours] == truth[:, None]).mean())


def cost(plan: Plan) -> Iterator[Row]:
    """Writing a clustering's report, the best of two turns; and its map beside the embeddings."""
    for name in ["clinc150"] if plan.quick else ["clinc150", "stackoverflow"]:
        rows, truth = texts.load(plan, name)
        clusterer, vectors = (
            TextClusterer(len(set(truth)), preset="fast").fit(rows),
            texts.unit_embeddings(rows),
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "report.html"
            costs = best_times({"seconds": partial(clusterer.write_report, path)})
            costs["file_mb"] = path.stat().st_size / 1e6
        for method, points in (("map", project(vectors)), ("embedding", vectors)):
            agreement = _agreement(points, np.array(truth))
            yield {"dataset": name, "method": method, "rows": len(rows), "agreement": agreement, **costs}
