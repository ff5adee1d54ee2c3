"""What the three `train_*.py` scripts share: flags or YAML in, a saved model out."""

import argparse
import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from accelerate import PartialState
from transformers import HfArgumentParser, set_seed
from transformers.hf_argparser import string_to_bool
from transformers.utils.logging import disable_progress_bar

from contrasort.configuration.errors import InputError
from contrasort.configuration.hub_errors import require_token
from contrasort.files.workspace import claim_training_folder, fingerprint
from contrasort.inference.saving import save_model
from contrasort.modeling.hub_upload import open_repository
from contrasort.runtime.console import logger, run_command
from contrasort.runtime.processes import default_device, on_main_process
from contrasort.trainers.arguments import PRESETS, ContrastiveArguments, resolve_preset, stage_arguments

_COMMON_FLAGS = {
    "output_dir": "where checkpoints and the model go",
    "max_steps": "stop after this many steps",
    "num_train_epochs": "stop after this many passes",
    "per_device_train_batch_size": "items a step in each process",
    "learning_rate": "the encoder's rate",
    "chunk_size": "cache gradients: hold activations for only this many items at a time",
    "save_steps": "steps between checkpoints",
    "bf16": "mixed precision (the default on a GPU that has it)",
    "seed": "fixes every random choice (default: 0)",
    "push_to_hub": "push the finished model, with its cluster names or labels, to the Hub",
    "hub_model_id": "the repository, ORG/NAME (default: output_dir's name)",
    "hub_private_repo": "create it as private, and refuse one that is public",
    "hub_token": "a token with write access (default: HF_TOKEN, or `hf auth login`)",
}
_HUB_PREFIXES = ("hub_", "push_to_hub")
# These change how a run is carried out, and not what it computes.
_INCIDENTAL = ("output_dir", "overwrite", "chunk_size", "resume_from_checkpoint", "report_to", "config")


@dataclass
class Launch:
    """A script's parsed command line.

    Attributes:
        options: The script's own flags, with `preset` (never `auto`), `encoder` and `seed`.
        config: The config values that were given.
        training: The Trainer arguments that were given, with `output_dir`.
    """

    options: argparse.Namespace
    config: dict[str, Any]
    training: dict[str, Any]


def example(name: str) -> str:
    """The path of a sample in `examples/`."""
    return str(files("contrasort.examples") / name)


def launch(
    train: Callable[[Launch], Any],
    *,
    description: str,
    add_options: Callable[[argparse.ArgumentParser], None],
    config_flags: Mapping[str, tuple[type, str]],
    output_dir: str,
    argv: Sequence[str] | None = None,
) -> int:
    """Parse the command line, call `train`, save the model that it returns, and give the exit status.

    Args:
        add_options: Adds the script's own flags.
        config_flags: Config values that are flags, each with its type and help.
        output_dir: The default output folder.
    """

    def run() -> None:
        if not sys.stderr.isatty():
            disable_progress_bar()  # Transformers was imported before `run_command` could ask for that.
        parser = _parser(description, add_options, config_flags)
        given = vars(parser.parse_args(_with_yaml(list(sys.argv[1:] if argv is None else argv))))
        _train_and_save(train, {"output_dir": output_dir, "seed": 0, **given}, config_flags)

    return run_command(run)


def _train_and_save(
    train: Callable[[Launch], Any], given: dict[str, Any], config_flags: Mapping[str, Any]
) -> None:
    if given.get("use_cpu"):
        os.environ["ACCELERATE_USE_CPU"] = "true"
    state = PartialState(cpu=default_device().type == "cpu")
    if state.num_processes != int(os.environ.get("WORLD_SIZE", state.num_processes)):
        raise InputError(
            "The processes could not join up. Start them with `accelerate launch` or `torchrun`."
        )
    given["preset"] = resolve_preset(given["preset"])
    # The Trainer never sees these flags: it would push each stage's output folder.
    hub = {name: given.pop(name) for name in list(given) if name.startswith(_HUB_PREFIXES)}
    destination = on_main_process(lambda: _destination(hub, Path(given["output_dir"])))
    names = {field.name for field in fields(ContrastiveArguments)}
    training = {name: value for name, value in given.items() if name in names}
    config = {name: value for name, value in given.items() if name in config_flags}
    options = {name: value for name, value in given.items() if name not in training | config}
    with stage_arguments({"eval_steps": 1}, training | {"load_best_model_at_end": False}):
        pass  # Bad values are refused before any long work.
    identity = {
        name: value
        for name, value in given.items()
        if name not in _INCIDENTAL and not name.startswith(("logging_", "save_"))
    }
    folder = Path(given["output_dir"])
    claim = None if given.get("resume_from_checkpoint") else fingerprint(identity, ignore=folder)
    with claim_training_folder(folder, claim, overwrite=given["overwrite"]):
        if destination:
            on_main_process(lambda: open_repository(**destination))
        set_seed(given["seed"])
        training.setdefault("auto_resume", True)
        model = train(Launch(argparse.Namespace(**options, seed=given["seed"]), config, training))
        on_main_process(lambda: save_model(model, folder))
    logger.info("Saved the model in %s.", folder)
    if destination:
        on_main_process(lambda: _push(model, folder, destination, hub.get("hub_revision")))


