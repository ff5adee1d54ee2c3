"""Times functions, and whole processes with an empty embedding cache."""

import csv
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from benchmarks.results import Row

CONTRASORT = ("-m", "contrasort")
# Linux counts the memory that a process had before `exec` towards its peak, so a small one must start it.
_MEASURE = """
import resource, subprocess, sys
status = subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
mebibytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(status, usage.ru_utime + usage.ru_stime, mebibytes)
"""


def timed_python(*arguments: object, status: int = 0) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        result = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, *map(str, arguments)],
            env=os.environ | {"CONTRASORT_CACHE": cache},
            capture_output=True,
            text=True,
            check=True,
        )
        seconds = time.perf_counter() - began
    found, cpu_seconds, peak = result.stdout.split()
    if int(found) != status:
        raise RuntimeError(f"{arguments} exited with {found}:\n{result.stderr[-2000:]}")
    return {"seconds": seconds, "cpu_seconds": float(cpu_seconds), "peak_MiB": float(peak)}


def best_times(runs: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Each run's seconds in this process: the better of two turns, taken alternately."""
    turns = [{method: timeit.timeit(run, number=1) for method, run in runs.items()} for _ in range(2)]
    return {method: min(turn[method] for turn in turns) for method in runs}


def write_texts(path: Path, texts: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text"])
        writer.writerows([text] for text in texts)
    return path


def with_ratios(rows: list[Row], measure: str = "seconds") -> list[Row]:
    """Add each row's `measure` as a multiple of the first row's."""
    return [row | {f"{measure}_ratio": row[measure] / rows[0][measure]} for row in rows]
