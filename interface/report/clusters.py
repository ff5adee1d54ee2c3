"""The report on a clustering of texts or images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from contrasort.algorithms.geometry import take
from contrasort.report import selection
from contrasort.report.data import ClusterReport
from contrasort.report.page import Page, map_coordinates, require_length, rounded, shorten, write_page
from contrasort.report.palette import anchors, colours
from contrasort.report.projection import project
from contrasort.report.summaries import Summary, summarise

MAX_CARDS = 1_000
UNASSIGNED_KEPT = 1_000
LABEL_LENGTH = 200


@dataclass(frozen=True, eq=False)
class Layout:
    """What is slow to make, and still holds after rows have changed cluster.

    Attributes:
        rows: Those that the page lists, in order.
        length: Where their texts are cut.
        thumbnails: By row, the most important first.
        maps: (listed rows that have a cluster, 2); the map and, after training, the map before it.
    """

    rows: list[int]
    length: int
    thumbnails: dict[int, str]
    maps: list[np.ndarray]


def write_cluster_report(path: str | os.PathLike[str], report: ClusterReport) -> None:
    """Write one HTML file that needs no network: a map, the rows, and a card for each cluster."""
    write_page(path, cluster_page(report)[0])


def cluster_page(report: ClusterReport) -> tuple[Page, Layout]:
    _check(report)
    summaries = _summaries(report)
    layout = _lay_out(report, _cards(summaries))
    page = _page(report, summaries, layout)
    place = page.context["place"]
    thumbnails = [[place[row], url] for row, url in layout.thumbnails.items()]
    data = {**page.data, **_fixed_columns(report, layout), "thumbnails": thumbnails}
    return replace(page, data=data), layout


def regrouped_page(report: ClusterReport, layout: Layout) -> Page:
    """The page for other clusters of the rows in `layout`. Its data is only what depends on the clusters."""
    return _page(report, _summaries(report), layout)


def _summaries(report: ClusterReport) -> list[Summary]:
    images = report.thumbnail is not None
    return summarise(report, typical=10 if images else 3, doubtful=5 if images else 2)


def _cards(summaries: Sequence[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: -summary.size)[:MAX_CARDS]


def _lay_out(report: ClusterReport, cards: Sequence[Summary]) -> Layout:
    images = report.thumbnail is not None
    clusters = np.asarray(report.clusters, dtype=int)
    # Taking turns gives every cluster its best rows before any cluster has all of its own.
    on_cards = selection.take_turns(selection.take_turns([card.typical, card.doubtful]) for card in cards)
    first = on_cards + np.flatnonzero(clusters < 0)[:UNASSIGNED_KEPT].tolist()
    order = selection.priority_order(len(clusters), first, seed=report.seed)
    length = (
        selection.TEXT_LENGTHS[0] if images else selection.text_length(report.items[row] for row in order)
    )
    room = selection.PATH_BYTES if images else selection.TEXT_BYTES
    order = order[: selection.count_fitting(("".join(_cells(report, row, length)) for row in order), room)]
    assigned = [row for row in order if clusters[row] >= 0]
    thumbnails = {} if report.thumbnail is None else selection.encode_thumbnails(assigned, report.thumbnail)
    mapped = np.array(sorted(assigned), dtype=int)
    maps = [project(take(report.embeddings, mapped), seed=report.seed)]
    if report.embeddings_before is not None:
        maps.append(project(take(report.embeddings_before, mapped), seed=report.seed, like=maps[0]))
    return Layout(sorted(order), length, thumbnails, maps)


def _page(report: ClusterReport, summaries: Sequence[Summary], layout: Layout) -> Page:
    rows, clusters = layout.rows, np.asarray(report.clusters, dtype=int)
    data = {
        "names": list(report.names),
        "cluster": clusters[rows].tolist(),
        "confidence": rounded(np.asarray(report.confidence)[rows]),
        **_views(report, layout),
    }
    confidence = np.asarray(report.confidence)[clusters >= 0]
    context = {
        "images": report.thumbnail is not None,
        "noun": "row" if report.thumbnail is None else "image",
        "summaries": summaries,
        "cards": _cards(summaries),
        "colours": data["colours"],
        "place": {row: index for index, row in enumerate(rows)},
        "pictured": layout.thumbnails,
        "listed": len(rows),
        "text_length": layout.length,
        "shortened": sum(len(report.items[row]) > layout.length for row in rows),
        "unassigned": int((clusters < 0).sum()),
        "median_confidence": float(np.median(confidence)) if len(confidence) else None,
    }
    return Page("clusters", report, data, context)


def _check(report: ClusterReport) -> None:
    require_length(
        len(report.items),
        "item",
        clusters=report.clusters,
        confidence=report.confidence,
        embeddings=report.embeddings,
        embeddings_before=report.embeddings_before,
        truth=report.truth,
    )
    require_length(len(report.names), "name", keywords=report.keywords if len(report.keywords) else None)
    if (highest := np.max(report.clusters, initial=-1)) >= len(report.names):
        raise ValueError(f"Cluster {highest} has no name: there are {len(report.names)} names.")


def _cells(report: ClusterReport, row: int, length: int) -> tuple[str, str, str]:
    """A row's text, true label and reason, as the page holds them."""
    truth = "" if report.truth is None else shorten(str(report.truth[row]), LABEL_LENGTH)
    return shorten(report.items[row], length), truth, shorten(report.reasons.get(row, ""), LABEL_LENGTH)


def _truth(report: ClusterReport, layout: Layout) -> tuple[list[str], list[int]]:
    """The true labels, and each listed row's among them; -1 if there are none."""
    if report.truth is None:
        return [], [-1] * len(layout.rows)
    given = [shorten(str(report.truth[row]), LABEL_LENGTH) for row in layout.rows]
    labels = {label: index for index, label in enumerate(sorted(set(given)))}
    return list(labels), [labels[label] for label in given]


def _fixed_columns(report: ClusterReport, layout: Layout) -> dict[str, Any]:
    cells = [_cells(report, row, layout.length) for row in layout.rows]
    labels, truth = (None, None) if report.truth is None else _truth(report, layout)
    return {
        "images": report.thumbnail is not None,
        "row": layout.rows,
        "item": [item for item, _, _ in cells],
        "reasons": {index: reason for index, (_, _, reason) in enumerate(cells) if reason},
        "labels": labels,
        "truth": truth,
    }


def _views(report: ClusterReport, layout: Layout) -> dict[str, Any]:
    """Each map, with the places and colours of the clusters and true labels."""
    rows, maps, truth = layout.rows, layout.maps, np.array(_truth(report, layout)[1], dtype=int)
    clusters = np.asarray(report.clusters, dtype=int)[rows]
    mapped = clusters >= 0
    places = [anchors(positions, clusters[mapped], len(report.names)) for positions in maps]
    label_places = [anchors(positions, truth[mapped], truth.max(initial=-1) + 1) for positions in maps]
    views = []
    for positions, of_clusters, of_labels in zip(maps, places, label_places, strict=True):
        padded = np.full((len(rows), 2), np.nan)
        padded[mapped] = positions
        view = {"points": padded, "anchors": of_clusters, "labelAnchors": of_labels}
        views.append({name: map_coordinates(value) for name, value in view.items()})
    return {"views": views, "colours": colours(places[0]), "labelColours": colours(label_places[0])}
