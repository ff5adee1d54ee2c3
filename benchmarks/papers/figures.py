"""t-SNE figures, as the papers draw them, and curves of training."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from benchmarks.data import sample
from benchmarks.manual.rows import Rows, title
from benchmarks.results import Row
from contrasort.files.disk import atomic_file

_MOST_POINTS = 1000
_PANEL_INCHES = 2.6
_LINE_COLOURS = ("#2560b8", "#b4690e", "#2f8a5b", "#8a4fb5")


def layout(vectors: np.ndarray, classes: Sequence[Any]) -> dict[str, Any]:
    """A sample of `vectors` in the plane, with its classes, as values that a row of results can hold."""
    chosen = sample(len(vectors), _MOST_POINTS)
    perplexity = min(30, (len(chosen) - 1) / 4)
    points = TSNE(perplexity=perplexity, random_state=0).fit_transform(vectors[chosen])
    return {
        "points": points.astype(float).round(2).tolist(),
        "classes": [str(classes[row]) for row in chosen],
    }


def draw(path: Path, panels: Mapping[str, dict[str, Any]]) -> None:
    """Draw layouts side by side under their titles, with a colour for each class."""
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure(figsize=(_PANEL_INCHES * len(panels), _PANEL_INCHES + 0.3), layout="constrained")
    for axes, (heading, panel) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        names, classes = np.unique(panel["classes"], return_inverse=True)
        colours = colormaps["tab10" if len(names) <= 10 else "tab20"]
        size = np.clip(3000 / len(classes), 3, 30)
        axes.scatter(*np.array(panel["points"]).T, c=colours(classes % colours.N), s=size, linewidths=0)
        axes.set(xticks=[], yticks=[])
        axes.set_title(heading, fontsize=10)
    with atomic_file(path) as temporary:
        figure.savefig(temporary, format="png", dpi=100)


def draw_curves(path: Path, rows: Sequence[Row], published: Mapping[str, Row]) -> None:
    """ACC against steps: a panel a set, a line a method, and the paper's figure."""
    from matplotlib.figure import Figure

    names, figure = Rows(rows).distinct("dataset"), Figure(figsize=(9, 3.4), layout="constrained")
    colours = dict(zip(Rows(rows).distinct("method"), cycle(_LINE_COLOURS)))
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False, sharey=True)[0], names, strict=True):
        own = Rows(rows).where(dataset=name)
        steps = sorted(own.distinct("case"))
        for method, line in own.by_method().items():
            marks = line.distinct("case")
            means = [100 * line.where(case=step).mean("acc") for step in marks]
            axes.plot(marks, means, "o-", color=colours[method], label=method)
        axes.axhline(
            100 * published[name]["acc"], color="#8a9299", linestyle="--", label="The paper's figure"
        )
        axes.set(xlabel="Steps", xticks=sorted({0, *steps[-3:]}))
        axes.set_title(title(name), loc="left", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="#e2e3e2")
    figure.axes[0].set_ylabel("ACC of k-means, %")
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.legend(handles=list(lines.values()), frameon=False, loc="outside lower center", ncols=2)
    with atomic_file(path) as temporary:
        figure.savefig(temporary, format="png", dpi=100)
