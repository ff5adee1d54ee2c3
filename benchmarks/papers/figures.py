"""t-SNE figures, as the papers draw them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE

from benchmarks.data import sample
from contrasort.files.disk import atomic_file

_MOST_POINTS = 1000
_PANEL_INCHES = 2.6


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
    for axes, (title, panel) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        names, classes = np.unique(panel["classes"], return_inverse=True)
        colours = colormaps["tab10" if len(names) <= 10 else "tab20"]
        size = np.clip(3000 / len(classes), 3, 30)
        axes.scatter(*np.array(panel["points"]).T, c=colours(classes % colours.N), s=size, linewidths=0)
        axes.set(xticks=[], yticks=[])
        axes.set_title(title, fontsize=10)
    with atomic_file(path) as temporary:
        figure.savefig(temporary, format="png", dpi=100)
