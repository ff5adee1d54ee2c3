"""Stops training once the assignments no longer move."""

from collections.abc import Callable
from typing import Any

import numpy as np
from transformers import TrainerCallback
from transformers.trainer_callback import ExportableState


class StopWhenStable(TrainerCallback, ExportableState):
    """Every `interval` steps, assigns a fixed probe of items, and stops if under `share` of them moved."""

    def __init__(self, assign: Callable[[], np.ndarray], *, share: float, interval: int = 100) -> None:
        self.assign = assign
        self.share = share
        self.interval = interval
        self.previous: list[int] | None = None

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if state.global_step % self.interval:
            return
        current = self.assign()
        if self.previous is not None and np.mean(current != self.previous) < self.share:
            control.should_training_stop = control.should_log = True
            control.should_save = args.save_strategy != "no"
        self.previous = current.tolist()

    def state(self) -> dict[str, Any]:
        return {"args": {}, "attributes": {"previous": self.previous}}
