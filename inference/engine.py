"""Runs an encoder quickly without gradients: on a CPU in cheaper arithmetic, and several batches at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from contrasort.inference.arithmetic import Arithmetic, accelerated, rounds_activations
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.modeling.threads import map_ahead

Batch = tuple[list[int], dict[str, Tensor]]
Embedded = tuple[list[int], np.ndarray]
# More workers would mostly wait for the interpreter's lock.
_MOST_WORKERS = 8


@contextmanager
def inference(model: ContrasortModel) -> Iterator[None]:
    """Run `model` in evaluation mode without gradients."""
    was_training = model.training
    model.eval()
    try:
        with torch.inference_mode():
            yield
    finally:
        model.train(was_training)


class Engine:
    """Embeds batches for a model that is in evaluation mode, and leaves that model as it is.

    Args:
        sample: The batch that int8 takes its scales from.
    """

    def __init__(self, model: ContrasortModel, arithmetic: Arithmetic, sample: Batch | None) -> None:
        arithmetic = "float32" if arithmetic == "int8" and sample is None else arithmetic
        self._model = model.around(accelerated(model.encoder, arithmetic))
        self._device, self._autocast = model.device, False
        if arithmetic == "int8" and sample is not None:
            self._embed(sample)
        self._autocast = rounds_activations(arithmetic)

    @torch.inference_mode()
    def _embed(self, batch: Batch) -> Embedded:
        inputs = {name: tensor.to(self._device) for name, tensor in batch[1].items()}
        with torch.autocast("cpu", torch.bfloat16, enabled=self._autocast):
            return batch[0], self._model.embed(**inputs).float().cpu().numpy()

    def __call__(self, batches: Iterable[Batch]) -> Iterator[Embedded]:
        """Each batch's indices and embeddings, in order."""
        return (
            map(self._embed, batches) if self._device.type != "cpu" else _side_by_side(self._embed, batches)
        )


def _side_by_side(embed: Callable[[Batch], Embedded], batches: Iterable[Batch]) -> Iterator[Embedded]:
    """torch's threads each take a batch. Sharing one, they would wait after every small operation."""
    threads, batches = torch.get_num_threads(), iter(batches)
    first = list(islice(batches, min(threads, _MOST_WORKERS)))
    if len(first) < 2:
        yield from map(embed, chain(first, batches))
        return
    workers = max(count for count in range(1, len(first) + 1) if threads % count <= 1)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield from map_ahead(pool, embed, chain(first, batches), window=2 * workers)
    finally:
        torch.set_num_threads(threads)  # The workers' setting is partly the whole process's.
