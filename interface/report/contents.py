"""Reads either kind of report into the one form that the page is made from."""

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from PIL.Image import Image

from contrasort.algorithms.geometry import take
from contrasort.configuration.taxonomy import end_points, with_ancestors, write_paths
from contrasort.report.data import ClusterReport, Level, Report, TaxonomyReport
from contrasort.report.evaluation import category_scores
from contrasort.report.lettering import shorten
from contrasort.report.sorting import Sorting, encode_labels, short_keywords
from contrasort.results.answers import Label, label_of
from contrasort.trainers.clustering.names import unique_names

Embed = Callable[[np.ndarray], np.ndarray]
"""From some rows to their embeddings."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """A report's rows and groups.

    Attributes:
        group_nouns: What one group is called, and several.
        embed: For the map and, after training, for the map from before it. Empty if there are no embeddings.
        Others: As in `ClusterReport`.
    """

    report: Report
    items: Sequence[str]
    sorting: Sorting
    noun: str
    group_nouns: tuple[str, str]
    embed: Sequence[Embed] = ()
    truth: Sequence[str] | None = None
    thumbnail: Callable[[int], Image | None] | None = None
    reasons: Mapping[int, str] = field(default_factory=dict)
    duplicate_of: np.ndarray | None = None


def contents_of(report: Report) -> Contents:
    contents = _of_clusters(report) if isinstance(report, ClusterReport) else _of_taxonomy(report)  # type: ignore[arg-type]
    facets = {f"The facet {facet.column!r}": facet.codes for facet in report.facets}
    cells = {f"The column {name!r}": column for name, column in report.cells.items()}
    _require_length(len(contents.items), "item", sources=report.sources, **facets, **cells)
    _require_length(len(contents.items), "item", coding=contents.sorting.codes)
    return contents


def _require_length(expected: int, each: str, /, **columns: Sized | np.ndarray | None) -> None:
    for name, column in columns.items():
        if column is not None and len(column) != expected:
            raise ValueError(f"{name} needs one entry for each {each}: {expected}, not {len(column)}.")


def _sorting(
    report: Report, groups: Sequence[str], labels: Sequence[Label], confidence: np.ndarray, **fields: Any
) -> Sorting:
    """Who gave each label is known only to a report that has a `coding`."""
    (distinct, codes), coding = encode_labels(labels), report.coding
    return Sorting(
        groups=groups,
        keys=report.keys.only(groups),
        labels=distinct,
        codes=codes,
        confidence=np.nan_to_num(np.asarray(confidence, dtype=float)).clip(0, 1),
        answered=coding.answered if coding else np.zeros(len(codes), bool),
        replies={row: reply.label for row, reply in coding.replies.items()} if coding else {},
        doubts=report.doubts,
        **fields,
    )


def _of_clusters(report: ClusterReport) -> Contents:
    columns = ("clusters", "confidence", "embeddings", "embeddings_before", "truth", "duplicate_of")
    _require_length(len(report.items), "item", **{name: getattr(report, name) for name in columns})
    _require_length(len(report.names), "name", descriptions=list(report.descriptions) or None)
    own = Level(title="Clusters", groups=report.clusters, names=report.names, keywords=report.keywords)
    for level in (*report.broader, own, *report.finer):
        _require_length(len(report.items), "item", **{f"The level {level.title!r}": level.groups})
        _require_length(len(level.names), "name", keywords=list(level.keywords) or None)
        if (highest := np.max(level.groups, initial=-1)) >= len(level.names):
            raise ValueError(f"{level.title}: {highest} has no name: there are {len(level.names)} names.")

    names = unique_names(map(str, report.names))
    details: dict[str, dict[str, Any]] = {name: {} for name in names}
    for name, keywords in zip(names, report.keywords, strict=False):
        details[name]["keywords"] = short_keywords(keywords)
    for name, description in zip(names, report.descriptions, strict=False):
        details[name]["description"] = shorten(description, 400)
    labels: list[Label] = [*((name,) for name in names), ()]
    nested = bool(report.coding and report.coding.members.nested)  # A classifier of photos.
    sorting = _sorting(
        report,
        report.coding.members.names if report.coding else names,
        [labels[max(cluster, -1)] for cluster in np.asarray(report.clusters, dtype=int).tolist()],
        report.confidence,
        nested=nested,
        details=details,
    )
    maps = (report.embeddings, report.embeddings_before)
    return Contents(
        report=report,
        items=report.items,
        sorting=sorting if nested else replace(sorting, broader=report.broader, finer=report.finer),
        noun=report.noun or ("row" if report.thumbnail is None else "image"),
        group_nouns=("category", "categories") if nested else ("cluster", "clusters"),
        embed=[partial(take, np.asarray(embeddings)) for embeddings in maps if embeddings is not None],
        truth=report.truth,
        thumbnail=report.thumbnail,
        reasons=report.reasons,
        duplicate_of=report.duplicate_of,
    )


def _of_taxonomy(report: TaxonomyReport) -> Contents:
    """Without a sheet, the page lists the held-out rows."""
    columns = {name: getattr(report, name) for name in ("truth", "predicted", "confidence")}
    _require_length(len(report.texts), "text", **columns)
    _require_length(len(report.nodes), "node", label_vectors=report.label_vectors)
    truth: Sequence[str] | None = None
    if coding := report.coding:
        items, labels, confidence, groups = (
            report.items,
            coding.labels,
            coding.confidence,
            coding.members.names,
        )
    else:
        items, confidence = report.texts, report.confidence
        labels = [label_of(end_points(map(tuple, paths))) for paths in report.predicted]
        truth = [write_paths(end_points(map(tuple, paths))) for paths in report.truth]
        paths = [*report.nodes, *(path for own in (*report.truth, *report.predicted) for path in own)]
        groups = list(label_of(with_ancestors(map(tuple, paths))))
    details = category_scores(report)
    for node, count in report.support.items():
        details.setdefault(write_paths([node]), {})["training"] = int(count)
    for name, description in report.descriptions.items():
        details.setdefault(name, {})["description"] = shorten(description, 400)
    return Contents(
        report=report,
        items=items,
        sorting=_sorting(report, groups, labels, confidence, nested=True, details=details),
        noun=report.noun or "row",
        group_nouns=("category", "categories"),
        embed=[report.embed] if coding and report.embed else [],
        truth=truth,
    )
