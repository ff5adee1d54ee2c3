"""The `contrasort` command. Each subcommand is a module with `add_parser` and `run`, light to import."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from contrasort.runtime.console import run_command
from contrasort.runtime.helpers import run_launched
from contrasort.runtime.memory import keep_few_kernels

_COMMANDS = (
    "cluster",
    "ask",
    "train",
    "predict",
    "update",
    "edit",
    "review",
    "tree",
    "push",
    "export",
    "dataset",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"Error: {message}. See `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *args: Any, **kwargs: Any) -> None:
        print("contrasort", import_module("contrasort").__version__)
        parser.exit()


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="contrasort", description="Sort texts and images into groups.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        import_module(f"{__name__}.{name}").add_parser(subparsers)
    for command in subparsers.choices.values():
        command.allow_abbrev = False  # An abbreviation would break when a later release adds a flag.
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may not know a name's letters.
    arguments = build_parser().parse_args(argv)
    keep_few_kernels()
    return run_command(lambda: run_launched(lambda: arguments.run(arguments)))
