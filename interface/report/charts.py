"""The geometry of charts, which `templates/charts.html` draws as SVG."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from contrasort.report.lettering import width, wrap

MAX_POINTS = 200
# The Trainer logs these beside the losses; they describe the machine or the schedule, not the model.
_BOOKKEEPING = (
    "step",
    "epoch",
    "learning_rate",
    "grad_norm",
    "total_flos",
    "train_loss",
    "num_input_tokens_seen",
)
_TIMINGS = ("_runtime", "_per_second", "_time")


Points = Sequence[tuple[float, float]]
Ticks = Sequence[tuple[float, str]]


@dataclass(frozen=True)
class _Titled:
    title: str
    summary: str
    base: str = field(default="", kw_only=True)

    @property
    def heading(self) -> tuple[list[str], list[str]]:
        return wrap(self.title, 23, lines=3), wrap(self.summary, 31, lines=2)

    @property
    def file_name(self) -> str:
        return "-".join(re.findall(r"\w+", self.title.lower()))[:60] or "chart"


@dataclass(frozen=True, kw_only=True)
class Chart(_Titled):
    """A line. Positions are percentages of the plot, from its top left corner.

    Attributes:
        band: The outline of the line's interval.
        guide, guide_label: A dashed line to compare it with.
        marked: Points to draw attention to.
    """

    x_label: str
    points: Points
    x_ticks: Ticks
    y_ticks: Ticks
    band: Points = ()
    guide: Points = ()
    guide_label: str = ""
    marked: Points = ()


@dataclass(frozen=True)
class Bar:
    label: str
    share: float
    rows: int
    marked: bool

    @property
    def stretch(self) -> float:
        return 1.15 if self.marked else 1  # Marked labels are bold.

    @property
    def lines(self) -> list[str]:
        return wrap(self.label, 11 / self.stretch, lines=2)


@dataclass(frozen=True, kw_only=True)
class BarChart(_Titled):
    """Shares, against a dashed line at `overall`. The axis ends at the last of `x_ticks`."""

    noun: str
    bars: Sequence[Bar]
    overall: float
    guide_label: str
    x_ticks: Ticks

    @property
    def label_ems(self) -> float:
        return max(bar.stretch * width(line) for bar in self.bars for line in bar.lines)


def percent_mark(value: float) -> str:
    return f"{100 * value:g}%"


def placed(values: np.ndarray, start: float, end: float) -> list[float]:
    """As percentages of the way from `start` to `end`, and never beyond either."""
    return (100 * (np.asarray(values, dtype=float) - start) / (end - start)).clip(0, 100).round(2).tolist()


def line_chart(
    x: np.ndarray,
    y: np.ndarray,
    *,
    title: str,
    x_label: str,
    summary: str,
    interval: tuple[np.ndarray, np.ndarray] | None = None,
) -> Chart:
    """With an `interval` around `y`, both axes are shares, and end at 100%."""
    x_ticks = np.array(ticks(0, 1) if interval else ticks(0, max(x.max(), 4)))
    y_ticks = np.array(
        ticks(min(np.quantile(interval[0], 0.1), y.min(), 0.9), 1) if interval else ticks(y.min(), y.max())
    )
    mark = percent_mark if interval else "{:,.7g}".format
    across = placed(x, x_ticks[0], x_ticks[-1])

    def line(values: np.ndarray) -> list[tuple[float, float]]:
        return list(zip(across, placed(values, y_ticks[-1], y_ticks[0]), strict=True))

    return Chart(
        title,
        summary,
        x_label=x_label,
        points=line(y),
        x_ticks=list(zip(placed(x_ticks, x_ticks[0], x_ticks[-1]), map(mark, x_ticks), strict=True)),
        y_ticks=list(zip(placed(y_ticks, y_ticks[-1], y_ticks[0]), map(mark, y_ticks), strict=True)),
        band=line(interval[0]) + line(interval[1])[::-1] if interval else (),
    )


def ticks(low: float, high: float) -> list[float]:
    """Round, evenly spaced values that cover the range."""
    if high - low <= 1e-6 * abs(high) + 1e-12:
        margin = abs(high) / 10 if abs(high) > 1e-12 else 1
        low, high = low - margin, high + margin
    power = 10 ** math.floor(math.log10((high - low) / 5))
    stride = next(power * size for size in (1, 2, 5, 10) if power * size * 5.0001 >= high - low)
    first, last = math.floor(low / stride + 1e-9), math.ceil(high / stride - 1e-9)
    return [index * stride for index in range(first, last + 1)]


def training_charts(history: Sequence[Mapping[str, float]]) -> list[Chart]:
    """One chart for each logged term. Where the step count starts again, a later stage follows on."""
    series: dict[str, list[tuple[float, float]]] = {}
    offset = previous = 0.0
    for position, row in enumerate(history, start=1):
        step = row.get("step", position)
        if step < previous:
            offset += previous
        previous = step
        for name, value in row.items():
            wanted = name not in _BOOKKEEPING and not name.endswith(_TIMINGS)
            if wanted and isinstance(value, Real) and math.isfinite(value):
                series.setdefault(name, []).append((offset + step, float(value)))

    charts = []
    for name in sorted(series, key=lambda name: name != "loss"):
        points = np.array(series[name])
        summary = f"{points[0, 1]:.3g} → {points[-1, 1]:.3g}" if len(points) > 1 else f"{points[0, 1]:.3g}"
        if len(points) > MAX_POINTS:
            points = np.array([part.mean(axis=0) for part in np.array_split(points, MAX_POINTS)])
        title = name.replace("eval_", "validation ").replace("_", " ").capitalize().replace(" f1", " F1")
        charts.append(line_chart(points[:, 0], points[:, 1], title=title, x_label="Step", summary=summary))
    return charts
