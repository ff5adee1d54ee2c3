"""What keeps the text methods' `full` within a laptop's means, and how any `full` gives way to `fast`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import torch
from torch import nn
from transformers import TrainerCallback

from contrasort.algorithms.privacy import LEAST_ROWS
from contrasort.configuration.errors import worded
from contrasort.inference.text_embedding import TokenIds
from contrasort.modeling.modeling_text import TextModel
from contrasort.runtime.memory import is_out_of_memory, release_device_memory
from contrasort.runtime.processes import default_device, process_count

logger = logging.getLogger(__name__)

BATCH = 64
SCHEDULE = {"lr_scheduler_type": "linear", "warmup_steps": 0.08, "save_steps": 100}
RATE_BY_WIDTH = 0.1  # Wider encoders need lower rates.
# Below this, the guesses for unlabelled rows are too often wrong to learn from.
LEAST_GUESSED_RIGHT = 0.6
OUT_OF_MEMORY = (
    "Memory ran out during fine-tuning, so this is the result of --preset fast. To fine-tune, close other "
    "programs that use the GPU, or choose a smaller --encoder."
)
# Of a longer text, each step reads a run of this many tokens.
_WINDOW = 64
_TIMED_STEPS = 4
_LONGEST_MEAN = 32  # In tokens.
# Operations, not seconds, so that a busy machine makes the same choice. On two cores this is four minutes.
_CPU_OPERATIONS = 2e13
_GPU_OPERATIONS = 100 * _CPU_OPERATIONS


class _Warnable(Protocol):
    def with_warning(self, note: str) -> Self: ...


Result = TypeVar("Result", bound=_Warnable)


def or_fast(fast: Result, stage: Callable[[], Result], *, is_chosen: bool) -> Result:
    """What `stage` gives; or `fast`, if memory runs out or the user stops what `auto` has chosen.

    Several processes cannot give up together.
    """
    alone = process_count() == 1
    if is_chosen:
        logger.info(
            worded("These labels are enough to try fine-tuning the encoder. --preset fast skips that%s."),
            ", and so does Ctrl-C now" * alone,
        )
    try:
        return stage()
    except KeyboardInterrupt as interrupt:
        if is_chosen and alone:
            return fast.with_warning(
                worded("Fine-tuning was interrupted, so this is the result of --preset fast.")
            )
        interrupt.add_note("For the result without fine-tuning, add --preset fast --overwrite.")
        raise
    except (RuntimeError, MemoryError) as error:
        if not (is_out_of_memory(error) and alone):
            raise
    release_device_memory()
    return fast.with_warning(worded(OUT_OF_MEMORY))


def is_soon_done(model: TextModel, *, length: float, steps: int, embedded: int) -> bool:
    """Whether texts of this mean `length` are short, and the device soon trains on them and embeds them."""
    weights = model.encoder.num_parameters() - model.encoder.get_input_embeddings().weight.numel()
    operations = weights * length * (6 * BATCH * steps + 2 * embedded)
    most = _CPU_OPERATIONS if default_device().type == "cpu" else _GPU_OPERATIONS
    return bool(length <= _LONGEST_MEAN and operations <= most and not model.config.is_static)


def window(ids: Any, generator: np.random.Generator) -> list[int]:
    """A run of a long text's tokens: half of the time the opening, which says most."""
    if len(ids) <= _WINDOW:
        return ids
    start = generator.integers(len(ids) - _WINDOW + 1) * generator.integers(2)
    return [ids[0], *ids[start + 1 : start + _WINDOW - 1], ids[-1]]


@contextmanager
def economising(model: TextModel, token_ids: TokenIds, *, keep_dropout: bool) -> Iterator[None]:
    """Freeze the word embeddings, and leave out the encoder's dropout: a third of a step's time on a CPU.

    A static encoder has nothing else to train. Those of its words that are rare in `token_ids` stay as they
    are, or their changes would show that the rows had them.
    """
    layers = [] if keep_dropout else list(model.encoder.modules())
    rates = {layer: layer.p for layer in layers if isinstance(layer, nn.Dropout)}
    table, hook = model.encoder.get_input_embeddings().weight.requires_grad_(model.config.is_static), None
    if model.config.is_static:
        tokens = [token for row in set(map(tuple, token_ids)) for token in set(row)]
        common = torch.from_numpy(np.bincount(tokens, minlength=len(table)) >= LEAST_ROWS)[:, None]
        hook = table.register_hook(lambda gradient: gradient * common.to(gradient.device))
    for layer in rates:
        layer.p = 0.0
    try:
        yield
    finally:
        if hook:
            hook.remove()
        model.requires_grad_(True)
        for layer, rate in rates.items():
            layer.p = rate


class ExpectedTime(TrainerCallback):
    """Says how long fine-tuning will take, once a few steps have been timed.

    Args:
        afterwards: The cost of the embedding that follows, in steps.
        phases: The whole run's length, as a multiple of this phase's.
    """

    def __init__(self, afterwards: float, *, phases: float = 1.0) -> None:
        self.afterwards, self.phases = afterwards, phases
        self.times: list[float] = []

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.times.append(time.monotonic())
        if len(self.times) == _TIMED_STEPS:
            steps = self.phases * state.max_steps - state.global_step + self.afterwards
            minutes = steps * (self.times[-1] - self.times[0]) / (_TIMED_STEPS - 1) / 60
            rounded = max(1, round(minutes))
            logger.info("Fine-tuning should take about %s minute%s.", rounded, "s" * (rounded > 1))
