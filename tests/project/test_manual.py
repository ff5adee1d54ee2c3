"""Runs the manual's examples. Those that name a user's own files, or the Hub, are only parsed."""

import argparse
import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from contrasort.cli import build_parser, main
from support.tiny_images import save_image_encoder

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT_ENCODERS = ("sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-uncased")


def examples(page):
    """Python blocks whole, and shell commands as lists of words."""
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            yield block
        elif language in ("", "sh", "bash"):
            for line in block.replace("\\\n", " ").splitlines():
                yield shlex.split(line.removeprefix("python3 scripts/run.py "), comments=True)


def run_command(words):
    arguments = vars(build_parser().parse_args(words))
    inputs = [arguments[name] for name in ("input", "model", "folder", "taxonomy") if arguments.get(name)]
    if (
        words[0] in ("push", "dataset")
        or arguments.get("namer")
        or not all(Path(path).exists() for path in inputs)
    ):
        return False
    assert main(words) == 0, words
    return True


def run_script(words):
    if words[3:4] != ["--output_dir"] or len(words) != 5:
        return False
    script = import_module(f"contrasort.trainers.{Path(words[2]).stem}")
    assert script.main([*words[3:], "--max_steps", "1"]) == 0, words
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, text_encoder, tmp_path, monkeypatch):
    # A folder with a Hub id's name is opened in its place, so the defaults are tiny here.
    for name in TEXT_ENCODERS:
        shutil.copytree(text_encoder, tmp_path / name)
    save_image_encoder(tmp_path / "facebook" / "dinov2-small")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace, ran = {}, 0
    for example in examples(page):
        if isinstance(example, str):
            code = compile(example, page.name, "exec")
            if "my-org/" not in example:
                exec(code, namespace)
                ran += 1
        elif example[:1] == ["contrasort"]:
            ran += run_command(example[1:])
        elif example[:2] == ["accelerate", "launch"]:
            ran += run_script(example)
    guides = (
        "README.md",
        "texts.md",
        "taxonomies.md",
        "images.md",
        "steering.md",
        "python.md",
        "training.md",
    )
    assert ran or page.name not in guides


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_every_command_and_flag_is_in_the_reference():
    reference = (ROOT / "docs" / "command-line.md").read_text(encoding="utf-8")
    (commands,) = [
        action for action in build_parser()._actions if isinstance(action, argparse._SubParsersAction)
    ]
    for name, parser in commands.choices.items():
        assert f"contrasort {name}" in reference
        flags = {flag for action in parser._actions for flag in action.option_strings} - {"-h", "--help"}
        assert flags <= set(re.findall(r"--[\w-]+", reference))
