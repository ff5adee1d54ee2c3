"""Shares the embedding of a command among the processes of its launch."""

import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any

import torch

from contrasort.inference.arithmetic import Arithmetic, is_possible
from contrasort.inference.engine import Batch, Embedded, Engine
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.runtime.helpers import Link, helpers
from contrasort.runtime.processes import default_device

logger = logging.getLogger(__name__)

_BATCHES_A_REQUEST = 8
_REQUESTS_AHEAD = 3


def embed_shared(
    model: ContrasortModel, arithmetic: Arithmetic, sample: Batch | None, batches: Iterable[Batch]
) -> Iterator[Embedded]:
    """Each batch's indices and embeddings, in any order. A faster process takes more of them."""
    engine, batches = Engine(model, arithmetic, sample), iter(batches)
    if not helpers:
        yield from engine(batches)
        return
    groups = iter(lambda: list(islice(batches, _BATCHES_A_REQUEST)), [])
    first = list(islice(groups, 2))
    if len(first) < 2:  # Sending the model would take longer.
        yield from engine(chain(*first))
        return
    saved = io.BytesIO()
    torch.save(model, saved)
    queues: dict[Link, deque[Future[list[Embedded]]]] = {link: deque() for link in helpers}
    pools = {link: ThreadPoolExecutor(1) for link in helpers}
    own = shared = 0
    try:
        for link, queue in queues.items():
            queue.append(pools[link].submit(link.call, _open, saved.getvalue(), arithmetic, sample))
        for group in chain(first, groups):
            for queue in queues.values():
                while queue and queue[0].done():
                    yield from queue.popleft().result()
            link = min(queues, key=lambda link: len(queues[link]))
            if len(queues[link]) < _REQUESTS_AHEAD:
                queues[link].append(pools[link].submit(link.call, _embed, _on_cpu(group)))
                shared += len(group)
            else:
                yield from engine(group)
                own += len(group)
        for request in chain(*queues.values()):
            yield from request.result()
    finally:
        for pool in pools.values():
            pool.shutdown(cancel_futures=True)
    logger.info("Other processes embedded %s of %s batches.", f"{shared:,}", f"{own + shared:,}")


def _on_cpu(batches: list[Batch]) -> list[Batch]:
    return [(indices, {name: tensor.cpu() for name, tensor in inputs.items()}) for indices, inputs in batches]


def _open(
    state: dict[str, Any], saved: bytes, arithmetic: Arithmetic, sample: Batch | None
) -> list[Embedded]:
    """In a helper. The pickle comes from the first process of its own launch, and from no file."""
    state.clear()
    model = torch.load(io.BytesIO(saved), map_location=default_device(), weights_only=False)
    state["engine"] = Engine(
        model, arithmetic if is_possible(arithmetic, model.device) else "float32", sample
    )
    return []


def _embed(state: dict[str, Any], batches: list[Batch]) -> list[Embedded]:
    return list(state["engine"](batches))
