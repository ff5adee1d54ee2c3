"""SCCL with the paper's encoder and augmenter: its scores along the way, with each loss and with both."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.data import load_texts
from benchmarks.papers.figures import draw_curves
from benchmarks.papers.kmeans_starts import compare_starts
from benchmarks.papers.sccl import ALPHA, OBJECTIVES, PAPER_ROW, SHORT_BATCH, for_a_short_run
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import QUICK_ROWS, scored
from contrasort.files.disk import remove_folder
from contrasort.files.ownership import own_checkpoints
from contrasort.runtime.processes import default_device
from contrasort.trainers.arguments import has_bf16
from contrasort.trainers.clustering.result import UNTRAINED_ROW, Clustering
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

# The paper's scores, after 3,000 steps of 400.
PUBLISHED = {
    "googlenews-t": {"acc": 0.758, "nmi": 0.883},
    "stackoverflow": {"acc": 0.755, "nmi": 0.745},
    "searchsnippets": {"acc": 0.852, "nmi": 0.711},
}
OTHER_STARTS = "k-means from other starts"
# Short runs see few rows, and augmenting the rest would take longer than training.
_REDUCED_ROWS = {"stackoverflow": 5000, "searchsnippets": 5000}
# A variant's title and config values. Objectives keep the paper's rates; the others take a short run's.
_VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{own: (OBJECTIVES[own], {"objective": own}) for own in ("joint", "instance", "clustering")},
    "short": ("Both, at the higher rate", {"instance_weight": 10.0}),
    "short-equal": ("Both, at the higher rate, equal weights", {}),
}
# By a plan's size: the steps after which each set and variant is scored.
_RUNS: dict[str, dict[tuple[str, str], tuple[int, ...]]] = {
    "quick": {("googlenews-t", "joint"): (1, 2)},
    "reduced": {
        ("googlenews-t", "joint"): (100, 200, 400),
        ("googlenews-t", "short-equal"): (50, 100, 200, 400),
        ("stackoverflow", "joint"): (100, 200, 400, 800),
        ("stackoverflow", "short-equal"): (50, 100, 200),
        ("stackoverflow", "short"): (50, 100, 200),
        ("searchsnippets", "joint"): (100, 200, 400),
        ("searchsnippets", "short-equal"): (50, 100),
    },
    "whole": dict.fromkeys(product(PUBLISHED, ("joint", "instance", "clustering")), (100, 300, 1000, 3000)),
}


def _checkpoints(plan: Plan, name: str, variant: str, seed: int) -> Path:
    return plan.out / "steps" / plan.part / f"{plan.size}-{name}-{variant}-{seed}"


def _fit(plan: Plan, name: str, variant: str, seed: int, steps: int) -> tuple[Clustering, list[str]]:
    """Go on from the run's last checkpoint. The rate is constant, so stopping on the way changes nothing."""
    rows = plan.by_size(quick=QUICK_ROWS, reduced=_REDUCED_ROWS.get(name), whole=None)
    texts, truth = load_texts(plan.data, name, rows)
    folder = _checkpoints(plan, name, variant, seed)
    reached = max((int(path.name.partition("-")[2]) for path in own_checkpoints(folder)), default=0)
    if reached > steps:  # A run cannot go back.
        remove_folder(folder)
    training = {
        "max_steps": steps,
        "output_dir": str(folder),
        "save_total_limit": 1,
        "resume_from_checkpoint": True,
        "auto_resume": reached == steps,
        "bf16": has_bf16(default_device().type),
    }
    settings = SCCLSettings(
        preset="paper",
        num_clusters=len(set(truth)),
        seed=seed,
        keep_trained=True,
        augmentation="deletion" if plan.quick else "contextual",
        config=_VARIANTS[variant][1] | {"alpha": ALPHA.get(name, 1.0)},
        training=training | ({} if plan.size == "whole" else SHORT_BATCH),
    )
    if variant not in OBJECTIVES:
        settings = for_a_short_run(settings)
    return fit_sccl(texts, settings), truth


def _train_until(plan: Plan, name: str, variant: str, seed: int, steps: int) -> Iterator[Row]:
    return scored(*_fit(plan, name, variant, seed, steps), dataset=name)


def _other_starts(plan: Plan, name: str, seed: int, steps: int) -> Iterator[Row]:
    """k-means from other starts, before and after training with both losses."""
    result, truth = _fit(plan, name, "joint", seed, steps)
    assert result.untrained is not None
    for step, embeddings in ((0, result.untrained), (steps, result.embeddings)):
        scores = compare_starts(embeddings, result.inputs.item_of_row, truth, seed=seed)
        yield {"dataset": name, "case": step, "method": OTHER_STARTS, "seed": seed, **scores}


def curves(plan: Plan) -> list[Row]:
    """SCCL's ACC against its steps, and, at size whole, with each loss alone."""
    rows, starts = [], []
    for seed, ((name, variant), marks) in product(plan.seeds, _RUNS[plan.size].items()):
        for steps in marks:
            scores = {row["method"]: row for row in plan.step(_train_until, name, variant, seed, steps)}
            points = {0: scores[UNTRAINED_ROW]} if steps == marks[0] else {}
            points[steps] = scores[PAPER_ROW]
            rows += [row | {"case": step, "method": _VARIANTS[variant][0]} for step, row in points.items()]
        if variant == "joint":
            starts += plan.step(_other_starts, name, seed, marks[-1])
        remove_folder(_checkpoints(plan, name, variant, seed))
    draw_curves(plan.figure, rows, PUBLISHED)
    return rows + starts
