"""SCCL with the paper's encoder and augmenter: its scores along the way, with each loss and with both."""

from collections.abc import Iterator
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
from transformers import TrainerCallback

from benchmarks.data import load_texts
from benchmarks.papers.figures import draw_curves
from benchmarks.papers.sccl import OBJECTIVES, SHORT_CONFIG, SHORT_HEAD_RATE, SHORT_TRAINING
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import QUICK_ROWS
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import kmeans
from contrasort.inference.text_embedding import embed_tokens
from contrasort.runtime.processes import default_device
from contrasort.trainers.arguments import has_bf16
from contrasort.trainers.sccl import finetuning
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

# The paper's ACC, after 3,000 steps of 400.
PUBLISHED = {"tweet": 0.782, "googlenews-t": 0.758}
BOTH = OBJECTIVES["joint"]
_OBJECTIVES = {title: objective for objective, title in OBJECTIVES.items() if objective != "sequential"}


def _options(plan: Plan, objective: str) -> dict[str, Any]:
    if plan.size == "whole":
        return {"config": {"objective": objective}}
    config = {"objective": objective} | SHORT_CONFIG
    training = SHORT_TRAINING | {"bf16": has_bf16(default_device().type)}
    options = {"config": config, "head_rate_multiplier": SHORT_HEAD_RATE, "training": training}
    return options | ({"augmentation": "deletion"} if plan.quick else {})


def curve(plan: Plan, name: str, options: dict[str, Any], marks: list[int], seed: int) -> Iterator[Row]:
    """K-means on the embeddings after each of the `marks`, the last of which ends the run."""
    texts, truth = load_texts(plan.data, name, QUICK_ROWS if plan.quick else None)
    snapshots: dict[int, np.ndarray] = {}
    usual = finetuning._callbacks

    def callbacks(model: Any, views: finetuning.Views, *rest: Any) -> list[TrainerCallback]:
        class Snapshots(TrainerCallback):
            def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
                if state.global_step in marks[:-1]:
                    snapshots[state.global_step] = embed_tokens(model, views.originals)

        return [*usual(model, views, *rest), Snapshots()]

    training = options.get("training", {}) | {"max_steps": marks[-1], "save_strategy": "no"}
    settings = SCCLSettings(
        preset="paper",
        num_clusters=len(set(truth)),
        seed=seed,
        keep_trained=True,
        **options | {"training": training},
    )
    with patch.object(finetuning, "_callbacks", callbacks):
        result = fit_sccl(texts, settings)
    assert result.untrained is not None
    for step, vectors in ({0: result.untrained} | snapshots | {marks[-1]: result.embeddings}).items():
        clusters = result.inputs.by_row(kmeans(vectors, len(set(truth)), seed=seed).labels_, -1)
        yield {"dataset": name, "case": step, "seed": seed} | clustering_scores(truth, clusters)


def curves(plan: Plan) -> list[Row]:
    """SCCL's ACC against its steps on Tweet and GoogleNews-T, and, at size whole, with each loss alone."""
    marks = plan.by_size(quick=[1, 2], reduced=[20, 60, 120], whole=[100, 300, 1000, 3000])
    cases = list(product(PUBLISHED, _OBJECTIVES if plan.size == "whole" else [BOTH]))
    rows = [
        row | {"method": method}
        for seed in plan.seeds
        for name, method in (cases[:1] if plan.quick else cases)
        for row in plan.step(curve, name, _options(plan, _OBJECTIVES[method]), marks, seed)
    ]
    draw_curves(plan.figure, rows, PUBLISHED, size=plan.size)
    return rows
