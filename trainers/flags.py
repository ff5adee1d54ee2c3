"""A script's flags, made from the fields and docstrings of its settings and its config."""

import argparse
import inspect
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin

import yaml
from transformers import HfArgumentParser
from transformers.hf_argparser import string_to_bool

from contrasort.configuration.configuration_base import ContrasortConfig
from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts import BENCHMARKS
from contrasort.files.layout_flags import add_layout_flags
from contrasort.trainers.arguments import ContrastiveArguments
from contrasort.trainers.clustering.counts import cluster_count
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.settings import PRESETS, Settings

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
    "hub_private_repo": "refuse a repository that is public (the default)",
    "hub_token": "a token with write access (default: HF_TOKEN, or `hf auth login`)",
}
# These settings need reading or checking first, so a script fills them from flags of its own.
_FILLED_BY_SCRIPTS = ("num_clusters", "seeds", "taxonomy", "codes")
_DOCUMENTED = re.compile(r"^    (\w+(?:, \w+)*): (.*(?:\n        .*)*)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Script:
    """What a `train_*.py` script takes.

    Attributes:
        kind: That of the benchmarks which `--dataset` takes.
        data_flags: The help of `--data`, and of each other flag that says what to read.
        config_flags: The config's fields that are flags, separated by white space.
        output_dir: The default output folder.
    """

    description: str
    kind: str
    data_flags: Mapping[str, str]
    settings: type[Settings]
    config: type[ContrasortConfig]
    config_flags: str
    output_dir: str

    @property
    def setting_flags(self) -> list[str]:
        common = {*(field.name for field in fields(Settings)), *_FILLED_BY_SCRIPTS}
        return [field.name for field in fields(self.settings) if field.name not in common]

    def parse(self, argv: Sequence[str]) -> dict[str, Any]:
        """The flags' values. Config and Trainer flags appear only if given, as they overrule a preset."""
        parser = argparse.ArgumentParser(
            description=self.description,
            usage="accelerate launch %(prog)s [SETTINGS.yaml] [flags]",
            epilog="A YAML file holds flags as `name: value`; flags given beside it win. Every other flag of "
            "transformers.TrainingArguments works too. Run the same command again to resume a killed run.",
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=34),
            allow_abbrev=False,
        )
        names = [name for name, benchmark in BENCHMARKS.items() if benchmark.kind == self.kind]
        source = parser.add_mutually_exclusive_group()
        source.add_argument("--dataset", choices=names, metavar="NAME", help=f"one of {', '.join(names)}")
        parser.add_argument("--data_dir", help="a local copy of --dataset, in place of downloading it")
        for name, text in self.data_flags.items():
            (source if name == "data" else parser).add_argument(f"--{name}", help=text)
        if "text" in self.data_flags:
            add_layout_flags(parser)
        if issubclass(self.settings, ClusteringSettings):
            text = "a number, or auto (default: a data set's own, else auto)"
            parser.add_argument("--clusters", type=cluster_count, default=argparse.SUPPRESS, help=text)
        parser.add_argument("--preset", choices=PRESETS, default="paper", help="the recipe (default: paper)")
        parser.add_argument("--encoder", help="a Hub id or folder, in place of the preset's encoder")
        parser.add_argument(
            "--overwrite",
            "--overwrite_output_dir",
            action="store_true",
            help="replace another run in output_dir",
        )
        for name in self.setting_flags:
            options = _flag_options(self.settings, name)
            if options["type"] is string_to_bool:
                options = {"action": "store_true", "help": options["help"]}
            parser.add_argument(f"--{name}", default=getattr(self.settings, name), **options)
        group = parser.add_argument_group("config values (ablations); a preset may change their defaults")
        for name in self.config_flags.split():
            group.add_argument(f"--{name}", default=argparse.SUPPRESS, **_flag_options(self.config, name))
        group = parser.add_argument_group("Trainer flags; the preset sets their defaults")
        for action in HfArgumentParser(ContrastiveArguments)._actions:
            if action.dest != "help":
                action.default, action.metavar = argparse.SUPPRESS, "VALUE"
                action.help = _COMMON_FLAGS.get(action.dest, argparse.SUPPRESS)
                if action.dest == "hub_private_repo":  # Transformers would demand a value.
                    action.nargs, action.const = "?", True
                group._add_action(action)
        public = {
            "dest": "hub_private_repo",
            "default": argparse.SUPPRESS,
            "help": "let anyone read the repository",
        }
        group.add_argument("--public", action="store_false", **public)  # type: ignore[arg-type]
        return {"output_dir": self.output_dir, "seed": 0, **vars(parser.parse_args(_with_yaml(list(argv))))}


def _flag_options(cls: Any, name: str) -> dict[str, Any]:
    """`add_argument`'s options for a dataclass's field. The help is its entry under `Args:`."""
    field = cls.__dataclass_fields__[name]
    kind = get_args(field.type)[0] if get_origin(field.type) is UnionType else field.type
    entries = (
        entry for base in cls.__mro__ for entry in _DOCUMENTED.findall(inspect.cleandoc(base.__doc__ or ""))
    )
    text = next((text for names, text in entries if name in names.split(", ")), "")
    if field.default is not None:
        text += f" ({str(field.default).lower()})"
    options = {"help": " ".join(text.split()).replace("%", "%%")}
    if get_origin(kind) is Sequence:
        return options | {"type": str, "nargs": "+", "metavar": "NAME"}
    if kind is bool:
        return options | {"type": string_to_bool, "metavar": "true|false"}
    return options | {"type": kind, "metavar": kind.__name__.upper()}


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
