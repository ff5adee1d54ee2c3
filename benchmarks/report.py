"""What a report costs, and how faithful its map and its neighbours are."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image
from sklearn.neighbors import NearestNeighbors

from benchmarks import texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.timing import best_times
from contrasort import TextClusterer
from contrasort.files.facets import Facet
from contrasort.report import ClusterReport, write_cluster_report
from contrasort.report.data import Level
from contrasort.report.projection import project
from contrasort.report.similarity import encode


def _agreement(points: np.ndarray, truth: np.ndarray) -> float:
    """The share of each point's ten nearest neighbours that have its true label."""
    neighbours = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
    return float((truth[neighbours] == truth[:, None]).mean())


def _neighbours_found(vectors: np.ndarray) -> float:
    """The share of a row's ten nearest, by cosine, that are among the 49 that "More like this" adds to it."""
    true, found = (
        NearestNeighbors(n_neighbors=count + 1, metric="cosine").fit(rows).kneighbors(rows[::10])[1]
        for count, rows in ((10, vectors), (49, encode(vectors).unpacked()))
    )
    return float((true[:, 1:, None] == found[:, None]).any(axis=2).mean())


def _costs(write: Callable[[Path], object]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.html"
        return {**best_times({"seconds": partial(write, path)}), "file_mb": path.stat().st_size / 1e6}


def crowded(rows: list[str], vectors: np.ndarray, count: int) -> dict[str, ClusterReport]:
    """Reports with 200 clusters, two more levels, three columns of 60 bins, and copies.

    Each row joins two of `rows`. The thumbnails are noise, which compresses worst.
    """
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(rows), size=(2, count))
    fine = rng.integers(800, size=count)

    def level(title: str, size: int) -> Level:
        return Level(
            title=title,
            groups=fine * size // 800,
            names=[rows[group % len(rows)][:40] for group in range(size)],
            keywords=[rows[group % len(rows)].split() for group in range(size)],
        )

    bins, own = [f"bin {index}" for index in range(60)], level("Clusters", 200)
    kinds: tuple[Literal["time", "number", "category"], ...] = ("time", "number", "category")
    of_texts = ClusterReport(
        title="Crowded",
        items=[f"{rows[one]} {rows[other]}" for one, other in zip(first, second, strict=True)],
        clusters=own.groups,
        confidence=rng.random(count),
        names=own.names,
        keywords=own.keywords,
        embeddings=vectors[first] + vectors[second],
        broader=[level("Broad", 20)],
        finer=[level("Fine", 800)],
        facets=[Facet(kind, kind, bins, rng.integers(60, size=count)) for kind in kinds],
        duplicate_of=np.where(np.arange(count) % 10 == 9, np.arange(count) - 1, -1),
    )
    noise = Image.fromarray(rng.integers(256, size=(128, 128, 3), dtype=np.uint8))
    paths = [f"photos/day {row // 100}/IMG_{row}.jpg" for row in range(count)]
    return {"texts": of_texts, "images": replace(of_texts, items=paths, thumbnail=lambda _: noise)}


def cost(plan: Plan) -> Iterator[Row]:
    """Writing a clustering's report, the best of two turns; and its map and codes beside the embeddings."""
    for name in ["clinc150"] if plan.quick else ["clinc150", "stackoverflow"]:
        rows, truth = texts.load(plan, name)
        clusterer, vectors = (
            TextClusterer(len(set(truth)), preset="fast").fit(rows),
            texts.unit_embeddings(rows),
        )
        costs = {"dataset": name, "rows": len(rows), **_costs(clusterer.write_report)}
        for method, points in (("map", project(vectors)), ("embedding", vectors)):
            yield {**costs, "method": method, "agreement": _agreement(points, np.array(truth))}
        yield {**costs, "method": "codes", "agreement": _neighbours_found(vectors)}
    count = len(rows) if plan.quick else 100_000
    for kind, report in crowded(rows, vectors, count).items():
        costs = _costs(partial(write_cluster_report, report=report))
        yield {"dataset": f"{kind}, with levels and three columns", "method": "page", "rows": count, **costs}
