"""Runs the benchmarks: `python -m benchmarks --data DIR --out DIR`.

Each part's rows go to OUT/PART.json, its figures to OUT/figures, and every table to OUT/results.md. Finished
parts and steps are not run again, and embeddings are cached.
"""

import argparse
import json
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks.plan import SIZES, Plan
from benchmarks.results import read_record, section, setting, write_text
from contrasort.configuration.errors import InputError
from contrasort.runtime.console import logger, run_command

# A part is a function of a plan. Each is listed with the optional packages that it needs.
PARTS: dict[str, tuple[str, ...]] = {
    "everyday.fast": (),
    "everyday.bertopic": ("bertopic",),
    "texts.count_given": (),
    "texts.count_found": (),
    "texts.bertopic": ("bertopic",),
    "texts.untuned": (),
    "ablations.clustering": (),
    "texts.encoders": (),
    "reading.cleaning": (),
    "reading.chunks": (),
    "reading.quantized": (),
    "reading.fidelity": ("sentence_transformers",),
    "texts.full": (),
    "taxonomies.fast": ("hiclass",),
    "taxonomies.full": (),
    "finetuning.labelled": (),
    "finetuning.parts": (),
    "finetuning.taught": (),
    "finetuning.auto": (),
    "rare_words.floor": (),
    "taxonomies.zero_shot": (),
    "taxonomies.scale": (),
    "teaching.answers": ("matplotlib",),
    "teaching.names": (),
    "teaching.photos": (),
    "teacher.replayed": ("matplotlib",),
    "teacher.simulated": (),
    "teacher.tuned": (),
    "checks.shares": (),
    "checks.accuracy": (),
    "checks.waves": (),
    "codes.none": (),
    "codes.several": (),
    "images.quality": (),
    "images.uneven": (),
    "images.untuned": (),
    "images.encoders": (),
    "images.speed": (),
    "images.full": (),
    "full_clusters.known": (),
    "full_clusters.known_fast": (),
    "full_clusters.corrected": (),
    "names.phrases": (),
    "findings.simulations": (),
    "duplicates.planted": (),
    "suspects.planted": (),
    "steering.run": (),
    "off_topic.sure": (),
    "topics.updates": (),
    "corrections.moves": (),
    "corrections.names": (),
    "review.waits": ("playwright",),
    "speed.start_up": (),
    "speed.first_command": (),
    "speed.analysis": (),
    "speed.augmenters": ("nltk",),
    "speed.embedding": ("sentence_transformers",),
    "speed.beside_embedding": ("sentence_transformers",),
    "speed.beside_bertopic": ("bertopic",),
    "scale.cluster": (),
    "scale.predict": (),
    "scale.reading": (),
    "report.cost": (),
    "throughput.training": (),
    "papers.sccl_curves.curves": ("matplotlib",),
    "papers.sccl.ablations": ("matplotlib",),
    "papers.sccl.augmenters": ("nltk",),
    "papers.hgclr.ablations": ("matplotlib",),
    "papers.cc.ablations": ("matplotlib",),
}


def _measure(plan: Plan) -> None:
    path, mode = plan.out / f"{plan.part}.json", {"seeds": plan.seeds, "size": plan.size}
    if mode.items() <= (read_record(path) or {}).items():
        logger.info("%s is already in %s.", plan.part, path)
        return
    logger.info("Running %s.", plan.part)
    module, _, function = plan.part.rpartition(".")
    part = getattr(import_module(f"benchmarks.{module}"), function)
    record = {"about": part.__doc__.splitlines()[0], **mode, **setting(), "rows": list(part(plan))}
    write_text(path, json.dumps(record, indent=1))


def run(arguments: argparse.Namespace) -> None:
    names = [name for name in PARTS if any(f"{name}.".startswith(f"{start}.") for start in arguments.parts)]
    if not arguments.data.is_dir():
        raise InputError(
            f"The data folder {arguments.data} does not exist. See docs/benchmarks.md for its layout."
        )
    if arguments.docs and not (arguments.docs / "README.md").is_file():
        raise InputError(f"{arguments.docs} has no README.md. Give --docs the root of a clone.")
    if arguments.docs and arguments.size == "quick":
        raise InputError("Quick figures mean nothing, so they are not for the docs. Drop --quick or --docs.")
    if absent := sorted({peer for name in names for peer in PARTS[name] if not find_spec(peer)}):
        raise InputError(f'{", ".join(absent)} must be installed. Run: pip install ".[benchmarks]"')

    from contrasort.runtime.processes import default_device

    size = arguments.size or ("whole" if default_device().type == "cuda" else "reduced")
    seeds = arguments.seeds[:1] if size == "quick" else arguments.seeds
    for name in names:
        _measure(Plan(name, arguments.data, arguments.out, seeds, size))
    records = {name: record for name in PARTS if (record := read_record(arguments.out / f"{name}.json"))}
    sections = [section(name, record) for name, record in records.items()]
    write_text(arguments.out / "results.md", "\n".join(["# Results\n", *sections]))
    print(arguments.out / "results.md")
    if arguments.docs:
        from benchmarks.manual.pages import update_pages

        for page in update_pages(arguments.docs, records, arguments.out / "figures"):
            print(page)


def main(argv: list[str] | None = None) -> int:
    groups = list(dict.fromkeys(name.partition(".")[0] for name in PARTS))
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument(
        "--parts",
        nargs="*",
        choices=[*groups, *(name.rpartition(".")[0] for name in PARTS), *PARTS],
        default=groups,
        metavar="PART",
        help=f"any of these, or how their names begin (default: all): {', '.join(PARTS)}",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2], metavar="N", help="default: 0 1 2")
    parser.add_argument(
        "--size", choices=SIZES, help="how long to fine-tune (default: whole on a CUDA GPU, else reduced)"
    )
    parser.add_argument(
        "--quick", dest="size", action="store_const", const="quick", help="a few rows, to see that it runs"
    )
    parser.add_argument(
        "--docs", type=Path, metavar="CLONE", help="rewrite this clone's tables and figures from the results"
    )
    arguments = parser.parse_args(argv)
    return run_command(lambda: run(arguments))


if __name__ == "__main__":
    sys.exit(main())
