"""The report on a classifier trained on a taxonomy."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from contrasort.algorithms.differences import wilson
from contrasort.configuration.taxonomy import Path, with_ancestors, write_paths
from contrasort.report import selection
from contrasort.report.charts import MAX_POINTS, Chart, line_chart
from contrasort.report.data import TaxonomyReport
from contrasort.report.findings import Section, findings_section
from contrasort.report.intervals import Score, f1_of, overall_scores, share_of
from contrasort.report.outcomes import Coverage, CutOff, confusions, coverage, end_points, least_rows
from contrasort.report.page import (
    Page,
    counted,
    map_coordinates,
    require_length,
    rounded,
    shorten,
    write_page,
)
from contrasort.report.palette import anchors, colours
from contrasort.report.projection import project

CONFUSIONS_SHOWN = 12
LEAST_ROWS = 5  # That a category's score must rest on.
MAX_SUSPECTS = 2_000
_NUMBER_BYTES = 30  # Of a row's labels and confidence.
TARGETS = (70, 80, 90, 95, 99)


def write_taxonomy_report(path: str | os.PathLike[str], report: TaxonomyReport) -> None:
    """Write one HTML file that needs no network: the tree with its scores, the mistakes and the coverage."""
    write_page(path, taxonomy_page(report))


def taxonomy_page(report: TaxonomyReport) -> Page:
    columns = {"truth": report.truth, "predicted": report.predicted}
    require_length(len(report.texts), "text", confidence=report.confidence, **columns)
    require_length(len(report.nodes), "node", label_vectors=report.label_vectors)
    truth, predicted = ([end_points(paths) for paths in column] for column in columns.values())
    # A held-out row may carry a label that training never saw; the tree shows it too.
    nodes = sorted(with_ancestors(chain(report.nodes, *truth, *predicted)))
    index = {node: position for position, node in enumerate(nodes)}

    correct = np.array([right == given for right, given in zip(truth, predicted, strict=True)], dtype=float)
    confidence = np.nan_to_num(np.asarray(report.confidence, dtype=float)).clip(0, 1)
    curve = coverage(confidence, correct)
    true_nodes, given_nodes = _members(truth, index), _members(predicted, index)
    confused = confusions(truth, predicted)[:CONFUSIONS_SHOWN]
    first = selection.take_turns(pair.rows[:100] for pair in confused)
    order = selection.priority_order(len(truth), first, seed=report.seed)
    length = selection.text_length((report.texts[row] for row in order), _NUMBER_BYTES)
    texts = {row: shorten(report.texts[row], length) for row in order}
    rows = sorted(order[: selection.count_fitting(texts.values(), _NUMBER_BYTES, images=False)[0]])
    suspects = sorted(report.suspects, key=lambda suspect: -suspect.confidence)[:MAX_SUSPECTS]

    data = {
        "nodes": _tree(report, index, true_nodes, given_nodes),
        "nodeOfGroup": [index[tuple(node)] for node in report.nodes] if report.findings else [],
        "noun": report.scored_noun,
        "leastRows": LEAST_ROWS,
        "text": [texts[row] for row in rows],
        "truth": [[index[node] for node in truth[row]] for row in rows],
        "predicted": [[index[node] for node in predicted[row]] for row in rows],
        "confidence": rounded(confidence[rows]),
        "suspects": [
            {
                "place": suspect.place,
                "text": shorten(suspect.text, selection.TEXT_LENGTHS[1]),
                "given": write_paths(suspect.given),
                "suggested": write_paths(suspect.suggested),
                "confidence": rounded(np.array([suspect.confidence]))[0],
            }
            for suspect in suspects
        ],
    }
    context = {
        "index": index,
        "noun": "row" if report.sources is None else "mention",
        "least_rows": LEAST_ROWS,
        "findings": _findings(report),
        "depth": max(map(len, nodes), default=0),
        "training_support": [report.support.get(node, 0) for node in end_points(report.nodes)],
        "sheet_rows": sum(count for node, count in (report.sorted_rows or {}).items() if len(node) == 1),
        "labelled": any(report.support.values()),
        "held_out": overall_scores(true_nodes, given_nodes, confidence, seed=report.seed) if truth else {},
        "several_labels": any(len(paths) > 1 for paths in chain(truth, predicted)),
        "confused": confused,
        "belonging": Counter(chain.from_iterable(truth)),
        "coverage_chart": _coverage_chart(curve, len(correct), report.scored_noun) if len(correct) else None,
        "cut_offs": _cut_offs(curve),
        "listed": len(rows),
        "text_length": length,
        "shortened": sum(len(report.texts[row]) > length for row in rows),
        "suspects_listed": len(suspects),
    }
    return Page("taxonomy", report, data | _label_map(report, index), context)


def _members(rows: Sequence[Sequence[Path]], index: Mapping[Path, int]) -> sparse.csr_matrix:
    """(rows, nodes): 1 where a row is at or under a node."""
    answers = [tuple(map(tuple, paths)) for paths in rows]
    nodes = {
        paths: [index[node] for node in with_ancestors(paths) if node in index] for paths in set(answers)
    }
    columns = [column for paths in answers for column in nodes[paths]]
    starts = np.cumsum([0, *(len(nodes[paths]) for paths in answers)])
    return sparse.csr_matrix((np.ones(len(columns)), columns, starts), shape=(len(rows), len(index)))


def _findings(report: TaxonomyReport) -> Section | None:
    if not report.facets:
        return None
    members = _members(report.sorted_paths, {tuple(node): group for group, node in enumerate(report.nodes)})
    names = [" › ".join(node) for node in report.nodes]
    noun, nouns = "row" if report.sources is None else "answer", ("category", "categories")
    return findings_section(report, members, names, noun=noun, group_nouns=nouns, units=report.sources)


def _tree(
    report: TaxonomyReport, index: Mapping[Path, int], truth: sparse.csr_matrix, predicted: sparse.csr_matrix
) -> list[dict[str, Any]]:
    """The nodes, parents first. A score is its value and interval, unless it rests on too few rows."""
    counts = [matrix.getnnz(axis=0).tolist() for matrix in (truth.multiply(predicted), truth, predicted)]
    tree = []
    for node, both, true, given in zip(index, *counts, strict=True):
        entry: dict[str, Any] = {
            "name": node[-1],
            "parent": index.get(node[:-1], -1),
            "support": int(report.support.get(node, 0)),
        }
        if report.sorted_rows is not None:
            entry["rows"] = int(report.sorted_rows.get(node, 0))
        entry |= {"heldOut": true, "scored": true + given - both}
        if true + given - both >= LEAST_ROWS:
            entry["f1"] = rounded(np.array(f1_of(both, true, given)))
        for name, trials in (("precision", given), ("recall", true)):
            if trials >= LEAST_ROWS:
                entry[name] = rounded(np.array(share_of(both, trials)))
        tree.append(entry)
    return tree


def _label_map(report: TaxonomyReport, index: Mapping[Path, int]) -> dict[str, Any]:
    """Each node's top-level parent, their colours and, given label vectors, the map."""
    tops = {node[0]: position for position, node in enumerate(node for node in index if len(node) == 1)}
    groups = np.array([tops[node[0]] for node in index], dtype=int)
    positions = np.full((len(index), 2), np.nan)
    if report.label_vectors is not None:
        positions[[index[tuple(node)] for node in report.nodes]] = project(
            report.label_vectors, seed=report.seed
        )
    places = anchors(positions, np.where(np.isnan(positions[:, 0]), -1, groups), len(tops))
    view = {"points": map_coordinates(positions), "anchors": map_coordinates(places)}
    return {
        "group": groups.tolist(),
        "colours": colours(places),
        "view": None if report.label_vectors is None else view,
    }


def _cut_offs(curve: Coverage) -> list[tuple[int, int, CutOff | None, Score | None]]:
    """Each target, the rows that it takes to judge, and any cut-off with its accuracy."""
    found = [(target, curve.cut_off(target)) for target in TARGETS]
    met = sum(bool(cut and not cut.confidence) for _, cut in found)  # Only the highest of these is news.
    return [
        (target, least_rows(target), cut, share_of(cut.right, cut.rows) if cut else None)
        for target, cut in found[max(met - 1, 0) :]
    ]


def _coverage_chart(curve: Coverage, rows: int, noun: str) -> Chart:
    # The accuracy of the first handful of rows is noise, and would set the whole scale.
    steady = np.flatnonzero(curve.rows >= min(0.02 * rows + 4, rows))
    shown = steady[np.unique(np.linspace(0, len(steady) - 1, MAX_POINTS).round().astype(int))]
    return line_chart(
        curve.rows[shown] / rows,
        curve.right[shown] / curve.rows[shown],
        title="Accuracy of the rows answered",
        x_label="Share of rows answered, most confident first",
        summary=counted(rows, noun),
        interval=wilson(curve.right[shown], curve.rows[shown]),
    )
