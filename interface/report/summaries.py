"""What there is to say about each cluster, from all of its rows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from contrasort.report.data import ClusterReport, Level
from contrasort.report.palette import members_of
from contrasort.report.projection import CHUNK, unit


@dataclass(frozen=True)
class Summary:
    """`typical` and `doubtful` are rows, `closest` a cluster; `label` is the commonest truth, with share."""

    id: int
    size: int
    keywords: Sequence[str]
    confidence: float | None
    typical: list[int]
    doubtful: list[int]
    closest: int | None
    label: tuple[str, float] | None


def summarise(report: ClusterReport, level: Level, *, typical: int, doubtful: int) -> list[Summary]:
    """Typical rows lie nearest the cluster's mean direction; doubtful rows have its lowest confidence."""
    members = members_of(np.asarray(level.groups), len(level.names))
    confidence = np.asarray(report.confidence, dtype=float)
    centres = np.zeros((len(members), report.embeddings.shape[1]), dtype=np.float32)
    for centre, rows in zip(centres, members, strict=True):
        for part in _chunks(rows):
            centre += unit(report.embeddings[part]).sum(axis=0)
    centres = unit(centres)
    occupied = np.flatnonzero([len(rows) for rows in members])

    summaries = []
    for cluster, rows in enumerate(members):
        centrality = np.concatenate(
            [unit(report.embeddings[part]) @ centres[cluster] for part in _chunks(rows)]
        )
        seen: set[str] = set()
        # A small cluster keeps a third of its rows for the doubtful list.
        wanted = min(typical, len(rows) - min(doubtful, len(rows) // 3))
        best = _distinct(rows[np.argsort(-centrality, kind="stable")], report.items, wanted, seen)
        worst = _distinct(rows[np.lexsort((centrality, confidence[rows]))], report.items, doubtful, seen)
        others = occupied[np.argsort(-(centres @ centres[cluster])[occupied], kind="stable")[:2]].tolist()
        label = None
        if report.truth is not None and len(rows):
            name, count = Counter(str(report.truth[row]) for row in rows.tolist()).most_common(1)[0]
            label = (name, count / len(rows))
        summaries.append(
            Summary(
                id=cluster,
                size=len(rows),
                keywords=level.keywords[cluster] if len(level.keywords) else (),
                confidence=float(confidence[rows].mean()) if len(rows) else None,
                typical=best,
                doubtful=worst,
                closest=next((other for other in others if other != cluster), None) if len(rows) else None,
                label=label,
            )
        )
    return summaries


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    return np.array_split(rows, 1 + len(rows) // CHUNK)


def _distinct(rows: Iterable[int], items: Sequence[str], count: int, seen: set[str]) -> list[int]:
    chosen: list[int] = []
    for row in map(int, rows):
        if len(chosen) == count:
            break
        if (text := items[row].strip().casefold()) not in seen:
            seen.add(text)
            chosen.append(row)
    return chosen
