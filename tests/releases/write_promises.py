"""Records what a release promises: `python tests/releases/write_promises.py NAME`, in its checkout.

It writes NAME.json beside itself, which `test_promises.py` then holds every later release to. A release's
file must never be written again.
"""

import argparse
import ast
import inspect
import json
import re
import sys
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

PROGRAMS = (
    "contrasort.cli",
    "contrasort.trainers.train_sccl",
    "contrasort.trainers.train_hgclr",
    "contrasort.trainers.train_cc",
    "contrasort.trainers.sharing.catalogue",
    "benchmarks.__main__",
)
# The manual names these in its prose or tables, and not in an example.
ALSO_SHOWN = {
    "contrasort.dataset_scripts": ["BENCHMARKS", "load_benchmark"],
    "contrasort.dataset_scripts.tables": ["RowWriter", "iter_tables"],
    "contrasort.report": ["Suspect", "TaxonomyReport", "write_taxonomy_report"],
}
_INHERITED = ("from_backbone", "predict", "decode", "push_to_hub", "save_pretrained", "from_pretrained")


class _Caught(BaseException):
    pass


def parsers():
    """Each program's parser, and each subcommand's, by name."""

    def catch(parser, *args, **kwargs):
        raise _Caught(parser)

    found = {}
    for program in PROGRAMS:
        with patch.multiple(argparse.ArgumentParser, parse_args=catch, parse_intermixed_args=catch):
            try:
                import_module(program).main([])
            except _Caught as caught:
                found[program] = caught.args[0]
        for action in found[program]._actions:
            if isinstance(action, argparse._SubParsersAction):
                found |= {f"contrasort {name}": parser for name, parser in action.choices.items()}
    return found


def flags(parser):
    """Each flag or positional argument, with how many values it takes, its default, and any choices."""
    return {
        name: {"nargs": action.nargs, "default": str(action.default), "choices": sorted(action.choices or ())}
        for action in parser._actions
        for name in action.option_strings or [action.dest]
        if not isinstance(action, argparse._HelpAction | argparse._SubParsersAction)
    }


def parameters(function):
    """Each parameter as `name=default`; keyword-only ones follow a `*`."""
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))[1:-1].split(", ")


def signatures(module, name):
    """The parameters of a function, or of a class and of the methods that contrasort gives it."""
    value = getattr(import_module(module), name)
    if not callable(value) or name.endswith(("Config", "Arguments", "Error")):
        return {}
    found = {"": parameters(value)}
    for member, function in inspect.getmembers(value, inspect.isroutine) if inspect.isclass(value) else ():
        is_model = hasattr(value, "config_class")
        if (
            member[0] != "_"
            and function.__module__.startswith("contrasort")
            and (not is_model or member in _INHERITED)
        ):
            found[member] = parameters(function)
    return found


def code_blocks(text):
    return [list(block) for block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.M | re.S)]


def record(root):
    import contrasort

    pages = {
        page.name: page.read_text("utf-8") for page in (root / "README.md", *sorted(root.glob("docs/*.md")))
    }
    examples = {name: code_blocks(text) for name, text in pages.items() if code_blocks(text)}
    imports = {"contrasort": list(contrasort.__all__), **ALSO_SHOWN}
    shown = [block for blocks in examples.values() for language, block in blocks if language == "python"]
    # `contrasort dataset --push` publishes these scripts, so their imports are promises too.
    published = [path.read_text("utf-8") for path in sorted(root.glob("dataset_scripts/builders/*.py"))]
    names = {}
    for source in [*shown, *(text for text in published if "builders.base import" in text)]:
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("contrasort"):
                wanted = imports if source in shown else names
                wanted.setdefault(node.module, []).extend(alias.name for alias in node.names)
    words = set(re.findall(r"--[\w-]+", " ".join(pages.values())))
    hidden = {
        program: {
            name
            for action in parser._actions
            if action.help == argparse.SUPPRESS
            for name in action.option_strings
        }
        for program, parser in parsers().items()
    }
    return {
        "examples": examples,
        "flags": {
            program: {
                name: flag for name, flag in flags(parser).items() if name not in hidden[program] - words
            }
            for program, parser in parsers().items()
        },
        "signatures": {
            f"{module}:{name}": signatures(module, name)
            for module in imports
            for name in sorted(set(imports[module]))
        },
        "published imports": {module: sorted(set(found)) for module, found in names.items()},
        "files": sorted(path.relative_to(root).as_posix() for path in root.glob("trainers/**/*.yaml")),
    }


if __name__ == "__main__":
    sys.path.append(str(Path.cwd()))
    with Path(__file__).with_name(f"{sys.argv[1]}.json").open("x", encoding="utf-8") as file:
        json.dump(record(Path.cwd()), file, indent=1, ensure_ascii=False)
