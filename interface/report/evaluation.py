"""What the page says of a classifier's held-out rows or checks: scores, confusions and cut-offs."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import minmax_scale

from contrasort.algorithms.differences import wilson
from contrasort.configuration.taxonomy import Path, with_ancestors, write_paths
from contrasort.report.charts import MAX_POINTS, Chart, line_chart
from contrasort.report.data import TaxonomyReport
from contrasort.report.intervals import Score, f1_of, overall_scores, share_of
from contrasort.report.lettering import counted
from contrasort.report.outcomes import Coverage, CutOff, confusions, coverage, end_points, least_rows
from contrasort.report.projection import project
from contrasort.results.answers import label_of
from contrasort.steering.share_estimates import Membership

CONFUSIONS_SHOWN = 12
LEAST_ROWS = 5  # The fewest rows that a category's score may rest on.
TARGETS = (70, 80, 90, 95, 99)


def _matrices(report: TaxonomyReport) -> tuple[list[str], sparse.csr_matrix, sparse.csr_matrix]:
    """The categories, and the true and the predicted 0/1 matrices of (rows, categories)."""
    names = list(label_of(with_ancestors(map(tuple, chain(*report.truth, *report.predicted)))))
    members = Membership(names, nested=True)
    truth, predicted = (
        members(label_of(map(tuple, paths)) for paths in own) for own in (report.truth, report.predicted)
    )
    return names, truth, predicted


def category_scores(report: TaxonomyReport) -> dict[str, dict[str, Any]]:
    """Each category's F1, precision and recall with 95% intervals, where enough rows support them."""
    if not len(report.texts):
        return {}
    names, truth, predicted = _matrices(report)
    counts = [matrix.getnnz(axis=0).tolist() for matrix in (truth.multiply(predicted), truth, predicted)]
    scores = {}
    for name, both, true, given in zip(names, *counts, strict=True):
        found = {
            "f1": (true + given - both, f1_of(both, true, given)),
            "precision": (given, share_of(both, given)),
            "recall": (true, share_of(both, true)),
        }
        scores[name] = {
            key: np.round(score, 3).tolist() for key, (rows, score) in found.items() if rows >= LEAST_ROWS
        }
    return scores


def evaluation_of(report: TaxonomyReport) -> Mapping[str, Any] | None:
    """What `templates/evaluation.html` shows. None if no row was scored."""
    if not len(report.texts):
        return None
    truth, predicted = ([end_points(paths) for paths in own] for own in (report.truth, report.predicted))
    correct = np.array([right == given for right, given in zip(truth, predicted, strict=True)], dtype=float)
    confidence = np.nan_to_num(np.asarray(report.confidence, dtype=float)).clip(0, 1)
    curve = coverage(confidence, correct)
    return {
        "scores": overall_scores(*_matrices(report)[1:], confidence, seed=report.seed),
        "confused": confusions(truth, predicted)[:CONFUSIONS_SHOWN],
        "rows_labelled": Counter(chain.from_iterable(truth)),
        "coverage": _coverage_chart(curve, len(correct), report.scored_noun),
        "cut_offs": _cut_offs(curve),
        "several_labels": any(len(paths) > 1 for paths in chain(truth, predicted)),
    }


def label_map(report: TaxonomyReport) -> list[tuple[str, Path, float, float]]:
    """Each category's name, path and place in the unit square. Similar categories lie close together."""
    if report.label_vectors is None:
        return []
    places = minmax_scale(project(report.label_vectors, seed=report.seed)).round(4).tolist()
    return [
        (write_paths([node]), node, x, y)
        for node, (x, y) in zip(map(tuple, report.nodes), places, strict=True)
    ]


def _cut_offs(curve: Coverage) -> list[tuple[int, int, CutOff | None, Score | None]]:
    """Each target accuracy, the rows needed to judge it, and any cut-off that reaches it."""
    found = [(target, curve.cut_off(target)) for target in TARGETS]
    # Of the targets that need no cut-off, only the highest is worth showing.
    met = sum(bool(cut and not cut.confidence) for _, cut in found)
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
        title="Accuracy of the rows accepted",
        x_label="Share of rows accepted, most confident first",
        summary=f"Base: {counted(rows, noun)}",
        interval=wilson(curve.right[shown], curve.rows[shown]),
    )
