"""Turns a classifier's last run into a report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from contrasort.configuration.taxonomy import end_points, with_ancestors, write_paths
from contrasort.files.facets import Facet
from contrasort.modeling.path_scoring import Answer
from contrasort.report import TaxonomyReport
from contrasort.steering.findings import Finding, find, finding_columns
from contrasort.trainers.hgclr.run import HGCLRRun

BY_NAMES = "The rows were sorted by the names alone. Without labels, nothing tells how many are right."


def report_on(run: HGCLRRun, title: str, sheet: Sequence[Answer] | None) -> TaxonomyReport:
    """`sheet` holds the answers for every row, if only some were labelled."""
    return TaxonomyReport(
        title=title,
        nodes=run.model.config.tree().nodes,
        support=run.train.support(),
        texts=run.validation.texts,
        truth=run.validation.paths,
        predicted=[end_points(answer.paths) for answer in run.answers],
        confidence=np.array([answer.confidence for answer in run.answers]),
        suspects=run.suspects,
        label_vectors=run.label_vectors,
        kept_tokens=run.kept_tokens,
        scores=run.scores,
        history=run.history,
        facts=_facts(run),
        notes=[*run.notes, *[BY_NAMES] * (not run.answers and not run.train)],
        seed=run.settings.seed,
        estimate=run.estimate,
        sorted_rows=(sheet and Counter(node for answer in sheet for node in with_ancestors(answer.paths)))
        or None,
    )


def with_findings(report: TaxonomyReport, facets: Sequence[Facet], sheet: Sequence[Answer]) -> TaxonomyReport:
    """`report` with what is more than chance among the categories that the model gives to the `sheet`."""
    place = {node: index for index, node in enumerate(report.nodes)}
    own = [sorted(place[node] for node in with_ancestors(answer.paths)) for answer in sheet]
    nodes, edges = [*chain(*own)], np.cumsum([0, *map(len, own)])
    members = sparse.csr_matrix((np.ones(len(nodes)), nodes, edges), (len(sheet), len(place)))
    names, parents = [write_paths([node]) for node in place], [place.get(node[:-1], -1) for node in place]
    found = find(members, names, facets, parents=parents)
    return replace(
        report, facets=facets, findings=found, sorted_paths=[end_points(own.paths) for own in sheet]
    )


def category_findings(findings: Sequence[Finding]) -> dict[str, list[Any]]:
    """The columns of a taxonomy's `findings.csv`."""
    columns = finding_columns(findings, group_columns=("node", "label"))
    del columns["node"]
    return columns


def _facts(run: HGCLRRun) -> dict[str, str]:
    config = run.model.config
    rows = f"{len(run.train):,} distinct rows to train, and {len(run.validation):,} held out"
    if run.facts.get("refitted_on_validation"):
        rows += "; once scored, the model was refitted on both"
    if "unlabelled_rows" in run.facts:
        rows = f"{len(run.train):,} labelled and {run.facts['unlabelled_rows']:,} unlabelled"
    facts = {
        "Encoder": config.encoder_name,
        "Preset": config.training_run["preset"],
        "Rows": rows,
        "Held out": run.facts.get("held_out"),
        "Trained with": "; ".join(run.losses),
        "Contrastive stage": run.facts.get("contrastive_stage"),
        "Fine-tuning": run.facts.get("fine_tuning"),
        "Seed": str(run.settings.seed),
        "Hardware": config.training_run["hardware"],
    }
    return {name: value for name, value in facts.items() if value}
