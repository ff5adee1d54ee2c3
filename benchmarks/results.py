"""Benchmark results on disk, and as Markdown tables."""

import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import fmean
from typing import Any

from contrasort.files.disk import atomic_file

Row = dict[str, Any]
_KEYS = ("dataset", "case", "method")
_LIBRARIES = (
    "contrasort",
    "torch",
    "transformers",
    "scikit-learn",
    "sentence-transformers",
    "bertopic",
    "hiclass",
)
_FRACTIONS = (
    "acc",
    "nmi",
    "ari",
    "micro_f1",
    "macro_f1",
    "path_accuracy",
    "calibration_error",
    "large_class_together",
    "agreement",
    "unassigned",
    "old_rows_kept",
    "false_group",
    "topics_found",
    "outliers_flagged",
    "others_flagged",
    "holds",
    "half_width",
    "error",
    "share_error",
    "f1",
    "off_topic_sure",
    "right_rows_sure",
    "worst_acc",
    "best_acc",
    "excess_inertia",
)


def setting() -> dict[str, Any]:
    """The hardware, torch's threads and the libraries' versions."""
    import torch

    from contrasort.trainers.record import describe_hardware

    versions = {}
    for name in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    hardware = describe_hardware()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        hardware += ", " + next(line for line in lines if line.startswith("model name")).split(":")[1].strip()
    return {"hardware": hardware, "threads": torch.get_num_threads(), "versions": versions}


def write_text(path: Path, text: str) -> None:
    with atomic_file(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def read_record(path: Path) -> dict[str, Any] | None:
    return json.loads(path.read_bytes()) if path.is_file() else None


def cell(name: str, values: Sequence[float]) -> str:
    if not values:
        return ""
    mean = fmean(values)
    if name in _FRACTIONS:
        return f"{100 * mean:.1f}"
    return f"{mean:,.0f}" if abs(mean) >= 100 or mean.is_integer() else f"{mean:.3g}"


def table(rows: Sequence[Row]) -> str:
    """A line for each data set, case and method, with the mean of every number over the seeds."""
    keys = [key for key in _KEYS if any(key in row for row in rows)]
    numbers = dict.fromkeys(
        name
        for row in rows
        for name, value in row.items()
        if isinstance(value, int | float) and name not in (*keys, "seed")
    )
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(str(row.get(key, "")) for key in keys), []).append(row)
    lines = [[name.replace("_", " ") for name in (*keys, *numbers)], ["---"] * (len(keys) + len(numbers))]
    for labels, group in groups.items():
        lines.append(
            [*labels, *(cell(name, [row[name] for row in group if name in row]) for name in numbers)]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def section(name: str, record: dict[str, Any]) -> str:
    libraries = ", ".join(f"{library} {number}" for library, number in record["versions"].items())
    seeds = ", ".join(map(str, record["seeds"]))
    mode = " Quick mode: these figures show only that it runs." if record["size"] == "quick" else ""
    facts = f"{record['hardware']}; size {record['size']}; seeds {seeds}; {libraries}.{mode}"
    return f"## {name}\n\n{record['about']}\n\n{facts}\n\n{table(record['rows'])}"
