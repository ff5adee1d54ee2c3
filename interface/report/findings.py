"""The section on what is rising, and where, which both reports share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from contrasort.files.facets import Facet
from contrasort.report.charts import BarChart, Chart
from contrasort.report.data import Report
from contrasort.report.page import require_length
from contrasort.report.share_charts import Shares, share_chart
from contrasort.steering.findings import Finding

FIRST_FINDINGS = 6
MAX_FINDINGS = 60
MAX_GROUPS = 30


@dataclass(frozen=True)
class Section:
    """What `templates/findings.html` shows.

    Attributes:
        first, folded: The findings that are drawn, of `total`.
        columns: Each facet, with a chart for each of the largest among `groups` groups.
        group_nouns: What one group is called, and several.
    """

    first: list[tuple[Finding, Chart | BarChart]]
    folded: list[tuple[Finding, Chart | BarChart]]
    total: int
    columns: list[tuple[Facet, list[Chart | BarChart]]]
    groups: int
    group_nouns: tuple[str, str]


def findings_section(
    report: Report,
    members: sparse.csr_matrix,
    names: Sequence[str],
    *,
    noun: str,
    group_nouns: tuple[str, str] = ("cluster", "clusters"),
    units: np.ndarray | None = None,
) -> Section | None:
    """None without facets. `members`, `names`, `noun` and `units` are what `find` was given."""
    if not report.facets:
        return None
    require_length(
        members.shape[0], noun, **{f"Facet {facet.column!r}": facet.codes for facet in report.facets}
    )
    rows = np.arange(members.shape[0])
    _, firsts, sources = np.unique(rows if units is None else units, return_index=True, return_inverse=True)
    gather = sparse.csr_matrix((np.ones(len(rows)), (sources, rows)), (len(firsts), len(rows)))
    members = sparse.csr_matrix(gather @ members > 0, dtype=np.int64)
    counts = {
        facet.column: (facet, *_count(facet.codes[firsts], len(facet.values), members))
        for facet in report.facets
    }

    def chart(group: int, column: str, findings: list[Finding]) -> Chart | BarChart:
        facet, hits, totals = counts[column]
        return share_chart(Shares(names[group], facet, hits[:, group], totals, noun), findings)

    about = defaultdict(list)
    for finding in report.findings:
        about[finding.group, finding.column].append(finding)
    drawn = [(found, chart(found.group, found.column, [found])) for found in report.findings[:MAX_FINDINGS]]
    sizes = np.asarray(members.sum(axis=0)).ravel()
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    columns = [
        (facet, [chart(group, column, about[group, column]) for group in ranked[:MAX_GROUPS] if totals.any()])
        for column, (facet, _, totals) in counts.items()
    ]
    first, folded = drawn[:FIRST_FINDINGS], drawn[FIRST_FINDINGS:]
    return Section(first, folded, len(report.findings), columns, len(ranked), group_nouns)


def _count(codes: np.ndarray, values: int, members: sparse.csr_matrix) -> tuple[np.ndarray, np.ndarray]:
    """(bins, groups) and (bins,): the rows of each bin, in each group and in any."""
    rows = np.flatnonzero((codes >= 0) & (members.getnnz(axis=1) > 0))
    shape = (values, members.shape[0])
    bins = sparse.csr_matrix((np.ones(len(rows), dtype=np.int64), (codes[rows], rows)), shape=shape)
    return (bins @ members).toarray(), bins.getnnz(axis=1)
