"""Training throughput of `paper`, beside the same model run as the releases run. Use an idle machine.

Both start from the same random weights and meet the same random batches, in the project's Trainer.
"""

import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import TrainerCallback

from benchmarks import random_models
from benchmarks.plan import Plan
from benchmarks.random_models import Case
from benchmarks.release_style import RELEASE_TRAINING, as_released
from benchmarks.results import Row
from benchmarks.timing import with_ratios
from contrasort.runtime.memory import release_device_memory
from contrasort.runtime.processes import default_device

RELEASE_ROW, OWN_ROW = "as the releases run", "contrasort"
# A method's case, its views of each item, and its batch on a CPU and in the paper.
METHODS: dict[str, tuple[Callable[[str], Case], int, int, int]] = {
    "SCCL": (random_models.sccl, 3, 50, 400),
    "HGCLR": (random_models.hgclr, 2, 2, 12),
    "Contrastive Clustering": (random_models.cc, 2, 16, 256),
}
# By a plan's size: the model's, the steps that warm up, and those that are timed.
_SIZES = {"quick": ("tiny", 1, 1), "reduced": ("small", 1, 3), "whole": ("paper", 10, 20)}


class _Clock(TrainerCallback):
    def __init__(self, steps: tuple[int, int]) -> None:
        self.steps, self.marks = steps, list[float]()

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step in self.steps:
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            self.marks.append(time.perf_counter())


def compare(method: str, size: str, *, compiled: bool = False) -> list[Row]:
    """Items a second in each way of running, and as a multiple of the releases' way."""
    (build, views, *batches), (model_size, warm_up, steps) = METHODS[method], _SIZES[size]
    batch, rows = batches[size == "whole"], []
    styles: dict[str, dict[str, Any]] = {RELEASE_ROW: RELEASE_TRAINING, OWN_ROW: {}}
    styles |= {f"{OWN_ROW} --torch_compile": {"torch_compile": True}} if compiled else {}
    for style, training in styles.items():
        case, clock = build(model_size), _Clock((warm_up, warm_up + steps))
        if style == RELEASE_ROW:
            as_released(case.model, views=views)
        case.train([clock], max_steps=warm_up + steps, per_device_train_batch_size=batch, **training)
        rate = steps * batch / (clock.marks[1] - clock.marks[0])
        rows.append({"dataset": method, "method": style, "batch": batch, "items_per_second": rate})
        del case
        release_device_memory()
    return with_ratios(rows, "items_per_second")


def training(plan: Plan) -> Iterator[Row]:
    """Each method's training throughput, in a turn for each seed."""
    for seed in plan.seeds:
        for method in METHODS:
            rows = compare(method, plan.size, compiled=default_device().type == "cuda")
            yield from (row | {"seed": seed} for row in rows)
