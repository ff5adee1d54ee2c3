"""Turns a classifier's last run into a report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from contrasort.algorithms.accuracy import Estimate
from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.configuration.taxonomy import (
    Path,
    Taxonomy,
    end_points,
    read_path,
)
from contrasort.files.examples import Suspect
from contrasort.files.facets import Facet
from contrasort.report import TaxonomyReport
from contrasort.report.notebook import InlineTaxonomyReport
from contrasort.steering.category_edits import Moves
from contrasort.steering.coding import Coding
from contrasort.steering.findings import Finding, Groups, find, finding_columns
from contrasort.steering.head_arrays import training_run
from contrasort.steering.observations import Observations
from contrasort.trainers.hgclr.run import HGCLRRun

_KEPT = ("texts", "truth", "predicted", "scores", "history", "facts", "notes", "seed", "has_own_validation")
_FEW_UNANSWERED = 0.1


def report_on(run: HGCLRRun, *, has_own_validation: bool) -> TaxonomyReport:
    return InlineTaxonomyReport(
        title="",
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
        notes=run.notes,
        seed=run.settings.seed,
        has_own_validation=has_own_validation,
    )


def bare_report(config: HGCLRConfig) -> TaxonomyReport:
    """The categories of a model that has not been scored as it now is."""
    run = training_run(config)
    facts = {"Encoder": config.encoder_name, "Preset": run["preset"], "Seed": str(run["seed"])}
    return InlineTaxonomyReport(
        title="",
        nodes=config.tree().nodes,
        support={},
        texts=[],
        truth=[],
        predicted=[],
        confidence=np.zeros(0),
        facts={name: value for name, value in facts.items() if value},
    )


def renamed_report(report: TaxonomyReport, moves: Moves) -> TaxonomyReport:
    """`report` under the new names of its categories."""

    def renamed(paths: Iterable[Path]) -> list[Path]:
        return [moves.get(path) or path for path in paths]

    return replace(
        report,
        nodes=Taxonomy(renamed(report.nodes)).nodes,
        support=dict(zip(renamed(report.support), report.support.values(), strict=True)),
        truth=list(map(renamed, report.truth)),
        predicted=list(map(renamed, report.predicted)),
        suspects=[
            replace(own, given=renamed(own.given), suggested=renamed(own.suggested))
            for own in report.suspects
        ],
        label_vectors=None,
    )


def evaluation_to_json(report: TaxonomyReport) -> dict[str, Any]:
    """What a folder keeps of a fit's report, for the commands that do not fit again."""
    return {name: getattr(report, name) for name in _KEPT} | {
        "support": list(report.support.items()),
        "confidence": report.confidence.round(4).tolist(),
        "suspects": list(map(asdict, report.suspects)),
    }


def evaluation_from_json(values: Mapping[str, Any], config: HGCLRConfig) -> TaxonomyReport:
    def paths(lists: Iterable[Sequence[str]]) -> list[Path]:
        return list(map(tuple, lists))

    return replace(
        bare_report(config),
        **{name: values[name] for name in _KEPT if name not in ("truth", "predicted")},
        truth=list(map(paths, values["truth"])),
        predicted=list(map(paths, values["predicted"])),
        support={tuple(path): count for path, count in values["support"]},
        confidence=np.array(values["confidence"]),
        suspects=[
            Suspect(**own | {name: paths(own[name]) for name in ("given", "suggested")})
            for own in values["suspects"]
        ],
    )


def _held_out_counts(report: TaxonomyReport, coding: Coding) -> bool:
    """Whether the held-out rows stand for the sheet, and outnumber its checks.

    Rows that were asked about are harder than the rest, and so is any part of them that is held out.
    """
    is_fair = report.has_own_validation or not coding.checks.ids or coding.guessed.mean() <= _FEW_UNANSWERED
    return is_fair and len(report.texts) > len(coding.counted)


def best_estimate(report: TaxonomyReport | None, coding: Coding) -> Estimate:
    """From held-out rows or from checks. Labels that are no person's, as a tree's, tell no accuracy."""
    if report and _held_out_counts(report, coding):
        pairs = zip(report.truth, report.predicted, strict=True)
        estimate = Estimate.of([set(truth) == set(given) for truth, given in pairs])
        is_persons = report.has_own_validation or coding.answered.sum() >= len(report.texts)
        if is_persons and not (estimate.needed and coding.guessed.any()):
            return replace(estimate, rows=int(coding.guessed.sum()), is_held_out=True)
    return coding.estimate()


def on_fair_rows(report: TaxonomyReport, coding: Coding, texts: Sequence[str]) -> TaxonomyReport:
    """`report`, scored on the checks unless its own held-out rows will do."""
    if _held_out_counts(report, coding):
        return report
    checks = coding.counted
    return replace(
        report,
        texts=[texts[own.row] for own in checks],
        truth=[list(map(read_path, coding.labels[own.row])) for own in checks],
        predicted=[list(map(read_path, own.guess.label)) for own in checks],
        confidence=np.array([own.guess.confidence for own in checks]),
        scores={},
        scored_noun="check",
    )


def find_in_categories(coding: Coding, facets: Sequence[Facet]) -> list[Finding]:
    """The differences by `facets` that are more than chance, in categories at every level."""
    if not facets:
        return []
    names = coding.members.names
    place = {name: at for at, name in enumerate(names)}
    groups = Groups(names, [place.get(name.rpartition(" > ")[0], -1) for name in names])
    seen = Observations.of(
        coding.indicators(), items=[item or "" for item in coding.items], units=coding.sources
    )
    return find(seen, groups, facets, noun="row" if coding.sources is None else "answer")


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
    taught, overruled = (run.facts.get(f"teacher_{name}") for name in ("rows", "overruled"))
    facts = {
        "Encoder": config.encoder_name,
        "Preset": config.training_run["preset"],
        "Rows": rows,
        "Teacher": taught
        and f"{taught:,} labels learnt" + f", of which {overruled:,} overruled" * bool(overruled),
        "Trained with": "; ".join(run.losses),
        "Contrastive stage": run.facts.get("contrastive_stage"),
        "Fine-tuning": run.facts.get("fine_tuning"),
        "Seed": str(run.settings.seed),
        "Hardware": config.training_run["hardware"],
    }
    return {name: value for name, value in facts.items() if value}
