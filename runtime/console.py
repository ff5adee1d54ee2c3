"""How every command talks to the terminal: logs and progress on standard error, errors in one line."""

import atexit
import errno
import gc
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from contrasort.configuration.errors import InputError, on_the_command_line
from contrasort.runtime.memory import is_out_of_memory

logger = logging.getLogger("contrasort")

QUIET_THREAD = "contrasort-quiet"  # The terminal shows only the errors of a thread with this name.
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_OUT_OF_MEMORY = (
    "Memory ran out. Earlier results are unchanged. Close other programs, or use --preset fast, a smaller "
    "--encoder or fewer rows. If it was the GPU's memory, ACCELERATE_USE_CPU=true runs on the CPU."
)


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def _in_notebook() -> bool:
    """Whether a notebook kernel is running this code. Importing IPython alone does not show that."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def progress_bar(description: str, *, total: int | None, unit: str, initial: int = 0) -> Any:
    """A tqdm bar on standard error, shown on a terminal or in a notebook, and only by the first process."""
    from tqdm import tqdm

    if _in_notebook():  # As text, which needs no widgets; and not for work that is over at once.
        return tqdm(desc=description, total=total, unit=unit, initial=initial, file=sys.stdout, delay=1)
    disable = None if is_first_process() else True
    return tqdm(desc=description, total=total, unit=unit, initial=initial, leave=False, disable=disable)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if record.threadName == QUIET_THREAD and record.levelno < logging.ERROR:
            return
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _quieten_libraries() -> None:
    """Keep other libraries' notices off the screen, and their bars out of log files.

    Libraries read the environment variables on import, so any already imported are configured directly.
    """
    verbosity = os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if verbosity == "error" and "transformers" in sys.modules:
        sys.modules["transformers"].logging.set_verbosity_error()
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
        for library in {"transformers", "datasets"} & sys.modules.keys():
            sys.modules[library].logging.disable_progress_bar()


@contextmanager
def heavy_imports() -> Iterator[None]:
    """Import torch and transformers in this block, which pauses garbage collection and freezes them."""
    if "transformers" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def run_command(command: Callable[[], None]) -> int:
    """Run a command with logging switched on, and return its exit status."""
    _quieten_libraries()
    # NumPy and SciPy each bring an OpenBLAS, whose idle threads would spin on the cores that others need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    _keep_loopback_direct()
    handler, level = _Handler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)  # At the usual 700, collecting takes a fifth of the time that imports do.
    atexit.register(gc.freeze)  # Or the interpreter spends its last second collecting torch's objects.
    try:
        with on_the_command_line():
            command()
    except InputError as error:
        return _fail(str(error), 2)
    except KeyboardInterrupt as interrupt:
        said = "Interrupted. Earlier results are unchanged; run the same command to go on."
        return _fail(" ".join([said, *getattr(interrupt, "__notes__", ())]), 130)
    except Exception as error:
        # safetensors and SQLite report a full disk in error types of their own.
        if any(sign in str(error) for sign in (os.strerror(errno.ENOSPC), "disk is full")):
            return _fail("The disk is full. Earlier results are unchanged; free some space and retry.", 1)
        if is_out_of_memory(error):
            return _fail(_OUT_OF_MEMORY, 1)
        if isinstance(error, OSError) and error.strerror:
            place = f": {error.filename}" if error.filename else ""
            return _fail(f"{error.strerror}{place}. Check the path, its permissions and the free space.", 2)
        raise
    finally:
        gc.set_threshold(*thresholds)
        logger.removeHandler(handler)
        logger.setLevel(level)
    return 0


def _keep_loopback_direct() -> None:
    """Add loopback hosts to `no_proxy`, or requests to a local Hub would go through the proxy."""
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in os.environ):
        hosts = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
        if "*" not in hosts:
            os.environ["no_proxy"] = ",".join(filter(None, dict.fromkeys([*hosts, *_LOOPBACK])))


def _fail(message: str, status: int) -> int:
    sys.stderr.write(f"Error: {message}\n")
    return status


@contextmanager
def silently() -> Iterator[None]:
    """Log nothing but errors."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(earlier)
