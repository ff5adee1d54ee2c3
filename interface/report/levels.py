"""What the page shows of each level: the clusters, and any broader or finer groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from contrasort.report.data import ClusterReport, Level
from contrasort.report.page import map_coordinates, rounded, shorten
from contrasort.report.palette import anchors, colours
from contrasort.report.summaries import Summary

MAX_CARDS = 1_000


def levels_of(report: ClusterReport) -> list[Level]:
    """From the broadest to the finest. The clusters are number `len(report.broader)`."""
    own = Level(title="Clusters", groups=report.clusters, names=report.names, keywords=report.keywords)
    return [*report.broader, own, *report.finer]


def members(groups: np.ndarray, count: int) -> sparse.csr_matrix:
    """(rows, count), with a 1 at each row's group. A row of group -1 has none."""
    groups = np.asarray(groups, dtype=int)
    rows = np.flatnonzero(groups >= 0)
    return sparse.csr_matrix((np.ones(len(rows), dtype=int), (rows, groups[rows])), (len(groups), count))


def cards(summaries: Sequence[Summary]) -> list[Summary]:
    return sorted(summaries, key=lambda summary: -summary.size)[:MAX_CARDS]


def parents(level: Level, above: Level | None) -> list[int]:
    """For each group, the one of the level above that holds most of its rows; -1 if there is none."""
    if above is None or not len(above.names):
        return [-1] * len(level.names)
    shared = members(level.groups, len(level.names)).T @ members(above.groups, len(above.names))
    return np.where(shared.getnnz(axis=1), np.asarray(shared.argmax(axis=1)).ravel(), -1).tolist()


def placed(groups: np.ndarray, count: int, maps: Sequence[np.ndarray]) -> dict[str, Any]:
    """A colour for each group, and its label's place on each map. `groups` has an entry for each point."""
    places = [anchors(positions, groups, count) for positions in maps]
    return {"colours": colours(places[0]), "anchors": list(map(map_coordinates, places))}


def card_data(summary: Summary, description: str, place: Mapping[int, int]) -> dict[str, Any]:
    """What `assets/cards.js` draws. `place` gives the listed rows their place in the page's columns."""
    return {
        "id": summary.id,
        "description": shorten(description, 400),
        "keywords": [shorten(keyword, 60) for keyword in summary.keywords],
        "confidence": None if summary.confidence is None else rounded(np.array([summary.confidence]))[0],
        "typical": [place[row] for row in summary.typical if row in place],
        "doubtful": [place[row] for row in summary.doubtful if row in place],
        "closest": summary.closest,
        "label": summary.label and [shorten(summary.label[0], 100), round(summary.label[1], 3)],
    }
