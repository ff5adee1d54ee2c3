"""The Trainer's arguments, with the papers' optimiser as the default."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import TrainingArguments

from contrasort.configuration.errors import InputError
from contrasort.inference.arithmetic import has_bfloat16
from contrasort.runtime.processes import default_device


def has_bf16(device: str) -> bool:
    """Whether the device computes in bf16 itself. Emulating it is far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and has_bfloat16()


@dataclass
class ContrastiveArguments(TrainingArguments):
    """`TrainingArguments` for plain Adam at a constant rate, with no clipping and no weight decay."""

    chunk_size: int | None = field(
        default=None,
        metadata={"help": "Cache gradients: hold activations for this many items at a time, to save memory."},
    )
    auto_resume: bool = field(
        default=False, metadata={"help": "Go on from the last whole checkpoint in output_dir, if any."}
    )
    winograd: bool = field(
        default=True, metadata={"help": "Use Winograd's faster 3 x 3 convolutions on a CPU without AVX-512."}
    )
    lr_scheduler_type: str = "constant_with_warmup"
    max_grad_norm: float = 0.0
    logging_steps: float = 10
    logging_nan_inf_filter: bool = False  # It would make a GPU wait for the loss at every step.
    save_total_limit: int | None = 2
    remove_unused_columns: bool = False
    ddp_find_unused_parameters: bool | None = False
    ddp_broadcast_buffers: bool | None = False  # Overwriting them between two views breaks autograd.

    def __post_init__(self) -> None:
        if self.chunk_size is not None and self.chunk_size < 1:
            raise ValueError(f"chunk_size must be at least 1, got {self.chunk_size}")
        if self.push_to_hub:  # The Trainer would upload checkpoints, and a model with no head yet.
            raise ValueError("push_to_hub is not for a stage of training; call push_to_hub() on the result")
        if self.data_seed is None:  # type: ignore[has-type]
            self.data_seed = self.seed
        super().__post_init__()


@contextmanager
def stage_arguments(
    defaults: Mapping[str, Any], overrides: Mapping[str, Any], *, cpu_bf16: bool = False
) -> Iterator[ContrastiveArguments]:
    """Arguments for one stage of training: the device's, then a preset's `defaults`, then `overrides`.

    Without an `output_dir`, checkpoints go to a folder that lasts as long as the block.

    Args:
        cpu_bf16: Use bf16 on a CPU that has it, as on a GPU.
    """
    device = default_device().type
    wants_fp16 = overrides.get("fp16") or os.environ.get("ACCELERATE_MIXED_PRECISION") == "fp16"
    values = {
        "use_cpu": device == "cpu",
        "dataloader_pin_memory": device == "cuda",
        "accelerator_config": {"non_blocking": device == "cuda"},
        "bf16": (device == "cuda" or cpu_bf16) and not wants_fp16 and has_bf16(device),
        **defaults,
        **overrides,
    }
    if "num_train_epochs" in overrides and "max_steps" not in overrides:
        values.pop("max_steps", None)  # A preset's step limit would overrule the user's epochs.
    with tempfile.TemporaryDirectory(prefix="contrasort-") as temporary:
        try:
            arguments = ContrastiveArguments(**{"output_dir": temporary, **values})
        except (TypeError, ValueError) as error:
            raise InputError(f"The training arguments cannot be used: {error}") from error
        yield arguments
