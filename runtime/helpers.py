"""A command under `accelerate launch`: the first process runs it, and the others work on its requests.

There is no global process group, so everything but those requests runs as in a single process.
"""

import os
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from contrasort.configuration.errors import InputError, first_line
from contrasort.runtime.console import is_first_process

# A helper waits while the first process clusters or fine-tunes. If that dies, the connection closes.
PATIENCE = timedelta(days=7)
_JOINING = timedelta(minutes=30)
# accelerate and transformers would take these to mean that every process trains.
_LAUNCH_VARIABLES = ("WORLD_SIZE", "RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


class Link:
    """Carries Python objects to and from one other process of the launch."""

    def __init__(self, group: Any, rank: int) -> None:
        self._group, self.rank = group, rank

    def send(self, value: object) -> None:
        import torch

        content = torch.frombuffer(bytearray(pickle.dumps(value, protocol=5)), dtype=torch.uint8)
        for tensor in (torch.tensor([len(content)]), content):
            self._group.send([tensor], self.rank, 0).wait(PATIENCE)

    def receive(self) -> Any:
        import torch

        size = torch.zeros(1, dtype=torch.int64)
        self._group.recv([size], self.rank, 0).wait(PATIENCE)
        content = torch.empty(int(size), dtype=torch.uint8)
        self._group.recv([content], self.rank, 0).wait(PATIENCE)
        return pickle.loads(content.numpy().data)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run `function(state, *arguments)` in the helper, which keeps the dict `state` between calls."""
        try:
            self.send((function, arguments))
            result, error = self.receive()
        except RuntimeError as lost:
            raise InputError(
                f"Process {self.rank} of the launch was lost ({first_line(lost)}). Run the command again: "
                "the embeddings so far are cached."
            ) from lost
        if error is not None:
            raise error
        return result


helpers: list[Link] = []


def run_launched(command: Callable[[], None]) -> None:
    """Run `command`, with `helpers` filled if this is the first of several processes; or help that one."""
    if int(os.environ.get("WORLD_SIZE", "1")) < 2:
        return command()
    if is_first_process() and os.environ.get("OMP_NUM_THREADS") == "1":
        # Undo the launcher's default, or fitting would be slower and round differently than in one process.
        del os.environ["OMP_NUM_THREADS"]
    with _joined() as (group, rank, size):
        if rank:
            return _help(Link(group, 0))
        helpers[:] = [Link(group, other) for other in range(1, size)]
        try:
            command()
        finally:
            while helpers:
                with suppress(RuntimeError):
                    helpers.pop().send(None)


@contextmanager
def _joined() -> Iterator[tuple[Any, int, int]]:
    import torch
    import torch.distributed as dist

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", "0")) % torch.cuda.device_count())
    try:
        store, rank, size = next(dist.rendezvous("env://", timeout=_JOINING))
        group = dist.ProcessGroupGloo(dist.PrefixStore("contrasort", store), rank, size, _JOINING)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"The processes could not join up ({first_line(error)}). Start them with `accelerate launch`, "
            "or unset WORLD_SIZE."
        ) from error
    hidden = {name: os.environ.pop(name) for name in _LAUNCH_VARIABLES if name in os.environ}
    try:
        yield group, rank, size
    finally:
        os.environ.update(hidden)


def _help(first: Link) -> None:
    state: dict[str, Any] = {}
    with suppress(RuntimeError):  # The first process has exited, and reports its own error.
        while (request := first.receive()) is not None:
            outcome: list[Any] = [None, None]
            try:
                outcome[0] = request[0](state, *request[1])
            except Exception as error:
                outcome[1] = error
            first.send(outcome)
