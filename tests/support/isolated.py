"""Runs Python in another process, without paying for torch's import each time.

The processes are forks of a server that has imported only the slow libraries below. contrasort, transformers
and huggingface_hub are imported anew in each, and so read its own environment.
"""

import gc
import json
import multiprocessing
import os
import runpy
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_PRELOADED = [
    "torch",
    "torch._dynamo",
    "torch.distributed.fsdp",
    "torch.distributed.tensor",
    "pandas",
    "scipy.optimize",
    "sklearn.metrics",
]
START_METHOD = "forkserver" if sys.platform == "linux" else "spawn"
_CONTEXT = multiprocessing.get_context(START_METHOD)
if START_METHOD == "forkserver":
    _CONTEXT.set_forkserver_preload(_PRELOADED)

# The first line of a script that another launcher starts. It saves two seconds of garbage collection.
QUICK_START = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)\n"
_BLOCK = "import sys\nfor name in ('contrasort', 'torch_geometric', 'kornia'): sys.modules[name] = None\n"


def _interpret(arguments, folder, environment, logs):
    gc.freeze()
    gc.set_threshold(100_000)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, log in enumerate(logs, 1):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), descriptor)
    assert not {"contrasort", "transformers", "huggingface_hub"} & sys.modules.keys()
    first, *rest = arguments
    if first == "-c":
        sys.argv = ["-c", *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    elif first == "-m":
        sys.argv = rest
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(first, run_name="__main__")


class Python:
    """Starts what `python *arguments` would, in `folder`, and with these further variables."""

    def __init__(self, *arguments, folder, **environment):
        self._temporary = TemporaryDirectory()
        self._logs = [Path(self._temporary.name, name) for name in ("stdout", "stderr")]
        for log in self._logs:
            log.touch()
        given = (list(map(str, arguments)), folder, os.environ | environment, self._logs)
        self.process = _CONTEXT.Process(target=_interpret, args=given)
        self.process.start()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.terminate()
        self.process.join()
        self._temporary.cleanup()

    def finish(self):
        """Wait for it to succeed, and return its standard output and error."""
        self.process.join()
        out, error = (log.read_text(encoding="utf-8", errors="replace") for log in self._logs)
        assert self.process.exitcode == 0, out + error
        return out, error


def run_python(code, folder, **environment):
    """Run `code`, and return the JSON on its last line of output."""
    with Python("-c", code, folder=folder, **environment) as python:
        return json.loads(python.finish()[0].splitlines()[-1])


def run_without_contrasort(code, folder, **environment):
    """As `run_python`, where contrasort cannot be imported and the Hugging Face cache is empty."""
    variables = {"HF_HOME": str(folder / "empty-cache"), "HF_HUB_OFFLINE": "1", **environment}
    return run_python(_BLOCK + code, folder, **variables)
