import json
import re
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from transformers import AutoModel

from benchmarks.__main__ import PARTS, main
from benchmarks.manual.pages import BLOCK, TABLES, update_pages
from benchmarks.papers.kmeans_starts import compare_starts
from benchmarks.plan import Plan
from benchmarks.results import table
from benchmarks.topics import topic_scores
from contrasort.modeling.modeling_base import ContrasortModel

ROOT = Path(__file__).parents[2]


def test_a_table_averages_over_seeds_and_shows_scores_in_percent():
    rows = [
        {"method": "ours", "seed": seed, "acc": acc, "clusters": 4} for seed, acc in enumerate([0.5, 0.75])
    ]
    lines = table([*rows, {"method": "paper", "acc": 0.882}]).splitlines()
    assert (lines[0], *lines[2:]) == (
        "| method | acc | clusters |",
        "| ours | 62.5 | 4 |",
        "| paper | 88.2 |  |",
    )


def test_a_new_topic_is_found_only_if_one_opened_group_holds_most_of_it():
    truth, groups = np.array([*"aaabbbbccc"]), np.array([1, 1, 0, 2, 2, 3, 3, 0, 0, 0])

    scores = topic_scores(truth, groups, np.array([*"abc"]), np.array([1, 2, 3]))

    assert scores == {"topics_found": 1 / 3, "groups_a_topic": 1.5}


def test_kmeans_from_the_true_classes_can_be_right_and_yet_have_the_higher_inertia():
    # Keeping the wide class whole costs 5² + 5². Splitting it, and joining the other two, costs 1² + 1².
    embeddings, item_of_row = np.array([[0.0], [10], [20], [22]]), np.array([0, 1, 0, 1, 2, 3])

    scores = compare_starts(embeddings, item_of_row, [*"aaaabc"], seed=0)

    assert scores == pytest.approx(
        {"worst_acc": 3 / 6, "best_acc": 3 / 6, "acc": 1, "excess_inertia": 50 / 2 - 1}
    )


def test_a_missing_data_folder_is_refused(tmp_path, capsys):
    assert main(["--data", str(tmp_path / "absent"), "--out", str(tmp_path)]) == 2
    assert "does not exist" in capsys.readouterr().err


def test_every_part_is_a_described_function():
    for name in PARTS:
        module, _, function = name.rpartition(".")
        assert getattr(import_module(f"benchmarks.{module}"), function).__doc__, name


def test_an_interrupted_part_repeats_only_the_steps_that_it_had_not_finished(tmp_path):
    calls = []

    def measure(plan, seed):
        calls.append((plan.size, seed))
        yield {"seed": seed}
        if len(calls) == 2:
            raise KeyboardInterrupt

    def part(size):
        plan = Plan("part", tmp_path, tmp_path, [0, 1], size)
        return [row for seed in plan.seeds for row in plan.step(measure, seed)]

    with pytest.raises(KeyboardInterrupt):
        part("reduced")
    assert part("reduced") == part("whole") == [{"seed": 0}, {"seed": 1}]
    assert calls == [("reduced", 0), ("reduced", 1), ("reduced", 1), ("whole", 0), ("whole", 1)]


def test_the_manual_gets_the_tables_that_were_measured_and_keeps_the_others(tmp_path):
    page = "Before.\n<!-- table processes -->\nold\n<!-- end -->\n<!-- table waves -->\nkept\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(page)
    rows = [{"method": "a\\1", "seconds": seconds, "peak_MiB": 9, "acc": 0.5} for seconds in (0.25, 0.75)]
    part = "speed.beside_bertopic"
    assert not list(update_pages(tmp_path, {part: {"rows": rows, "size": "quick"}}, tmp_path))
    assert list(update_pages(tmp_path, {part: {"rows": rows, "size": "reduced"}}, tmp_path))
    assert (tmp_path / "README.md").read_text() == page.replace(
        "old\n", "| Program | Seconds | Peak MiB | ACC |\n|---|--:|--:|--:|\n| a\\1 | 0.5 | 9 | 50.0 |\n\n"
    )


def test_only_the_figures_of_published_parts_are_copied(tmp_path):
    (tmp_path / "README.md").write_text("")
    parts = ("teaching.answers", "papers.hgclr.ablations")
    for part in parts:
        (tmp_path / f"{part}.png").write_bytes(b"")
    copied = update_pages(tmp_path, {part: {"size": "whole"} for part in parts}, tmp_path)
    assert [path.name for path in copied] == ["teaching.answers.png"]


def test_every_table_of_results_in_the_manual_is_written_by_the_command():
    manual = "\n".join(page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    assert {block["name"] for block in BLOCK.finditer(manual) if "|" in block[0]} == set(TABLES)
    assert {part for _, parts in TABLES.values() for part in parts} <= set(PARTS)
    assert not re.findall(r"^\|.*\| \**\d\d\.\d\** \|.*", BLOCK.sub("", manual), re.M)


def test_the_page_names_the_part_behind_each_table():
    page = (ROOT / "docs" / "benchmarks.md").read_text("utf-8")
    assert not [part for _, parts in TABLES.values() for part in parts if f"`{part}`" not in page]


def test_results_stand_on_one_page_and_none_of_its_tables_is_typed():
    pages = {page.name: page.read_text("utf-8") for page in ROOT.glob("docs/*.md")}
    assert [name for name, text in pages.items() if BLOCK.search(text)] == ["benchmarks.md"]
    assert not re.findall(r"^\|.*", BLOCK.sub("", pages["benchmarks.md"]), re.M)


@pytest.mark.download
def test_quick_mode_writes_its_tables_and_resumes(data_folder, tmp_path, capsys, monkeypatch):
    # One layer of the real encoder still separates topics, at a fraction of the cost.
    shallow = partial(AutoModel.from_pretrained, num_hidden_layers=1)
    monkeypatch.setattr(ContrasortModel, "load_encoder", staticmethod(shallow))
    parts = ["texts.count_given", "texts.count_found", "texts.untuned", "taxonomies.scale", "speed.start_up"]
    parts += [
        "everyday.fast",
        "taxonomies.zero_shot",
        "report.cost",
        "topics.updates",
        "scale.reading",
        "papers.hgclr.ablations",
    ]
    command = ["--data", str(data_folder), "--out", str(tmp_path), "--quick", "--parts", *parts]
    assert main(command) == 0
    rows = json.loads((tmp_path / "texts.count_given.json").read_text())["rows"]
    assert rows[0]["acc"] > 0.5
    assert all(f"## {part}" in (tmp_path / "results.md").read_text() for part in parts)
    assert (tmp_path / "figures" / "papers.hgclr.ablations.png").read_bytes().startswith(b"\x89PNG")
    assert main(command) == 0
    assert capsys.readouterr().err.count("is already in") == len(parts)
