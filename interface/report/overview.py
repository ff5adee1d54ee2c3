"""What the Overview shows: the shares, the findings, and how good the sorting is."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from contrasort.configuration.taxonomy import NONE
from contrasort.report.charts import training_charts
from contrasort.report.contents import Contents
from contrasort.report.data import TaxonomyReport
from contrasort.report.evaluation import evaluation_of, label_map
from contrasort.report.findings import findings_section
from contrasort.report.share_charts import share_overviews
from contrasort.steering.shares import UNCHECKED, Share

# A score's key, its heading and its meaning.
_SCORES = {
    "acc": ("ACC", "the share of items placed correctly, once each cluster is matched to one true label"),
    "nmi": ("NMI", "how much the clusters and the true labels tell about each other"),
    "ari": ("ARI", "agreement on which pairs belong together, where chance scores 0"),
    "micro_f1": ("Micro-F1", "F1 over all decisions, so large categories weigh most"),
    "macro_f1": ("Macro-F1", "the mean of each category's F1, so rare ones count equally"),
    "path_accuracy": ("Path accuracy", "the share of rows whose whole answer is right"),
    "calibration_error": (
        "Calibration error",
        "the mean gap between confidence and accuracy; lower is better",
    ),
}


def overview_of(contents: Contents) -> Mapping[str, Any]:
    """The context of `templates/overview.html`."""
    report, sorting = contents.report, contents.sorting
    shares = list(report.figures.shares) if report.figures else _counted_shares(contents)
    taxonomy = report if isinstance(report, TaxonomyReport) else None
    evaluation = evaluation_of(taxonomy) if taxonomy else None
    # With an estimate, the accuracy stands once, at the top.
    scored = evaluation["scores"] if evaluation else ()
    headline = [key for key in scored if not (key == "path_accuracy" and report.figures)]
    parents = {name.rpartition(" > ")[0] for name in sorting.groups} if sorting.nested else set()
    copies = contents.duplicate_of
    return {
        "report": report,
        "noun": contents.noun,
        "group_nouns": contents.group_nouns,
        "keys": sorting.keys,
        "total": len(contents.items),
        "sorted_rows": int(sorting.sorted_rows.sum()),
        "group_count": len(set(sorting.groups) - parents - {NONE}),
        "answers": int(sorting.answered.sum()),
        "doubts": len(sorting.doubts),
        "copies": None if copies is None else int((np.asarray(copies) >= 0).sum()),
        "shares": shares,
        "slides": share_overviews(shares, report.title, contents.noun),
        "findings": findings_section(contents),
        "taxonomy": taxonomy,
        "evaluation": evaluation,
        "label_map": label_map(taxonomy) if taxonomy else [],
        "headline_columns": {key: _SCORES[key] for key in headline},
        "score_columns": {key: _SCORES.get(key, (key, "")) for own in report.scores.values() for key in own},
        "training_charts": training_charts(report.history),
    }


def _counted_shares(contents: Contents) -> list[Share]:
    """Plain counts, for a report that was made from arrays."""
    sorting = contents.sorting
    base, sizes = int(sorting.sorted_rows.sum()), sorting.sizes

    def lineage(name: str) -> list[tuple[int, str]]:
        return [(-sizes[own], own) for own in sorting.with_parents([name])]

    facts = (None, None, UNCHECKED, base, len(contents.items) - base, 0, 0)
    return [
        Share(name, "", "", sizes[name], sizes[name] / base, *facts, len(lineage(name)), "")
        for name in (sorted(sorting.groups, key=lineage) if base else ())
    ]
