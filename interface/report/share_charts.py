"""Charts of shares: of all groups side by side, and of one group over time or by a column's values."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from contrasort.algorithms.differences import wilson
from contrasort.files.facets import Facet
from contrasort.report.charts import Bar, BarChart, Chart, percent_mark, placed, ticks
from contrasort.report.lettering import counted, width, wrap
from contrasort.steering.findings import Finding
from contrasort.steering.shares import CHECKED, Share

MAX_BARS = 10
MAX_SLIDE_BARS = 12
_AXIS_EMS = 26
_WEEK = "week of "


@dataclass(frozen=True)
class Shares:
    """`hits` of the `totals` rows in each of a facet's bins belong to the group called `name`."""

    name: str
    facet: Facet
    hits: np.ndarray
    totals: np.ndarray
    noun: str

    @property
    def overall(self) -> float:
        return float(self.hits.sum() / self.totals.sum())

    @property
    def summary(self) -> str:
        return f"This group's share of {self.noun}s, by {self.facet.title}"

    @property
    def base(self) -> str:
        return f"Base: {counted(int(self.totals.sum()), self.noun)}"


@dataclass(frozen=True)
class ShareOverview:
    """The largest groups of one level, as a chart for a slide. `notes` give its base and method."""

    title: str
    level: int
    lines: list[tuple[list[str], Share]]
    ticks: list[tuple[float, str]]
    notes: list[str]


def share_overviews(shares: Sequence[Share], title: str, noun: str) -> list[ShareOverview]:
    """One for each level, since only the shares of one level add up."""
    charts = []
    for level in sorted({share.level for share in shares}):
        own = sorted((share for share in shares if share.level == level), key=lambda share: -share.share)
        shown, first = own[:MAX_SLIDE_BARS], own[0]
        notes = [first.describe_base(noun)]
        if len(shown) < len(own):
            notes[0] += f" The {len(shown)} largest of {len(own):,} groups."
        if first.low is None:
            notes.append("The model's own counts, which have not been checked.")
        else:
            corrected = f", corrected by {counted(first.checks, 'random check')}" * (first.basis == CHECKED)
            notes.append(f"Shares{corrected}. The lines are 95% intervals.")
        marks = _share_ticks(max(share.high or share.share for share in shown))
        lines = [(wrap(share.group.replace(" > ", " › "), 17, lines=2), share) for share in shown]
        ticks = [(float(mark), percent_mark(mark)) for mark in marks]
        charts.append(ShareOverview(wrap(title, 40)[0], level, lines, ticks, notes))
    return charts


def share_chart(shares: Shares, findings: Collection[Finding]) -> Chart | BarChart:
    """The values that `findings` name are marked, and a trend among them is drawn."""
    named = {finding.value for finding in findings}
    marked = np.array([value in named for value in shares.facet.values])
    for peak in (own for own in findings if own.period and own.value):
        marked |= _run_around(shares, peak)
    if shares.facet.kind == "time" and np.count_nonzero(shares.totals) > 1:
        return _over_time(shares, marked, next((found for found in findings if not found.value), None))
    return _by_value(shares, marked)


def _run_around(shares: Shares, peak: Finding) -> np.ndarray:
    """The fewest periods around a peak's highest that can hold the counts of its sentence."""
    top, periods = shares.facet.values.index(peak.value), np.arange(len(shares.totals))
    runs = ((periods >= start) & (periods < end) for start in range(top + 1) for end in periods[top:] + 1)
    holding = (run for run in runs if shares.hits @ run >= peak.rows and shares.totals @ run >= peak.total)
    return min(holding, key=lambda run: (run.sum(), -shares.hits @ run), default=periods == top)


def _over_time(shares: Shares, marked: np.ndarray, trend: Finding | None) -> Chart:
    periods = np.flatnonzero(shares.totals)
    hits, totals, marked = shares.hits[periods], shares.totals[periods], marked[periods]
    share, (low, high) = hits / totals, wilson(hits, totals)
    guide, label = np.full(len(periods), shares.overall), f"Overall {_percent(shares.overall)}"
    if trend:  # Level in the two stretches that its sentence counts.
        first = np.searchsorted(totals.cumsum(), trend.baseline_total).clip(max=len(periods) - 1)
        last = np.searchsorted(totals.cumsum(), totals.sum() - trend.total, "right").clip(
            max=len(periods) - 1
        )
        guide, label = np.interp(periods, periods[[first, last]], [trend.baseline, trend.share]), "Trend"
    # A period of a few rows, such as a month just begun, would set the whole scale. It is left to the band.
    steady = marked | (totals >= np.median(totals) / 4)
    y_ticks = _share_ticks(max(high[steady].max(), guide.max()))
    across = placed(periods, periods[0], periods[-1])

    def line(values: np.ndarray, kept: np.ndarray | None = None) -> list[tuple[float, float]]:
        points = list(zip(across, placed(values, y_ticks[-1], 0), strict=True))
        return points if kept is None else [points[index] for index in np.flatnonzero(kept)]

    names = [name.removeprefix(_WEEK) for name in shares.facet.values[periods[0] : periods[-1] + 1]]
    stride = math.ceil(len(names) * (max(map(width, names)) + 1.5) / _AXIS_EMS)
    return Chart(
        shares.name,
        shares.summary + ", weekly" * shares.facet.values[0].startswith(_WEEK),
        base=shares.base,
        x_label=wrap(shares.facet.title, _AXIS_EMS)[0],
        points=line(share, steady),
        x_ticks=list(zip(placed(np.arange(len(names)), 0, len(names) - 1), names, strict=True))[::stride],
        y_ticks=list(zip(placed(y_ticks, y_ticks[-1], 0), map(percent_mark, y_ticks), strict=True)),
        band=line(low) + line(high)[::-1],
        guide=line(guide),
        guide_label=label,
        marked=line(share, marked),
    )


def _by_value(shares: Shares, marked: np.ndarray) -> BarChart:
    filled = np.flatnonzero(shares.totals)
    shown = np.sort(filled[np.lexsort((-shares.totals[filled], ~marked[filled]))][:MAX_BARS])
    bars = [
        Bar(
            shares.facet.values[at],
            float(shares.hits[at] / shares.totals[at]),
            int(shares.totals[at]),
            bool(marked[at]),
        )
        for at in shown
    ]
    if shares.facet.kind == "category":
        rest = shares.facet.values[-1] if shares.facet.has_rest else None
        bars.sort(key=lambda bar: (bar.label == rest, -bar.share))
    marks = _share_ticks(max(shares.overall, *(bar.share for bar in bars)))
    if len(marks) > 4:  # The labels leave the axis little room.
        marks = (
            np.arange(math.ceil((len(marks) + 1) / 2)) * marks[2] if marks[-1] < 1 else np.array([0, 0.5, 1])
        )
    return BarChart(
        shares.name,
        shares.summary + (f" ({len(shown)} of {len(filled)} values)" if len(shown) < len(filled) else ""),
        base=shares.base,
        noun=shares.noun,
        bars=bars,
        overall=shares.overall,
        guide_label=f"Overall {_percent(shares.overall)}",
        x_ticks=[(float(mark), percent_mark(mark)) for mark in marks],
    )


def _share_ticks(highest: float) -> np.ndarray:
    return np.array(ticks(0, max(highest, 0.001)))


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.0995 else f"{share:.1%}"
