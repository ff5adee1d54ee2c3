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
from contrasort.steering.observations import Observations

FIRST_FINDINGS = 6
MAX_FINDINGS = 60
MAX_GROUPS = 30
Drawn = tuple[Finding, Facet, Chart | BarChart]


@dataclass(frozen=True)
class Section:
    """What `templates/findings.html` shows.

    Attributes:
        first, folded: The findings that are drawn, of `total`.
        columns: Each facet, with a chart for each of the largest among `groups` groups.
        group_nouns: What one group is called, and several.
    """

    first: list[Drawn]
    folded: list[Drawn]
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
    broad: int = 0,
) -> Section | None:
    """None without facets. The other arguments are what the findings were found from."""
    if not report.facets:
        return None
    require_length(
        members.shape[0], noun, **{f"Facet {facet.column!r}": facet.codes for facet in report.facets}
    )
    seen = Observations.of(members, units=units)
    counts = {facet: seen.counts(facet.codes[seen.rows], len(facet.values)) for facet in report.facets}

    def chart(group: int, facet: Facet, findings: list[Finding]) -> Chart | BarChart:
        hits, totals = counts[facet]
        return share_chart(Shares(names[group], facet, hits[group], totals, noun), findings)

    about, drawn = defaultdict(list), list[Drawn]()
    for finding in report.findings:
        facet = next(own for own in report.facets if _is_about(finding, own))
        about[finding.group, facet].append(finding)
        if len(drawn) < MAX_FINDINGS:
            drawn.append((finding, facet, chart(finding.group, facet, [finding])))
    sizes = seen.members.getnnz(axis=0)[: len(names) - broad]
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    columns = [
        (facet, [chart(group, facet, about[group, facet]) for group in ranked[:MAX_GROUPS] if totals.any()])
        for facet, (_, totals) in counts.items()
    ]
    first, folded = drawn[:FIRST_FINDINGS], drawn[FIRST_FINDINGS:]
    return Section(first, folded, len(report.findings), columns, len(ranked), group_nouns)


def _is_about(finding: Finding, facet: Facet) -> bool:
    return facet.column == finding.column and (not facet.is_option or facet.values[0] == finding.value)
