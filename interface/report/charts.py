"""The geometry of line charts, which the templates draw as SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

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


@dataclass(frozen=True)
class Chart:
    """Positions are percentages of the plot, from its top left corner."""

    title: str
    x_label: str
    summary: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(
    x: np.ndarray, y: np.ndarray, *, title: str, x_label: str, summary: str, fractions: bool = False
) -> Chart:
    """With `fractions`, both axes are marked in percent and end at 100."""
    x_ticks = ticks(0, 1) if fractions else ticks(0, max(x.max(), 4))
    y_ticks = ticks(min(y.min(), 0.9), 1) if fractions else ticks(y.min(), y.max())

    def across(value: float) -> float:
        return round(float(100 * (value - x_ticks[0]) / (x_ticks[-1] - x_ticks[0])), 2)

    def down(value: float) -> float:
        return round(float(100 * (y_ticks[-1] - value) / (y_ticks[-1] - y_ticks[0])), 2)

    def mark(value: float) -> str:
        return f"{100 * value:g}%" if fractions else f"{value:,.7g}"

    return Chart(
        title,
        x_label,
        summary,
        points=[(across(first), down(second)) for first, second in zip(x, y, strict=True)],
        x_ticks=[(across(tick), mark(tick)) for tick in x_ticks],
        y_ticks=[(down(tick), mark(tick)) for tick in y_ticks],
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
