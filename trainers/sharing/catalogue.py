"""Fine-tunes and pushes a model for each benchmark: `python -m contrasort.trainers.sharing.catalogue -h`."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import require_token
from contrasort.dataset_scripts import BENCHMARKS
from contrasort.trainers.console import logger, run_command

DESCRIPTION = """Fine-tune a model for each benchmark, and push it to ORG/METHOD-BENCHMARK.

Flags after `--` go to every training script, and overrule a benchmark's settings:
  python -m contrasort.trainers.sharing.catalogue my-org sccl-agnews sccl-tweet -- --max_steps 500
Run the same command again to go on: a killed run resumes, and a finished one is only pushed.
"""
SETTINGS = Path(__file__).parent / "settings"
_FINISHED = ".catalogue-run"


@dataclass(frozen=True)
class Entry:
    """A model of the catalogue. `settings` is a YAML file that the method's training script takes."""

    settings: Path

    @property
    def method(self) -> str:
        return self.settings.parent.name

    @property
    def benchmark(self) -> str:
        return self.settings.stem

    def data_flags(self, data_dir: Path | None) -> list[str] | None:
        """The flags that find its data: a local copy, or else none to download it; None if neither can."""
        known = BENCHMARKS[self.benchmark]
        if data_dir is not None and (data_dir / known.location).exists():
            return ["--data_dir", str(data_dir)]
        return [] if known.downloads else None


def catalogue() -> dict[str, Entry]:
    entries = map(Entry, sorted(SETTINGS.glob("*/*.yaml")))
    return {f"{entry.method}-{entry.benchmark}": entry for entry in entries}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m contrasort.trainers.sharing.catalogue",
        description=DESCRIPTION,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("organisation", metavar="ORG", help="the Hub organisation or user to push to")
    parser.add_argument(
        "models", metavar="MODEL", nargs="*", help=f"any of {', '.join(catalogue())} (default: all with data)"
    )
    parser.add_argument("--data_dir", type=Path, help="a folder of data sets, used in place of downloads")
    parser.add_argument(
        "--output_dir", type=Path, default=Path("out/catalogue"), help="holds a folder for each model"
    )
    parser.add_argument("--private", action="store_true", help="create the repositories as private")
    parser.add_argument("--dry_run", action="store_true", help="say what would be trained, and stop")
    return parser


def _plan(options: argparse.Namespace) -> dict[str, list[str]]:
    """Each wanted model's flags for its training script."""
    entries, plan = catalogue(), {}
    if options.data_dir is not None and not options.data_dir.is_dir():
        raise InputError(f"--data_dir {options.data_dir} is not a folder. Name the one that holds the sets.")
    for name in options.models or entries:
        if name not in entries:
            raise InputError(f"The catalogue has no model {name!r}. Choose from: {', '.join(entries)}.")
        entry = entries[name]
        if (data := entry.data_flags(options.data_dir)) is not None:
            plan[name] = [str(entry.settings), *data]
            continue
        remedy = f"Put its files in {BENCHMARKS[entry.benchmark].location} under --data_dir."
        if options.models:
            raise InputError(f"The data of {name} cannot be downloaded. {remedy}")
        logger.warning("Leaving out %s, whose data cannot be downloaded. %s", name, remedy)
    return plan


def _train_and_push(method: str, flags: list[str], folder: Path, repo_id: str, *, private: bool) -> None:
    from contrasort.modeling.hub_upload import open_repository
    from contrasort.trainers.launch import join_processes
    from contrasort.trainers.processes import on_main_process
    from contrasort.trainers.saving import load_model

    join_processes(use_cpu="--use_cpu" in flags)
    on_main_process(lambda: open_repository(repo_id, private=private or None))
    marker, identity = folder / _FINISHED, repr([Path(flags[0]).read_text(encoding="utf-8"), *flags[1:]])
    if on_main_process(lambda: marker.is_file() and marker.read_text(encoding="utf-8") == identity):
        logger.info("%s already holds this model.", folder)
    else:
        status = import_module(f"contrasort.trainers.train_{method}").main(
            [*flags, "--output_dir", str(folder)]
        )
        if status == 130:
            raise KeyboardInterrupt
        if status:
            raise InputError("Training failed, for the reason above.")
        on_main_process(lambda: marker.write_text(identity, encoding="utf-8"))
    address = on_main_process(lambda: str(load_model(folder).push_to_hub(repo_id).repo_url))
    logger.info("Pushed %s", address)


def _run(options: argparse.Namespace, extra: list[str]) -> None:
    if not options.dry_run:
        require_token(f"{options.organisation}/model")
    if own := [flag for flag in extra if flag.startswith(("--hub_", "--push_to_hub", "--output_dir"))]:
        raise InputError(f"The catalogue sets {own[0].partition('=')[0]} itself. Leave it out after `--`.")
    failed = []
    for name, flags in _plan(options).items():
        repo_id, method = f"{options.organisation}/{name}", catalogue()[name].method
        logger.info("%s: train_%s.py %s", repo_id, method, " ".join([*flags, *extra]))
        if options.dry_run:
            continue
        try:
            _train_and_push(
                method, [*flags, *extra], options.output_dir / name, repo_id, private=options.private
            )
        except InputError as error:  # One set's trouble should not cost the others their turn.
            logger.warning("%s: %s", name, error)
            failed.append(name)
    if failed:
        raise InputError(f"Not pushed: {', '.join(failed)}. Mend the causes, and run the same command again.")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    end = words.index("--") if "--" in words else len(words)
    options = _parser().parse_intermixed_args(words[:end])
    return run_command(lambda: _run(options, words[end + 1 :]))


if __name__ == "__main__":
    sys.exit(main())
