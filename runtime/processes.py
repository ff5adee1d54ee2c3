"""Sharing work between the processes that `accelerate launch` or `torchrun` started."""

import logging
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist

from contrasort.configuration.errors import first_line

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")


def process_count() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def is_main_process() -> bool:
    return process_count() == 1 or dist.get_rank() == 0


@cache
def _cuda_works(index: int) -> bool:
    """torch counts a card as available even if this build has no kernels for it, or its memory is taken."""
    try:
        torch.ones(1, device=torch.device("cuda", index)).add(1).item()
    except RuntimeError as error:
        logger.warning(
            "The GPU cannot be used (%s), so this runs on the CPU. If the card is older than the GTX 16 "
            "series, install a torch that was built for it: https://pytorch.org/get-started/locally/",
            first_line(error),
        )
        return False
    return True


def default_device() -> torch.device:
    """This process's accelerator, or the CPU. `ACCELERATE_USE_CPU=true` forces the CPU."""
    from accelerate.utils import parse_flag_from_env

    if not parse_flag_from_env("ACCELERATE_USE_CPU"):
        if torch.cuda.is_available():
            # Otherwise every process of a launch would take memory on the first card.
            if "LOCAL_RANK" in os.environ:
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
            if _cuda_works(torch.cuda.current_device()):
                return torch.device("cuda", torch.cuda.current_device())
        if torch.backends.mps.is_available():
            return torch.device("mps")
    return torch.device("cpu")


def from_every_process(value: Result) -> list[Result]:
    """Every process's `value`, in rank order."""
    if process_count() == 1:
        return [value]
    values: list[Any] = [None] * process_count()
    dist.all_gather_object(values, value)
    return values


def on_main_process(compute: Callable[[], Result]) -> Result:
    """Run `compute` in the main process alone, and give its result, or its error, to all."""
    if process_count() == 1:
        return compute()
    outcome: list[Any] = [None, None]
    if is_main_process():
        try:
            outcome[0] = compute()
        except Exception as error:  # The others would otherwise wait for ever.
            outcome[1] = error
    dist.broadcast_object_list(outcome)
    if outcome[1] is not None:
        raise outcome[1]
    return outcome[0]


def sharded(compute: Callable[[Sequence[Item]], np.ndarray], items: Sequence[Item]) -> np.ndarray:
    """`compute(items)`, one row an item, with each process working on its share. All must call it."""
    count = process_count()
    if count == 1 or len(items) < count:
        return compute(items)
    start, stop = (len(items) * rank // count for rank in (dist.get_rank(), dist.get_rank() + 1))
    return np.concatenate(from_every_process(compute(items[start:stop])))