def _destination(hub: Mapping[str, Any], folder: Path) -> dict[str, Any] | None:
    """The `repo_id`, `private` and `token` to push with, if a push is wanted."""
    if not hub.get("push_to_hub"):
        if hub.get("hub_model_id"):
            logger.warning("Without --push_to_hub, nothing is pushed to %s.", hub["hub_model_id"])
        return None
    repo_id = hub.get("hub_model_id") or folder.resolve().name
    require_token(repo_id, hub.get("hub_token"))
    return {"repo_id": repo_id, "private": hub.get("hub_private_repo"), "token": hub.get("hub_token")}


def _push(model: Any, folder: Path, destination: dict[str, Any], revision: str | None) -> None:
    try:
        logger.info("Pushed %s", model.push_to_hub(**destination, revision=revision).repo_url)
    except InputError as error:
        command = ["contrasort", "push", str(folder), destination["repo_id"]]
        again = shlex.join(command + ["--private"] * bool(destination["private"]))
        raise InputError(f"{error} The model is saved, so there is no need to train: `{again}`.") from error


def _parser(
    description: str,
    add_options: Callable[[argparse.ArgumentParser], None],
    config_flags: Mapping[str, tuple[type, str]],
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        usage="accelerate launch %(prog)s [SETTINGS.yaml] [flags]",
        epilog="A YAML file holds flags as `name: value`; flags given beside it win. Every other flag of "
        "transformers.TrainingArguments works too. Run the same command again to resume a killed run.",
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34),
        allow_abbrev=False,
    )
    add_options(parser)
    parser.add_argument("--preset", choices=PRESETS, default="paper", help="the recipe (default: paper)")
    parser.add_argument("--encoder", help="a Hub id or folder, in place of the preset's encoder")
    parser.add_argument(
        "--overwrite", "--overwrite_output_dir", action="store_true", help="replace another run in output_dir"
    )
    group = parser.add_argument_group("config values (ablations); the preset sets their defaults")
    for name, (kind, text) in config_flags.items():
        parse = string_to_bool if kind is bool else kind
        metavar = "true|false" if kind is bool else kind.__name__.upper()
        group.add_argument(f"--{name}", type=parse, metavar=metavar, default=argparse.SUPPRESS, help=text)
    group = parser.add_argument_group("Trainer flags; the preset sets their defaults")
    for action in HfArgumentParser(ContrastiveArguments)._actions:
        if action.dest != "help":
            # Only flags that were given may overrule a preset.
            action.default = argparse.SUPPRESS
            action.help = _COMMON_FLAGS.get(action.dest, argparse.SUPPRESS)
            action.metavar = "VALUE"
            if action.dest == "hub_private_repo":  # Transformers would demand a value.
                action.nargs, action.const = "?", True
            group._add_action(action)
    return parser


def _with_yaml(argv: list[str]) -> list[str]:
    """Turn a YAML file, given first or after `--config`, into flags ahead of the others."""
    if "--config" in argv[:-1]:
        place = argv.index("--config")
        path, rest = argv[place + 1], argv[:place] + argv[place + 2 :]
    elif argv and not argv[0].startswith("-"):
        path, rest = argv[0], argv[1:]
    else:
        return argv
    try:
        settings = yaml.safe_load(Path(path).read_bytes()) or {}
    except (OSError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split())
        raise InputError(
            f"Cannot read settings from {path}: {reason}. Give a YAML file, or flags."
        ) from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold `name: value` lines, one for each flag.")
    flags: list[str] = []
    for name, value in settings.items():
        if name == "overwrite":
            flags += ["--overwrite"] * bool(value)
        elif isinstance(value, list):
            flags += [f"--{name}", *map(str, value)]
        elif value is not None:
            # YAML reads a bare `no` as false, but the Trainer's strategies mean the word.
            value = "no" if value is False and str(name).endswith("_strategy") else value
            flags.append(f"--{name}={json.dumps(value) if isinstance(value, dict) else value}")
    return flags + rest
