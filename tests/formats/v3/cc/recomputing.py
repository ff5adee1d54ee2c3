"""Activation checkpointing that replays the same dropout masks on every device."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

# On MPS, torch's own replay draws new masks, and the gradient is then that of another function.
_REPLAYED_BY_TORCH = ("cpu", "cuda")


def checkpoint_options(device: torch.device) -> dict[str, Any]:
    if device.type in _REPLAYED_BY_TORCH:
        return {"use_reentrant": False}
    generator = torch if device.type == "cpu" else torch.get_device_module(device)

    @contextmanager
    def replaying(state: Tensor) -> Iterator[None]:
        later = generator.get_rng_state()
        generator.set_rng_state(state)
        try:
            yield
        finally:
            generator.set_rng_state(later)

    def contexts() -> tuple[Any, Any]:
        return nullcontext(), replaying(generator.get_rng_state())

    return {"use_reentrant": False, "preserve_rng_state": False, "context_fn": contexts}


def recomputed(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """`function(*inputs)`, whose activations the backward pass computes again."""
    return checkpoint(function, *inputs, **checkpoint_options(inputs[0].device))
