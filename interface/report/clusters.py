"""The report on a clustering of texts or images."""

import base64
import os
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Any

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import take
from contrasort.report import selection
from contrasort.report.data import ClusterReport
from contrasort.report.findings import findings_section
from contrasort.report.levels import card_data, cards, levels_of, members, parents, placed
from contrasort.report.page import Page, map_coordinates, require_length, rounded, shorten, write_page
from contrasort.report.palette import PALETTE
from contrasort.report.projection import project
from contrasort.report.similarity import Codes, encode
from contrasort.report.summaries import Summary, summarise

UNASSIGNED_KEPT = 1_000
LABEL_LENGTH = 200


@dataclass(frozen=True, eq=False)
class Layout:
    """What is slow to make, and still holds after rows have changed cluster.

    Attributes:
        rows: Those that the page lists, in order.
        length: Where their texts are cut.
        thumbnails: By row, the most important first.
        mapped: (listed rows,); whether each has a cluster, and so a point and a code.
        maps: (mapped rows, 2); the map and, after training, the map before it.
    """

    rows: list[int]
    length: int
    thumbnails: dict[int, str]
    mapped: np.ndarray
    maps: list[np.ndarray]
    codes: Codes


def write_cluster_report(path: str | os.PathLike[str], report: ClusterReport) -> None:
    """Write one HTML file that needs no network: a map, the rows, and a card for each cluster."""
    write_page(path, cluster_page(report))


def cluster_page(report: ClusterReport) -> Page:
    page, layout = laid_out(report)
    return replace(page, data={**page.data, **fixed_data(report, layout)})


def laid_out(report: ClusterReport) -> tuple[Page, Layout]:
    """The page without its `fixed_data`, and the layout that both are made from."""
    _check(report)
    summaries = _summaries(report)
    layout = _lay_out(report, summaries)
    return _page(report, summaries, layout), layout


def regrouped_page(report: ClusterReport, layout: Layout) -> Page:
    """The page for other clusters of the rows in `layout`. Its data is only what depends on the clusters."""
    return _page(report, _summaries(report), layout)


def _summaries(report: ClusterReport) -> list[list[Summary]]:
    """For each level. Confidence is that of the clusters, so only they have doubtful rows."""
    typical, doubtful = (3, 2) if report.thumbnail is None else (10, 5)
    return [
        summarise(report, level, typical=typical, doubtful=doubtful * (index == len(report.broader)))
        for index, level in enumerate(levels_of(report))
    ]


def _lay_out(report: ClusterReport, summaries: Sequence[Sequence[Summary]]) -> Layout:
    images = report.thumbnail is not None
    clusters = np.asarray(report.clusters, dtype=int)
    # Taking turns gives every group its best rows before any group has all of its own.
    own, turns = len(report.broader), selection.take_turns
    on_cards = turns(
        turns([card.typical, card.doubtful])
        for level in (summaries[own], *summaries[:own], *summaries[own + 1 :])
        for card in cards(level)
    )
    first = on_cards + np.flatnonzero(clusters < 0)[:UNASSIGNED_KEPT].tolist()
    order = selection.priority_order(len(clusters), first, seed=report.seed)
    each = _number_bytes(report)
    texts = (report.items[row] for row in order)
    length = selection.TEXT_LENGTHS[0] if images else selection.text_length(texts, each)
    cells = ("".join(_cells(report, row, length)) for row in order)
    count, room = selection.count_fitting(cells, each, images=images)
    assigned = [row for row in order[:count] if clusters[row] >= 0]
    thumbnails = {}
    if report.thumbnail is not None:
        thumbnails = selection.encode_thumbnails(assigned, report.thumbnail, room)
    rows, mapped = sorted(order[:count]), np.array(sorted(assigned), dtype=int)
    embeddings = take(report.embeddings, mapped)
    maps = [project(embeddings, seed=report.seed)]
    if report.embeddings_before is not None:
        maps.append(project(take(report.embeddings_before, mapped), seed=report.seed, like=maps[0]))
    return Layout(rows, length, thumbnails, clusters[rows] >= 0, maps, encode(embeddings, seed=report.seed))


def _number_bytes(report: ClusterReport) -> int:
    """At most, what a row's numbers take in the page: each column's widest entry, and its comma."""
    widest = [len(report.items), 0.999, *(len(level.names) for level in levels_of(report))]
    widest += [9_999] * (2 if report.embeddings_before is None else 4)
    widest += [max(len(facet.values), 10) for facet in report.facets]
    widest += [999] * (report.truth is not None) + [len(report.items)] * (report.duplicate_of is not None)
    return sum(len(str(entry)) + 1 for entry in widest)


