"""Findings: significant trends, peaks and segment differences in the groups' shares."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from contrasort.algorithms.claims import Claim, along_numbers, in_categories
from contrasort.algorithms.differences import LEVEL, q_values, ratio_interval
from contrasort.algorithms.echoes import Tally, discoveries
from contrasort.algorithms.mix import beyond_the_mix
from contrasort.algorithms.over_time import over_time, peak_days, widened
from contrasort.files.facets import Facet
from contrasort.files.periods import stretch, stretch_of_days
from contrasort.steering.observations import Observations
from contrasort.steering.sentences import Count, Wording

_FEWEST_ROWS = 5  # A smaller group is rarely significant, and testing it costs the others power.


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One group's trend or peak over a column of dates, or its share in one value of another column.

    Attributes:
        group: An index among the groups that were compared.
        value: One of the column's `Facet.values`: for a peak, its highest period; for a trend, "".
        rows, total: The group's rows and all rows with that value, in the peak, or in a trend's last stretch.
        baseline_rows, baseline_total: The same for all other rows, or for a trend's first stretch.
        share, baseline: `rows / total` and `baseline_rows / baseline_total`.
        ratio, low, high: `share` over `baseline`, and its 95% interval. Over a baseline of 0, `ratio` and
            `high` are infinite.
        q_value: The least false discovery rate at which it would be reported.
        sentence: The counts, for a reader.
        period, baseline_period: For dates, the stretches that were counted.
        level: "broad" for a group of several clusters.
    """

    group: int
    name: str
    column: str
    value: str
    direction: Literal["rising", "falling", "more", "fewer"]
    rows: int
    share: float
    baseline: float
    ratio: float
    low: float
    high: float
    q_value: float
    sentence: str
    total: int
    baseline_rows: int
    baseline_total: int
    period: str = ""
    baseline_period: str = ""
    level: str = ""


@dataclass(frozen=True)
class Groups:
    """Group names, each group's parent index (or -1), and how many groups at the end are broad ones."""

    names: Sequence[str]
    parents: Sequence[int] = ()
    broad: int = 0


def find(seen: Observations, groups: Groups, facets: Sequence[Facet], *, noun: str = "row") -> list[Finding]:
    """The findings that survive false-discovery control at 5% over all `facets`, the strongest first.

    Args:
        noun: The word for a row in the findings' sentences.
    """
    # Split the error budget by column, not by test, or sixty regions would drown the trends over time.
    columns = [facet.column for facet in facets]
    weights = [(2 if facet.kind == "time" else 1) / columns.count(facet.column) for facet in facets]
    found = [
        (
            claim.p_value / claim.weight * sum(weights) / weight,
            abs(claim.deviance) / claim.dispersion,
            finding,
        )
        for facet, weight in zip(facets, weights, strict=True)
        for claim, finding in _in_column(seen, groups, facet, facets, noun)
    ]
    found.sort(key=lambda own: -own[1])
    overall = q_values([scaled for scaled, _, _ in found]).tolist()
    return [
        replace(finding, q_value=max(q_value, finding.q_value))
        for (_, _, finding), q_value in zip(found, overall, strict=True)
        if q_value <= LEVEL
    ]


def finding_columns(
    findings: Sequence[Finding], *, group_columns: tuple[str, str] = ("cluster", "cluster_name")
) -> dict[str, list[Any]]:
    """The columns of `findings.csv`. `group_columns` are what it calls a group's number and name."""
    titles = dict(zip(("group", "name"), group_columns, strict=True))
    findings = [replace(own, group=-1) if own.level else own for own in findings]
    columns = {field.name: [getattr(own, field.name) for own in findings] for field in fields(Finding)}
    return {
        titles.get(name, name): [float(f"{cell:.4g}") if isinstance(cell, float) else cell for cell in cells]
        for name, cells in columns.items()
    }


def _tested_groups(members: sparse.csr_matrix, parents: Sequence[int]) -> tuple[list[int], list[set[int]]]:
    """The groups that are worth testing, and each one's ancestors as indices among those."""
    sizes = members.getnnz(axis=0)
    repeats = {
        parent for child, parent in enumerate(parents) if parent >= 0 and sizes[parent] == sizes[child]
    }
    worthy = np.flatnonzero((sizes >= _FEWEST_ROWS) & (sizes < members.shape[0])).tolist()
    index = {group: at for at, group in enumerate(own for own in worthy if own not in repeats)}

    def above(group: int) -> Iterator[int]:
        while parents and (group := parents[group]) >= 0:
            yield group

    return list(index), [{index[own] for own in above(group) if own in index} for group in index]


