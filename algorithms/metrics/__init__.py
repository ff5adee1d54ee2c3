"""Scores as plain functions, and as local `evaluate` modules over the same functions."""

from typing import Any

from contrasort.algorithms.metrics.calibration import calibration_error
from contrasort.algorithms.metrics.clustering import clustering_scores
from contrasort.algorithms.metrics.hierarchical import hierarchical_scores, node_scores

__all__ = ["calibration_error", "clustering_scores", "hierarchical_scores", "load_metric", "node_scores"]


def load_metric(name: str) -> Any:
    """Return the `evaluate.Metric` called "clustering" or "hierarchical". It needs no network.

    Its `compute(predictions=, references=)` takes the same data and options as the plain function.
    """
    from contrasort.algorithms.metrics.modules import METRICS  # Importing evaluate takes seconds.

    if name not in METRICS:
        raise ValueError(f"No metric is named {name!r}. Found: {', '.join(METRICS)}.")
    return METRICS[name](keep_in_memory=True)
