import json

import pytest

from benchmarks.__main__ import main
from benchmarks.results import table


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


def test_a_missing_data_folder_is_refused(tmp_path, capsys):
    assert main(["--data", str(tmp_path / "absent"), "--out", str(tmp_path)]) == 2
    assert "does not exist" in capsys.readouterr().err


@pytest.mark.download
def test_quick_mode_writes_its_tables_and_resumes(data_folder, tmp_path, capsys):
    parts = ["texts.count_given", "texts.count_found", "texts.untuned", "taxonomies.scale", "speed.start_up"]
    command = ["--data", str(data_folder), "--out", str(tmp_path), "--quick", "--parts", *parts]
    assert main(command) == 0
    rows = json.loads((tmp_path / "texts.count_given.json").read_text())["rows"]
    assert rows[0]["acc"] > 0.5
    assert all(f"## {part}" in (tmp_path / "results.md").read_text() for part in parts)
    assert main(command) == 0
    assert capsys.readouterr().err.count("is already in") == len(parts)
