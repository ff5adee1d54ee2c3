"""`python -m benchmarks.stopwatch FILE COMMAND…` runs a command, and writes the seconds of its analysis."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from contrasort.cli import main
from contrasort.runtime.console import heavy_imports

# None of these calls another.
_TIMED = (
    "contrasort.trainers.clustering.stages.with_names",
    "contrasort.estimators.cluster_answers.levels_of",
    "contrasort.estimators.cluster_answers.with_levels",
    "contrasort.estimators.cluster_answers.summary_of",
    "contrasort.report.layout.encode",
)


def run(file: str, *command: str) -> int:
    spent: list[float] = []

    def timed(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            began, result = time.perf_counter(), function(*arguments, **options)
            spent.append(time.perf_counter() - began)
            return result

        return call

    with ExitStack() as stack:
        with heavy_imports():
            for name in _TIMED:
                stack.enter_context(patch(name, timed(resolve_name(name))))
        status = main(command)
    Path(file).write_text(str(sum(spent)))
    return status


if __name__ == "__main__":
    sys.exit(run(*sys.argv[1:]))
