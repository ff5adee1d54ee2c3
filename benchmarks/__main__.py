"""Runs the benchmarks: `python -m benchmarks --data DIR --out DIR`.

Each part's rows go to OUT/PART.json, and every table to OUT/results.md. A part that is already there, for
the same seeds and mode, is not run again. Embeddings are cached.
"""

import argparse
import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks.results import read_record, section, versions, write_text
from contrasort.configuration.errors import InputError
from contrasort.trainers.console import logger, run_command

# A part is a function of the data folder, the seeds and the mode, and any peers that it needs.
PARTS: dict[str, tuple[str, ...]] = {
    "texts.count_given": (),
    "texts.count_found": (),
    "texts.untuned": (),
    "texts.full": (),
    "taxonomies.fast": ("hiclass",),
    "taxonomies.full": ("hiclass",),
    "taxonomies.scale": (),
    "images.quality": (),
    "images.uneven": (),
    "images.speed": (),
    "images.full": (),
    "images.scratch": (),
    "steering.run": (),
    "speed.start_up": (),
    "speed.embedding": ("sentence_transformers",),
    "speed.beside_embedding": ("sentence_transformers",),
    "speed.beside_bertopic": ("bertopic",),
    "scale.cluster": (),
    "scale.predict": (),
}


def run(arguments: argparse.Namespace) -> None:
    names = [name for name in PARTS if any(f"{name}.".startswith(f"{start}.") for start in arguments.parts)]
    if not arguments.data.is_dir():
        raise InputError(
            f"The data folder {arguments.data} does not exist. See docs/benchmarks.md for its layout."
        )
    if absent := sorted({peer for name in names for peer in PARTS[name] if not find_spec(peer)}):
        raise InputError(f'{", ".join(absent)} must be installed. Run: pip install ".[benchmarks]"')

    from contrasort.trainers.record import describe_hardware

    mode = {"seeds": arguments.seeds[:1] if arguments.quick else arguments.seeds, "quick": arguments.quick}
    for name in names:
        path = arguments.out / f"{name}.json"
        if mode.items() <= (read_record(path) or {}).items():
            logger.info("%s is already in %s.", name, path)
            continue
        logger.info("Running %s.", name)
        module, _, function = name.partition(".")
        part = getattr(import_module(f"benchmarks.{module}"), function)
        rows = list(part(arguments.data, **mode))
        about = part.__doc__.splitlines()[0]
        record = {
            "about": about,
            **mode,
            "hardware": describe_hardware(),
            "versions": versions(),
            "rows": rows,
        }
        write_text(path, json.dumps(record, indent=1))
    records = {name: read_record(arguments.out / f"{name}.json") for name in PARTS}
    sections = [section(name, record) for name, record in records.items() if record]
    write_text(arguments.out / "results.md", "\n".join(["# Results\n", *sections]))
    print(arguments.out / "results.md")


def main(argv: list[str] | None = None) -> int:
    groups = list(dict.fromkeys(name.partition(".")[0] for name in PARTS))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    choices = [*groups, *PARTS]
    parser.add_argument(
        "--parts", nargs="+", choices=choices, default=groups, metavar="PART", help=", ".join(choices)
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N")
    parser.add_argument("--quick", action="store_true", help="a few rows and one seed, to see that it runs")
    arguments = parser.parse_args(argv)
    return run_command(lambda: run(arguments))


if __name__ == "__main__":
    sys.exit(main())
