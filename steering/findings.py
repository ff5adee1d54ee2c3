"""What is rising, and where: the differences among groups that are more than chance."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np
from scipy import sparse

from contrasort.algorithms.claims import Claim, along_numbers, in_categories, over_time
from contrasort.algorithms.differences import LEVEL, q_values, ratio_interval
from contrasort.algorithms.echoes import Tally, discoveries
from contrasort.files.facets import Facet
from contrasort.steering.sentences import Wording

_FEWEST_ROWS = 5  # A smaller group could hardly pass, and would use up the others' chances.
_MOST_POINTS = 1000


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One group's trend over a column of dates, or its share in one value of another column.

    Attributes:
        group: A cluster's id, or a category's index among the taxonomy's nodes.
        value: One of the column's `Facet.values`; "" for a trend.
        rows: The group's rows that it rests on.
        share, baseline: The group's share of that value's rows, and of all others; for a trend, its fitted
            share at the last date, and at the first. Where the fit misses those, the last and first periods'.
        ratio, low, high: `share` over `baseline`, and its 95% interval. Over a baseline of 0, `ratio` and
            `high` are infinite.
        q_value: The least false discovery rate at which it would be reported.
        sentence: All of that, for a reader.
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


def find(
    members: sparse.csr_matrix,
    names: Sequence[str],
    facets: Sequence[Facet],
    *,
    noun: str = "row",
    units: np.ndarray | None = None,
    parents: Sequence[int] | None = None,
) -> list[Finding]:
    """The findings that survive false-discovery control at 5% over all `facets`, the strongest first.

    Args:
        members: (rows, groups), of 0 and 1. Groups may overlap, and a row in none is left out.
        noun: What shares are of, in sentences. With `units`, that is a source row.
        units: (rows,); each row's source row. These are then counted, once in each group that they mention.
        parents: Each group's parent, or -1.
    """
    members = sparse.csr_matrix(members > 0, dtype=np.int64)
    rows = np.arange(members.shape[0])
    if units is not None:
        _, firsts, sources = np.unique(units, return_index=True, return_inverse=True)
        gather = sparse.csr_matrix((np.ones(len(rows)), (sources, rows)), (len(firsts), len(rows)))
        members, rows = sparse.csr_matrix(gather @ members > 0, dtype=np.int64), firsts
    grouped = members.getnnz(axis=1) > 0
    members, rows = members[grouped], rows[grouped]
    lineage = [-1] * len(names) if parents is None else list(parents)
    # Columns are weighted, not tests, or sixty regions would drown the trends, which matter most.
    weights = [2 if facet.kind == "time" else 1 for facet in facets]
    found = [
        (claim.p_value / claim.weight * sum(weights) / weight, abs(claim.deviance), finding)
        for facet, weight in zip(facets, weights, strict=True)
        for claim, finding in _in_column(members, rows, facet, names, lineage, noun)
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
        while (group := parents[group]) >= 0:
            yield group

    return list(index), [{index[own] for own in above(group) if own in index} for group in index]


def _tally(
    members: sparse.csr_matrix, rows: np.ndarray, facet: Facet
) -> tuple[Tally, np.ndarray, Iterator[Claim]]:
    """The counts at a column's points, each point's bin, and the claims to weigh."""
    codes = facet.codes[rows].astype(np.int64)
    if facet.kind == "time" and facet.positions is not None:
        days = facet.positions[rows] - facet.positions[rows].min()
        steps = (days // math.ceil((days.max() + 1) / _MOST_POINTS)).astype(np.int64)
        _, firsts, points = np.unique(codes * _MOST_POINTS + steps, return_index=True, return_inverse=True)
        tally, bins = Tally(members, points, len(firsts)), codes[firsts]
        return (
            tally,
            bins,
            over_time(tally.hits, tally.totals, np.bincount(points, days) / tally.totals, bins),
        )
    tally, bins = Tally(members, codes, len(facet.values)), np.arange(len(facet.values))
    if facet.kind == "number":
        return tally, bins, along_numbers(tally.hits, tally.totals)
    return tally, bins, in_categories(tally.hits, tally.totals, has_rest=facet.has_rest)


def _in_column(
    members: sparse.csr_matrix,
    rows: np.ndarray,
    facet: Facet,
    names: Sequence[str],
    parents: Sequence[int],
    noun: str,
) -> Iterator[tuple[Claim, Finding]]:
    """What survives within one column, with its q-value there. `rows` are those of `members` in `facet`."""
    known = facet.codes[rows] >= 0
    members, rows = members[known], rows[known]
    groups, ancestors = _tested_groups(members, parents)
    if not groups or np.ptp(facet.codes[rows]) == 0:
        return
    tally, bins, claims = _tally(members[:, groups], rows, facet)
    for claim, q_value in discoveries(claims, tally, ancestors):
        group, hits = groups[claim.group], tally.hits[claim.group]
        direction: Literal["rising", "falling", "more", "fewer"]
        if claim.value < 0 and (trend := claim.trend):
            inside, value = claim.used, ""
            said = Wording(names[group], noun, trend.end, trend.start, trend.low, trend.high)
            direction = "rising" if said.share > said.baseline else "falling"
            sentence = said.trend(
                *([facet.values[bins[point]] for point in end] for end in (trend.first, trend.last))
            )
        else:
            inside, value = bins == claim.value, facet.values[claim.value]
            counts = [float(own[side].sum()) for side in (inside, ~inside) for own in (hits, tally.totals)]
            said = Wording(
                names[group], noun, counts[0] / counts[1], counts[2] / counts[3], *ratio_interval(*counts)
            )
            direction = "more" if said.share > said.baseline else "fewer"
            sentence = (
                said.burst(value)
                if facet.kind == "time"
                else said.difference(facet.column, value, claim.lean)
            )
        finding = Finding(
            group=group,
            name=names[group],
            column=facet.column,
            value=value,
            direction=direction,
            rows=int(hits[inside].sum()),
            share=said.share,
            baseline=said.baseline,
            ratio=said.share / said.baseline if said.baseline else math.inf,
            low=said.low,
            high=said.high,
            q_value=q_value,
            sentence=sentence,
        )
        yield claim, finding
