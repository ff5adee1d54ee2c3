"""The report on a clustering of texts or images."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from contrasort.algorithms.geometry import take
from contrasort.report import selection
from contrasort.report.data import ClusterReport
from contrasort.report.page import map_coordinates, require_length, rounded, shorten, write_page
from contrasort.report.palette import anchors, colours
from contrasort.report.projection import project
from contrasort.report.summaries import summarise

MAX_CARDS = 1_000
UNASSIGNED_KEPT = 1_000
LABEL_LENGTH = 200


def write_cluster_report(path: str | os.PathLike[str], report: ClusterReport) -> None:
    """Write one HTML file that needs no network: a map, the rows, and a card for each cluster."""
    _check(report)
    images = report.thumbnail is not None
    clusters = np.asarray(report.clusters, dtype=int)
    summaries = summarise(report, typical=10 if images else 3, doubtful=5 if images else 2)
    cards = sorted(summaries, key=lambda summary: -summary.size)[:MAX_CARDS]
    unassigned = np.flatnonzero(clusters < 0)

    # Taking turns gives every cluster its best rows before any cluster has all of its own.
    on_cards = selection.take_turns(selection.take_turns([card.typical, card.doubtful]) for card in cards)
    first = on_cards + unassigned[:UNASSIGNED_KEPT].tolist()
    order = selection.priority_order(len(clusters), first, seed=report.seed)
    length = (
        selection.TEXT_LENGTHS[0] if images else selection.text_length(report.items[row] for row in order)
    )
    room = selection.PATH_BYTES if images else selection.TEXT_BYTES
    order = order[: selection.count_fitting(("".join(_cells(report, row, length)) for row in order), room)]
    thumbnails = {}
    if report.thumbnail is not None:
        thumbnails = selection.encode_thumbnails(
            [row for row in order if clusters[row] >= 0], report.thumbnail
        )

    rows = sorted(order)
    place = {row: index for index, row in enumerate(rows)}
    data = _columns(report, rows, length)
    data |= _maps(report, rows, np.array(data["truth"] or [-1] * len(rows), dtype=int))
    data["thumbnails"] = [[place[row], url] for row, url in thumbnails.items()]
    confidence = np.asarray(report.confidence)[clusters >= 0]
    write_page(
        path,
        "clusters",
        report,
        data=data,
        images=images,
        noun="image" if images else "row",
        summaries=summaries,
        cards=cards,
        colours=data["colours"],
        pictured={row: place[row] for row in thumbnails},
        listed=len(rows),
        text_length=length,
        shortened=sum(len(report.items[row]) > length for row in rows),
        unassigned=len(unassigned),
        median_confidence=float(np.median(confidence)) if len(confidence) else None,
    )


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


def _columns(report: ClusterReport, rows: Sequence[int], length: int) -> dict[str, Any]:
    cells = [_cells(report, row, length) for row in rows]
    labels = {label: index for index, label in enumerate(sorted({truth for _, truth, _ in cells}))}
    return {
        "images": report.thumbnail is not None,
        "names": list(report.names),
        "row": list(rows),
        "item": [item for item, _, _ in cells],
        "cluster": np.asarray(report.clusters, dtype=int)[list(rows)].tolist(),
        "confidence": rounded(np.asarray(report.confidence)[list(rows)]),
        "reasons": {index: reason for index, (_, _, reason) in enumerate(cells) if reason},
        "labels": None if report.truth is None else list(labels),
        "truth": None if report.truth is None else [labels[truth] for _, truth, _ in cells],
    }


def _maps(report: ClusterReport, rows: Sequence[int], truth: np.ndarray) -> dict[str, Any]:
    """The map and, after training, the map before it, with the places of the clusters and true labels."""
    chosen = np.array(rows, dtype=int)
    clusters = np.asarray(report.clusters, dtype=int)[chosen]
    mapped = clusters >= 0
    maps = [project(take(report.embeddings, chosen[mapped]), seed=report.seed)]
    if report.embeddings_before is not None:
        before = take(report.embeddings_before, chosen[mapped])
        maps.append(project(before, seed=report.seed, like=maps[0]))

    places = [anchors(positions, clusters[mapped], len(report.names)) for positions in maps]
    label_places = [anchors(positions, truth[mapped], truth.max(initial=-1) + 1) for positions in maps]
    views = []
    for positions, of_clusters, of_labels in zip(maps, places, label_places, strict=True):
        padded = np.full((len(rows), 2), np.nan)
        padded[mapped] = positions
        view = {"points": padded, "anchors": of_clusters, "labelAnchors": of_labels}
        views.append({name: map_coordinates(value) for name, value in view.items()})
    return {"views": views, "colours": colours(places[0]), "labelColours": colours(label_places[0])}
