"""Fine-tunes and pushes a model for each benchmark: `python -m contrasort.trainers.sharing.catalogue -h`."""

import argparse
import shlex
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import require_token
from contrasort.dataset_scripts import BENCHMARKS
from contrasort.runtime.console import logger, run_command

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
    visibility = parser.add_mutually_exclusive_group()
    visibility.add_argument("--public", action="store_true", help="let anyone read the repositories")
    visibility.add_argument("--private", action="store_true", help="refuse any that is public (the default)")
    parser.add_argument("--dry_run", action="store_true", help="say what would be trained, and stop")
    return parser


def _plan(options: argparse.Namespace) -> dict[str, list[str]]:
    """Each wanted model's training script and its flags."""
    entries, plan = catalogue(), {}
    if options.data_dir is not None and not options.data_dir.is_dir():
        raise InputError(f"--data_dir {options.data_dir} is not a folder. Name the one that holds the sets.")
    for name in options.models or entries:
        if name not in entries:
            raise InputError(f"The catalogue has no model {name!r}. Choose from: {', '.join(entries)}.")
        entry, known = entries[name], BENCHMARKS[entries[name].benchmark]
        script = [f"contrasort.trainers.train_{entry.method}", str(entry.settings)]
        remedy = f"Put its files in {known.location} under --data_dir."
        if options.data_dir is not None and (options.models or (options.data_dir / known.location).exists()):
            plan[name] = [*script, "--data_dir", str(options.data_dir)]
        elif known.downloads:
            plan[name] = script
        elif options.models:
            raise InputError(f"The data of {name} cannot be downloaded. {remedy}")
        else:
            logger.warning("Leaving out %s, whose data cannot be downloaded. %s", name, remedy)
    return plan


def _python(*arguments: str) -> bool:
    return subprocess.run([sys.executable, "-m", *arguments], check=False).returncode == 0


def _train_and_push(script: list[str], folder: Path, repo_id: str, *, public: bool) -> bool:
    """Each model has processes of its own, as the user's accelerate config says, and so a clean device."""
    marker, config = folder / _FINISHED, folder / "config.json"
    identity = repr([Path(script[1]).read_text(encoding="utf-8"), *script[2:]])
    if config.is_file() and marker.is_file() and marker.read_text(encoding="utf-8") == identity:
        logger.info("%s already holds this model.", folder)
        return _python("contrasort", "push", str(folder), repo_id, *["--public"] * public)
    earlier = config.is_file() and config.stat().st_mtime_ns
    hub = ["--push_to_hub", "--hub_model_id", repo_id, *["--public"] * public]
    pushed = _python("accelerate.commands.launch", "--module", *script, "--output_dir", str(folder), *hub)
    if config.is_file() and config.stat().st_mtime_ns != earlier:  # Training ended, even if the push failed.
        marker.write_text(identity, encoding="utf-8")
    return pushed


def _run(options: argparse.Namespace, extra: list[str]) -> None:
    if own := [
        flag for flag in extra if flag.startswith(("--hub_", "--public", "--push_to_hub", "--output_dir"))
    ]:
        raise InputError(f"The catalogue sets {own[0].partition('=')[0]} itself. Leave it out after `--`.")
    plan, failed = _plan(options), []
    for name, script in plan.items():
        repo_id, command = f"{options.organisation}/{name}", [*script, *extra]
        logger.info("%s: accelerate launch --module %s", repo_id, shlex.join(command))
        if options.dry_run:
            continue
        require_token(repo_id)
        # One set's trouble should not cost the others their turn.
        if not _train_and_push(command, options.output_dir / name, repo_id, public=options.public):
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
