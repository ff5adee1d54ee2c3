"""Runs an encoder quickly without gradients: in int8 if asked, and on a CPU several batches at once."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, islice

import numpy as np
import torch
from torch import Tensor

from contrasort.inference.quantizing import quantized
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.modeling.threads import map_ahead

Batch = tuple[list[int], dict[str, Tensor]]
# More workers would mostly wait for the interpreter's lock.
_MOST_WORKERS = 8


@contextmanager
def inference(model: ContrasortModel, *, quantize: bool = False) -> Iterator[None]:
    """Run `model` in evaluation mode without gradients, and on a CPU with an int8 encoder if asked."""
    encoder, was_training, engines = model.encoder, model.training, torch.backends.quantized
    engine = engines.engine
    model.eval()
    try:
        if quantize and model.device.type == "cpu":
            if engine == "x86" and "onednn" in engines.supported_engines:
                engines.engine = "onednn"  # The faster of the two at these sizes.
            model.encoder = quantized(encoder)
        with torch.inference_mode():
            yield
    finally:
        model.encoder = encoder
        if engines.engine != engine:
            engines.engine = engine
        model.train(was_training)


def embed_batches(model: ContrasortModel, batches: Iterable[Batch]) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each batch's indices and embeddings, in order.

    On a CPU, torch's threads each take a batch of their own. Sharing one, they would wait for each other
    after every small operation.
    """

    @torch.inference_mode()
    def embed(batch: Batch) -> tuple[list[int], np.ndarray]:
        return batch[0], model.embed(**batch[1]).cpu().numpy()

    threads, batches = torch.get_num_threads(), iter(batches)
    yield from map(embed, islice(batches, 1))  # An int8 encoder takes its scales from this one.
    first = list(islice(batches, min(threads, _MOST_WORKERS)))
    if model.device.type != "cpu" or len(first) < 2:
        yield from map(embed, chain(first, batches))
        return
    workers = max(count for count in range(1, len(first) + 1) if threads % count <= 1)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,))
    try:
        yield from map_ahead(pool, embed, chain(first, batches), window=2 * workers)
    finally:
        torch.set_num_threads(threads)  # The workers' setting is partly the whole process's.
