"""Checks training on this machine's GPU, and measures its throughput: `python -m benchmarks.device`.

It needs no network and no data. Without a GPU it runs on the CPU, with smaller models. The exit status is 1
if anything fails.
"""

import argparse
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial

import transformers

from benchmarks import throughput
from benchmarks.device_checks import CASES, CHECKS, run_check
from benchmarks.results import setting
from contrasort.runtime.processes import default_device

Outcome = tuple[bool, str]


def _measure(method: str, size: str) -> Outcome:
    release, own = throughput.compare(method, size)
    rates = f"{own['items_per_second']:,.1f} items a second against {release['items_per_second']:,.1f}"
    return True, f"{own['items_per_second_ratio']:.2f} times the release's way, {rates}"


def _report(title: str, run: Callable[[], Outcome]) -> bool:
    """An error is printed and the rest goes on, so that one visit to a GPU shows every fault."""
    began = time.monotonic()
    try:
        passed, detail = run()
    except Exception as error:
        traceback.print_exc()
        passed, detail = False, type(error).__name__
    print(
        f"{'ok' if passed else 'FAILED':6} {title}: {detail} ({time.monotonic() - began:.0f} s)", flush=True
    )
    return passed


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.device", description=__doc__)
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=CASES, metavar="CASE", help="; ".join(CASES)
    )
    parser.add_argument(
        "--checks", nargs="*", choices=CHECKS, default=CHECKS, metavar="CHECK", help="; ".join(CHECKS)
    )
    parser.add_argument("--quick", action="store_true", help="time tiny models, only to see that it runs")
    arguments, facts = parser.parse_args(argv), setting()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    size = "quick" if arguments.quick else "whole" if default_device().type == "cuda" else "reduced"
    print(facts["hardware"], *(f"{name} {number}" for name, number in facts["versions"].items()), sep="; ")
    checks = [
        (f"{case}, {name}", partial(run_check, case, name))
        for name in arguments.checks
        for case in arguments.cases
    ]
    methods = [case for case in arguments.cases if case in throughput.METHODS]
    measures = [(f"{method}, throughput", partial(_measure, method, size)) for method in methods]
    failures = sum(not _report(title, run) for title, run in checks + measures)
    print(f"{failures} of {len(checks + measures)} failed.")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