def _claims(tally: Tally, facet: Facet) -> Iterator[Claim]:
    if facet.kind == "time":
        return over_time(tally.hits, tally.totals)
    if facet.kind == "number":
        return along_numbers(tally.hits, tally.totals)
    return in_categories(tally.hits, tally.totals, has_rest=facet.has_rest)


def _in_column(
    seen: Observations, groups: Groups, facet: Facet, facets: Sequence[Facet], noun: str
) -> Iterator[tuple[Claim, Finding]]:
    """The findings that pass false-discovery control within one column, with their q-values there."""
    codes = facet.codes[seen.rows]
    once = seen.without_copies(codes)
    members = seen.members[once]
    tested, ancestors = _tested_groups(members, groups.parents)
    if not tested or np.ptp(codes[once]) == 0:
        return
    tally = Tally(members[:, tested], codes[once], len(facet.values))
    hits, totals = seen.counts(codes, len(facet.values))
    # Other columns are possible confounders, but two date columns would only explain each other away.
    rivals = [own for own in facets if own is not facet and not own.kind == facet.kind == "time"]
    others, by_group = [own.codes[seen.rows[once]] for own in rivals], seen.members.tocsc()

    def doubt(claim: Claim) -> float:
        """The larger p-value of two retests: with duplicates included, and stratified by other columns."""
        group = tested[claim.group]
        member = by_group[:, [group]].toarray()[once, 0]
        return max(claim.retest(hits[group], totals), beyond_the_mix(claim, member, codes[once], others))

    for claim, q_value in discoveries(_claims(tally, facet), tally, ancestors, doubt):
        group, known = tested[claim.group], codes >= 0
        member, level = (
            by_group[:, [group]].toarray()[:, 0] > 0,
            "broad" * (group >= len(groups.names) - groups.broad),
        )
        sides, during = [known & bins[codes] for bins in (claim.inside, claim.outside)], ["", ""]
        if facet.kind == "time" and facet.positions is not None:
            days = facet.positions[seen.rows]
            during = [_stretch(facet, codes[side], days[side]) for side in sides]
            near = widened(claim.inside)[codes[once]] if claim.shape == "peak" else None
            if near is not None and (ends := peak_days(days[once], member[once], sides[0][once], near)):
                narrow = (days >= ends[0]) & (days <= ends[1])
                sides, during[0] = [narrow, known & ~narrow], stretch_of_days(*ends)
        counts = [Count(int(member[side].sum()), int(side.sum())) for side in sides]
        if claim.shape == "value" or (counts[0].share - counts[1].share) * claim.deviance > 0:
            name = f"{'The broad group ' * bool(level)}“{groups.names[group]}”"
            top = np.where(claim.inside, hits[group] / np.maximum(totals, 1), -1).argmax()
            own = _described(claim, Wording(name, noun, facet.column, *counts), facet, int(top), *during)
            yield claim, Finding(group=group, name=groups.names[group], q_value=q_value, level=level, **own)


def _stretch(facet: Facet, codes: np.ndarray, days: np.ndarray) -> str:
    return stretch(facet.values[codes.min()], facet.values[codes.max()], int(days.min()), int(days.max()))


def _described(claim: Claim, said: Wording, facet: Facet, top: int, last: str, first: str) -> dict[str, Any]:
    """A finding's counts and wording. `last` and `first` describe the periods that are compared."""
    count, baseline = said.count, said.baseline
    is_more = count.share > baseline.share
    fields = {"value": facet.values[top], "direction": "more" if is_more else "fewer"}
    if claim.shape == "value":
        fields["sentence"] = said.difference(facet.values[top], is_option=facet.is_option, lean=claim.lean)
    elif claim.shape == "peak":
        fields["sentence"] = said.peak(last)
    else:
        fields = {"value": "", "direction": "rising" if is_more else "falling"}
        fields |= {"baseline_period": first.partition(" ")[2], "sentence": said.trend(last, first)}
    effective = (own / claim.dispersion for own in (count.rows, count.total, baseline.rows, baseline.total))
    return {
        **fields,
        **dict(zip(("low", "high"), ratio_interval(*effective), strict=True)),
        "column": facet.column,
        "period": last.partition(" ")[2],
        "rows": count.rows,
        "total": count.total,
        "baseline_rows": baseline.rows,
        "baseline_total": baseline.total,
        "share": count.share,
        "baseline": baseline.share,
        "ratio": count.share / baseline.share if baseline.rows else math.inf,
    }
