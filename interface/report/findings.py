"""The Overview's section on what is rising, and where."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from contrasort.algorithms.geometry import one_hot
from contrasort.files.facets import Facet
from contrasort.report.charts import BarChart, Chart
from contrasort.report.contents import Contents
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
        columns: Each facet, with a chart for each of the largest groups. There are `groups` with rows.
    """

    first: list[Drawn]
    folded: list[Drawn]
    total: int
    columns: list[tuple[Facet, list[Chart | BarChart]]]
    groups: int


def findings_section(contents: Contents) -> Section | None:
    """None if there is no column to compare the groups by."""
    report, sorting = contents.report, contents.sorting
    if not report.facets:
        return None
    members, names = sorting.members(), list(sorting.groups)
    place = {(False, name): at for at, name in enumerate(names)}
    for broad in sorting.broader[-1:]:
        inside = one_hot(broad.groups, len(broad.names))
        place |= {(True, name): at for at, name in enumerate(broad.names, len(names))}
        members, names = sparse.hstack([members, inside], "csr"), [*names, *broad.names]
    seen = Observations.of(members, units=report.sources)
    counts = {facet: seen.counts(facet.codes[seen.rows], len(facet.values)) for facet in report.facets}
    noun = contents.noun if report.sources is None else "answer"

    def chart(group: int, facet: Facet, findings: list[Finding]) -> Chart | BarChart:
        hits, totals = counts[facet]
        return share_chart(Shares(names[group], facet, hits[group], totals, noun), findings)

    about, drawn = defaultdict(list), list[Drawn]()
    for finding in report.findings:
        if (group := place.get((bool(finding.level), finding.name))) is None:
            continue  # A classifier of photos has no broad level.
        facet = next(own for own in report.facets if _is_about(finding, own))
        about[group, facet].append(finding)
        if len(drawn) < MAX_FINDINGS:
            drawn.append((finding, facet, chart(group, facet, [finding])))
    sizes = seen.members.getnnz(axis=0)[: len(sorting.groups)]
    ranked = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist()
    columns = [
        (facet, [chart(group, facet, about[group, facet]) for group in ranked[:MAX_GROUPS] if totals.any()])
        for facet, (_, totals) in counts.items()
    ]
    total = sum(map(len, about.values()))
    return Section(drawn[:FIRST_FINDINGS], drawn[FIRST_FINDINGS:], total, columns, len(ranked))


def _is_about(finding: Finding, facet: Facet) -> bool:
    return facet.column == finding.column and (not facet.is_option or facet.values[0] == finding.value)
