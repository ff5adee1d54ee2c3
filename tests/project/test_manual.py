"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import argparse
import re

import pytest

from contrasort.cli import build_parser
from support.manual import ROOT, code_blocks, run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page.name: blocks for page in PAGES if (blocks := code_blocks(page.read_text(encoding="utf-8")))}


@pytest.mark.parametrize("blocks", EXAMPLES.values(), ids=EXAMPLES)
def test_the_examples_run(blocks, users_folder):
    run_examples(blocks)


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
