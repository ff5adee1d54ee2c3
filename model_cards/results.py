"""A run's scores, as a table for people and as `model-index` entries for the Hub."""

import math
from collections.abc import Mapping
from typing import Any

MODEL_ROW = "This model"
_METRICS = {
    "acc": "ACC",
    "nmi": "NMI",
    "ari": "ARI",
    "micro_f1": "Micro-F1",
    "macro_f1": "Macro-F1",
    "path_accuracy": "Whole paths right",
    "calibration_error": "Calibration error",
}

Scores = Mapping[str, Mapping[str, float]]


def _known(scores: Mapping[str, Any]) -> dict[str, float]:
    return {name: scores[name] for name in _METRICS if math.isfinite(scores.get(name, math.nan))}


def score_table(scores: Scores) -> list[list[str]]:
    """A header and a row for each of `scores`, in per cent: the model, its stages, then the baseline."""
    rows = {row: _known(scores[row]) for row in sorted(scores, key=_place) if _known(scores[row])}
    metrics = [name for name in _METRICS if any(name in values for values in rows.values())]
    body = [
        [row, *(f"{100 * values[name]:.1f}" if name in values else "" for name in metrics)]
        for row, values in rows.items()
    ]
    return [["", *(_METRICS[name] for name in metrics)], *body] if body else []


def format_scores(scores: Scores) -> list[str]:
    """The same for a terminal: a line for each of `scores`, in their own order."""
    return [
        f"{row}: "
        + ", ".join(f"{_METRICS[name]} {100 * value:.1f}" for name, value in _known(values).items())
        for row, values in scores.items()
    ]


def _place(row: str) -> tuple[bool, bool, str]:
    return row != MODEL_ROW, "untrained" in row, row


def model_index(run: Mapping[str, Any], *, name: str, task: Mapping[str, str], split: str) -> list[Any]:
    """The model's own scores on `split`, and on any test set; empty if it has none."""
    dataset = run.get("dataset")
    splits = {split: run.get("scores", {}).get(MODEL_ROW, {}), "test": run.get("test_scores", {})}
    results = [
        {
            "task": dict(task),
            "dataset": {"type": dataset or "private", "name": dataset or "Unpublished data", "split": part},
            "metrics": [
                {"type": metric, "name": _METRICS[metric], "value": round(float(value), 4)}
                for metric, value in _known(scores).items()
            ],
        }
        for part, scores in splits.items()
        if _known(scores)
    ]
    return [{"name": name, "results": results}] if results else []
