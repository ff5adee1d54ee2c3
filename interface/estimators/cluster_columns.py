"""A clustering as columns: a row an item, or a row a cluster."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from contrasort.algorithms.geometry import unit
from contrasort.inference.cluster_answers import head_alternatives
from contrasort.inference.outliers import outlier_columns
from contrasort.report.lettering import shorten
from contrasort.steering.levels import BROAD, FINE, Grouping
from contrasort.trainers.clustering.result import Clustering

_EXAMPLES, _EXAMPLE_LENGTH = 3, 200
_BLANK = {"cluster": -1, "cluster_name": "", "confidence": 0.0}


def columns_of(
    result: Clustering,
    *,
    top_k: int = 1,
    outliers: bool = False,
    levels: Mapping[str, Grouping] | None = None,
) -> dict[str, list[Any]]:
    """Each row's answer. Where the model lacks one of the `levels`, the clusters stand for it."""
    model, inputs, columns = result.model, result.inputs, result.columns()
    if top_k > 1:
        others = head_alternatives(model, result.exact_embeddings(), result.words, top_k=top_k)
        for rank in range(min(top_k, model.config.num_clusters) - 1):
            answers = [_BLANK if item < 0 else others[item][rank] for item in inputs.item_of_row.tolist()]
            columns |= {f"{name}_{rank + 2}": [answer[name] for answer in answers] for name in _BLANK}
    for title in () if levels is None else (BROAD, FINE):
        level = (levels or {}).get(title, Grouping(result.clusters, model.config.names))
        names = [*level.names, ""]
        columns[f"{title}_name"] = [names[group] for group in inputs.by_row(level.groups, -1).tolist()]
    if outliers:
        exact = partial(inputs.embed_exactly, model) if inputs.are_rounded(model) else None
        columns |= outlier_columns(model, result.embeddings, inputs.item_of_row, exact)
    if inputs.images is not None:  # A blank text needs no explaining.
        columns["reason"] = [inputs.reasons.get(row, "") for row in range(len(inputs.names))]
    if model.config.is_classifier:
        named = {name.replace("cluster_name", "label"): cells for name, cells in columns.items()}
        return {name: cells for name, cells in named.items() if not name.startswith("cluster")}
    return columns


def _members_of(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows of each group, in order. Rows of group -1 are in none."""
    order = np.argsort(groups, kind="stable")
    edges = np.searchsorted(groups[order], np.arange(count + 1))
    return [order[edges[group] : edges[group + 1]] for group in range(count)]


def summary_of(result: Clustering, sources: np.ndarray | None) -> dict[str, list[Any]]:
    """Shares are of the rows that have a cluster. The examples lie nearest their cluster's mean.

    Args:
        sources: For mentions, the answer that each came from. Those are then counted too.
    """
    config, labels, features = result.model.config, result.labels, result.features()
    rows, count = _members_of(labels, config.num_clusters), int((labels >= 0).sum())
    columns: dict[str, list[Any]] = {
        "cluster": list(range(config.num_clusters)),
        "name": config.names,
        "size": list(map(len, rows)),
        "share": [round(len(own) / count, 4) for own in rows],
    }
    if sources is not None:
        answers = len(np.unique(sources[labels >= 0]))
        columns["source_rows"] = [len(np.unique(sources[own])) for own in rows]
        columns["source_share"] = [round(own / answers, 4) for own in columns["source_rows"]]
    columns["keywords"] = [", ".join(own) for own in result.keywords]
    columns["examples"], names = [], result.inputs.item_names(result.model)
    for items in _members_of(result.clusters, config.num_clusters):
        vectors = unit(features[items])
        best = items[np.argsort(-(vectors @ vectors.sum(axis=0)), kind="stable")[: 10 * _EXAMPLES]]
        examples = dict.fromkeys(shorten(names[item], _EXAMPLE_LENGTH) for item in best if names[item])
        columns["examples"].append(" | ".join(list(examples)[:_EXAMPLES]))
    if config.descriptions:
        columns["description"] = [config.descriptions.get(name, "") for name in config.names]
    return columns