def _page(report: ClusterReport, summaries: Sequence[Sequence[Summary]], layout: Layout) -> Page:
    rows, clusters, own = layout.rows, np.asarray(report.clusters, dtype=int), len(report.broader)
    place = {row: index for index, row in enumerate(rows)}
    levels, shown = levels_of(report), []
    for index, (level, groups) in enumerate(zip(levels, summaries, strict=True)):
        listed = np.asarray(level.groups, dtype=int)[rows]
        descriptions = dict(enumerate(report.descriptions if index == own else ()))
        shown.append(
            {
                "title": level.title,
                "names": list(level.names),
                "cluster": listed.tolist(),
                "sizes": [group.size for group in groups],
                "parents": parents(level, levels[index - 1] if index else None),
                "cards": [card_data(card, descriptions.get(card.id, ""), place) for card in cards(groups)],
                **placed(listed[layout.mapped], len(level.names), layout.maps),
            }
        )
    data = {**shown[own], "broader": shown[:own], "finer": shown[own + 1 :]}
    data["confidence"] = rounded(np.asarray(report.confidence)[rows])
    confidence, noun = np.asarray(report.confidence)[clusters >= 0], _noun(report)
    compared = [levels[own], *report.broader[-1:]]
    context = {
        "images": report.thumbnail is not None,
        "noun": noun,
        "section": findings_section(
            report,
            sparse.hstack([members(np.asarray(level.groups), len(level.names)) for level in compared], "csr"),
            [name for level in compared for name in level.names],
            broad=sum(len(level.names) for level in compared[1:]),
            noun=noun if report.sources is None else "answer",
            units=report.sources,
        ),
        "pictured": len(layout.thumbnails),
        "listed": len(rows),
        "text_length": layout.length,
        "shortened": sum(len(report.items[row]) > layout.length for row in rows),
        "unassigned": int((clusters < 0).sum()),
        "copies": None if report.duplicate_of is None else int((np.asarray(report.duplicate_of) >= 0).sum()),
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
        duplicate_of=report.duplicate_of,
        sources=report.sources,
        **{f"The facet {facet.column!r}": facet.codes for facet in report.facets},
    )
    require_length(len(report.names), "name", descriptions=list(report.descriptions) or None)
    for level in levels_of(report):
        require_length(len(report.items), "item", **{f"The level {level.title!r}": level.groups})
        require_length(len(level.names), "name", keywords=list(level.keywords) or None)
        if (highest := np.max(level.groups, initial=-1)) >= len(level.names):
            raise ValueError(f"{level.title}: {highest} has no name: there are {len(level.names)} names.")


def _noun(report: ClusterReport) -> str:
    return report.noun or ("row" if report.thumbnail is None else "image")


def _cells(report: ClusterReport, row: int, length: int) -> tuple[str, str, str]:
    """A row's text, true label and reason, as the page holds them."""
    truth = "" if report.truth is None else shorten(str(report.truth[row]), LABEL_LENGTH)
    return shorten(report.items[row], length), truth, shorten(report.reasons.get(row, ""), LABEL_LENGTH)


def _truth(given: Sequence[str], layout: Layout) -> dict[str, Any]:
    labels = {label: index for index, label in enumerate(sorted(set(given)))}
    codes = [labels[label] for label in given]
    places = placed(np.array(codes, dtype=int)[layout.mapped], len(labels), layout.maps)
    return {"names": list(labels), "codes": codes, **places}


def fixed_data(report: ClusterReport, layout: Layout) -> dict[str, Any]:
    """The part of the page's data that no change of clusters alters."""
    rows = layout.rows
    cells = [_cells(report, row, layout.length) for row in rows]
    packed, views = base64.b64encode(layout.codes.packed.tobytes()).decode(), []
    for positions in layout.maps:
        padded = np.full((len(rows), 2), np.nan)
        padded[layout.mapped] = positions
        views.append({"points": map_coordinates(padded)})
    return {
        "images": report.thumbnail is not None,
        "noun": _noun(report),
        "total": len(report.items),
        "row": rows,
        "item": [item for item, _, _ in cells],
        "reasons": {index: reason for index, (_, _, reason) in enumerate(cells) if reason},
        "truth": None if report.truth is None else _truth([label for _, label, _ in cells], layout),
        "views": views,
        "thumbnails": [[bisect_left(rows, row), url] for row, url in layout.thumbnails.items()],
        "facets": [
            {
                "column": facet.title,
                "kind": facet.kind,
                "names": list(facet.values),
                "colours": list(islice(cycle(PALETTE), len(facet.values))),
                "codes": np.asarray(facet.codes, dtype=int)[rows].tolist(),
            }
            for facet in report.facets
        ],
        "copyOf": None if report.duplicate_of is None else np.asarray(report.duplicate_of)[rows].tolist(),
        "codes": {"bits": layout.codes.bits, "packed": packed},
    }
