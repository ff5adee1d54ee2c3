"""Commands under `accelerate launch`: two "machines" on the loopback address."""

import json
import re
import sys

import pytest

from contrasort.cli import main
from support.isolated import QUICK_START
from support.launching import two_machines
from support.tiny_taxonomy import labelled_texts
from support.trained import write_csv

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs torch's CPU process groups")
# One launch runs them all, as starting a process takes longer than any of them.
SCRIPT = """
import json, os, sys
from contrasort.cli import main
from contrasort.runtime.helpers import run_launched
def commands():
    print([main(command) for command in json.loads(sys.argv[1])])
run_launched(commands)
print("Limit on threads:", os.environ.get("OMP_NUM_THREADS"))
"""


def commands(folder, source, encoder):
    options = ["--encoder", encoder, "--text", "text"]
    return [
        ["cluster", source, *options, "--clusters", "4", "--out", f"{folder}/clusters"],
        ["train", source, *options, "--labels", "topic", "--max-steps", "4", "--out", f"{folder}/labels"],
        ["predict", f"{folder}/clusters", source, "--quantize", "--out", f"{folder}/predicted.csv"],
        ["cluster", f"{folder}/absent.csv", "--out", f"{folder}/absent"],
    ]


def test_two_processes_share_the_embedding_and_write_what_one_does(text_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv(
        "CONTRASORT_CACHE", str(tmp_path / "cache")
    )  # A partly filled one changes the batches.
    source = str(
        write_csv(tmp_path / "rows.csv", [("text", "topic"), *zip(*labelled_texts(250), strict=True)])
    )
    (tmp_path / "run.py").write_text(QUICK_START + SCRIPT)
    script = ["run.py", json.dumps(commands(tmp_path / "two", source, text_encoder))]
    with two_machines(*script, folder=tmp_path, CONTRASORT_CACHE=str(tmp_path)) as machines:
        assert [main(command) for command in commands(tmp_path / "one", source, text_encoder)] == [0, 0, 0, 2]
        first, second = ("".join(machine.finish()) for machine in machines)
    assert "[0, 0, 0, 2]" in first
    assert "Limit on threads: None" in first and "Limit on threads: 1" in second
    assert len(re.findall(r"Other processes embedded [1-9]", first)) >= 3
    assert "Fine-tuning" in first and "rows.csv" not in second
    for name in (
        "clusters/assignments.csv",
        "labels/assignments.csv",
        "labels/model/model.safetensors",
        "predicted.csv",
    ):
        assert (tmp_path / "two" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()
