"""SCCL with the paper's encoder and augmenter: its scores along the way, with each loss and with both."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.data import load_texts
from benchmarks.papers.figures import draw_curves
from benchmarks.papers.sccl import ALPHA, OBJECTIVES, SHORT_CONFIG, SHORT_HEAD_RATE, SHORT_TRAINING
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import QUICK_ROWS, scored
from contrasort.files.disk import remove_folder
from contrasort.runtime.processes import default_device
from contrasort.trainers.arguments import has_bf16
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

# The paper's scores, after 3,000 steps of 400.
PUBLISHED = {
    "googlenews-t": {"acc": 0.758, "nmi": 0.883},
    "stackoverflow": {"acc": 0.755, "nmi": 0.745},
    "searchsnippets": {"acc": 0.852, "nmi": 0.711},
}
# Short runs see few rows, and augmenting the rest would take longer than training.
_REDUCED_ROWS = {"stackoverflow": 5000, "searchsnippets": 5000}
_REDUCED_STEPS = {
    "googlenews-t": (50, 100, 200, 400),
    "stackoverflow": (50, 100, 200),
    "searchsnippets": (50, 100, 200),
}


def _checkpoints(plan: Plan, name: str, objective: str, seed: int) -> Path:
    return plan.out / "steps" / plan.part / f"{plan.size}-{name}-{objective}-{seed}"


def _train_until(plan: Plan, name: str, objective: str, seed: int, steps: int) -> Iterator[Row]:
    """Go on from the run's last checkpoint. The rate is constant, so stopping on the way changes nothing."""
    rows = plan.by_size(quick=QUICK_ROWS, reduced=_REDUCED_ROWS.get(name), whole=None)
    texts, truth = load_texts(plan.data, name, rows)
    folder = _checkpoints(plan, name, objective, seed)
    config = {"objective": objective, "alpha": ALPHA.get(name, 1.0)}
    training = {
        "max_steps": steps,
        "output_dir": str(folder),
        "save_total_limit": 1,
        "resume_from_checkpoint": True,
        "auto_resume": (folder / f"checkpoint-{steps}").exists(),
    }
    short: dict[str, Any] = {
        "config": config | SHORT_CONFIG,
        "training": training | SHORT_TRAINING | {"bf16": has_bf16(default_device().type)},
        "head_rate_multiplier": SHORT_HEAD_RATE,
        "augmentation": "deletion" if plan.quick else "contextual",
    }
    settings = SCCLSettings(
        preset="paper",
        num_clusters=len(set(truth)),
        seed=seed,
        keep_trained=True,
        **({"config": config, "training": training} if plan.size == "whole" else short),
    )
    return scored(fit_sccl(texts, settings), truth, dataset=name)


def curves(plan: Plan) -> list[Row]:
    """SCCL's ACC against its steps, and, at size whole, with each loss alone."""
    objectives = ("joint", "instance", "clustering") if plan.size == "whole" else ("joint",)
    rows = []
    for seed, name, objective in product(
        plan.seeds, list(PUBLISHED)[: 1 if plan.quick else None], objectives
    ):
        marks = plan.by_size(quick=(1, 2), reduced=_REDUCED_STEPS[name], whole=(100, 300, 1000, 3000))
        for steps in marks:
            scores = {row["method"]: row for row in plan.step(_train_until, name, objective, seed, steps)}
            points = {0: scores[UNTRAINED_ROW]} if steps == marks[0] else {}
            points[steps] = scores["contrasort paper"]
            rows += [row | {"case": step, "method": OBJECTIVES[objective]} for step, row in points.items()]
        remove_folder(_checkpoints(plan, name, objective, seed))
    draw_curves(plan.figure, rows, PUBLISHED)
    return rows
