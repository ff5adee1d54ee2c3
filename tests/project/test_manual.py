"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import argparse
import re

import pytest

from contrasort.cli import build_parser
from support.manual import ROOT, RUN_LANGUAGES, code_blocks, run_examples, unrun_commands
from support.sheets import facts, read

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {page.name: code_blocks(page.read_text(encoding="utf-8")) for page in PAGES}
WITH_EXAMPLES = [name for name in BLOCKS if any(language in RUN_LANGUAGES for language, _ in BLOCKS[name])]


@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name != "tutorial.md"])
def test_the_examples_run(name, users_folder):
    run_examples(BLOCKS[name])


def test_the_tutorial_ends_with_checked_shares(users_folder):
    run_examples(BLOCKS["tutorial.md"])

    week = users_folder / "out" / "week1"
    shares = read(week / "shares.csv")
    assert {line["basis"] for line in shares} == {"checks"}
    assert all(float(line["low"]) <= float(line["share"]) <= float(line["high"]) for line in shares)
    assert facts(week)["accuracy"] is not None


@pytest.mark.parametrize("name", BLOCKS)
def test_no_command_stands_in_a_block_that_is_not_run(name):
    assert not unrun_commands(BLOCKS[name])


@pytest.mark.parametrize("language", ["text", "console", ""])
def test_a_command_in_such_a_block_is_noticed(language):
    page = f"```{language}\n$ contrasort ask out\nSorted 237 rows.\n```\n```sh\ncontrasort edit out\n```\n"
    assert unrun_commands(code_blocks(page)) == ["$ contrasort ask out"]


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
