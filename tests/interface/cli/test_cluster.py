import csv
import errno
import os
import subprocess
import sys

import pytest
from filelock import FileLock

from contrasort.cli import main
from support.isolated import run_without_contrasort
from support.sheets import FILES, as_predicted
from support.tiny import topic_texts


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def tickets(tmp_path_factory):
    path = tmp_path_factory.mktemp("input") / "tickets.csv"
    rows = [
        [f"{index:03}", text, topic, "NA"]
        for index, (text, topic) in enumerate(zip(*topic_texts(), strict=True))
    ]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["id", "body", "topic", "cluster"], *rows, ["120", "", "sky", "=1+1"]])
    return path


@pytest.fixture(scope="module")
def cluster(tickets, text_encoder):
    def command(out, *flags, source=tickets):
        return main(
            ["cluster", str(source), "--encoder", text_encoder, "--clusters", "4", "--out", str(out), *flags]
        )

    return command


@pytest.fixture(scope="module")
def results(cluster, tmp_path_factory):
    out = tmp_path_factory.mktemp("results")
    assert cluster(out, "--truth", "topic") == 0
    return out


def test_cluster_writes_every_row_a_report_and_a_model(results):
    assert sorted(path.name for path in results.iterdir()) == FILES
    rows = as_predicted(read(results / "assignments.csv"))
    assert list(rows[0]) == ["id", "body", "topic", "input_cluster", "cluster", "cluster_name", "confidence"]
    assert [row["id"] for row in rows] == [f"{index:03}" for index in range(121)]
    assert (rows[-1]["cluster"], rows[-1]["input_cluster"], rows[0]["input_cluster"]) == ("-1", "'=1+1", "NA")
    assert "k-means on the untrained encoder" in (results / "report.html").read_text(encoding="utf-8")


def test_predict_repeats_the_assignments_in_blocks(results, tickets, tmp_path, monkeypatch):
    monkeypatch.setattr("contrasort.cli.predict._BLOCK_ROWS", 50)
    assert main(["predict", str(results / "model"), str(tickets), "--out", str(tmp_path / "again.csv")]) == 0
    for again, first in zip(
        read(tmp_path / "again.csv"), as_predicted(read(results / "assignments.csv")), strict=True
    ):
        assert float(again.pop("confidence")) == pytest.approx(float(first.pop("confidence")), abs=0.0011)
        assert again == first


def test_the_model_loads_without_contrasort_and_survives_saving_again(results, tmp_path):
    texts = topic_texts()[0]
    code = f"""
import json
from transformers import AutoModel, AutoTokenizer
AutoModel.from_pretrained({str(results / "model")!r}, trust_remote_code=True).save_pretrained("again")
model = AutoModel.from_pretrained("again", trust_remote_code=True)
tokenizer, texts = AutoTokenizer.from_pretrained("again", trust_remote_code=True), {texts!r}
logits = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits
print(json.dumps([[answer["cluster"] for answer in model.predict(texts)], logits.argmax(1).tolist()]))
"""
    expected = [int(row["cluster"]) for row in read(results / "assignments.csv")[:-1]]
    assert run_without_contrasort(code, tmp_path) == [expected, expected]


@pytest.mark.parametrize(
    ("flags", "content", "message"),
    [
        ([], None, "does not exist"),
        (["--text", "subject"], "id,body\n1,apple\n", "'body'"),
        (["--truth", "label"], "id,body\n1,apple\n", "--truth"),
        (["--text", "body"], "id,body\n1,\n2, \n", "no usable rows"),
        (["--text", "body"], "id,body\n1,apple\n2,apple\n3,saw\n", "only 2 distinct"),
        (["--encoder", "no/such/folder"], "body\napple\nsaw\ngolf\nfog\n", "Cannot load the encoder"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cluster, tmp_path, capsys, flags, content, message):
    if content is not None:
        (tmp_path / "in.csv").write_text(content)
    assert cluster(tmp_path / "new" / "out", *flags, source=tmp_path / "in.csv") == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("Error: ")
    assert message in error
    assert not (tmp_path / "new").exists()


def test_a_folder_in_use_is_refused_and_overwrite_spares_other_files(cluster, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert cluster(tmp_path) == 2
    assert "--overwrite" in capsys.readouterr().err
    with FileLock(tmp_path / ".lock"):
        assert cluster(tmp_path, "--overwrite") == 2
    assert "Another run" in capsys.readouterr().err
    assert cluster(tmp_path, "--overwrite") == 0
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert cluster(tmp_path, "--overwrite", "--text", "body", source=tmp_path / "assignments.csv") == 2
    assert "replace the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), 1)]
)
def test_ctrl_c_or_a_full_disk_leaves_earlier_results_whole(cluster, results, monkeypatch, failure, status):
    def fail(*args, **kwargs):
        raise failure

    before = snapshot(results)
    monkeypatch.setattr("contrasort.modeling.modeling_base.sources_of", fail)
    assert cluster(results, "--overwrite", "--seed", "1") == status
    assert snapshot(results) == before


def test_predict_refuses_what_cannot_work(results, tickets, tmp_path, capsys):
    out = ["--out", str(tmp_path / "out.csv")]
    (tmp_path / "other.csv").write_text("id,subject\n1,apple pear\n")
    for arguments, message in [
        ([tmp_path / "absent", tickets, *out], "no model folder"),
        ([tmp_path, tickets, *out], "not a contrasort model"),
        ([results, tmp_path / "other.csv", *out], "'body'"),
        ([results, tickets, *out, "--min-confidence", "0.5"], "does not apply"),
        ([results, tickets, "--out", tickets], "replace an input"),
    ]:
        assert main(["predict", *map(str, arguments)]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_help_and_a_missing_file_import_nothing_heavy(tmp_path):
    code = """
import sys
from contrasort.cli import main
for command in (["cluster", "x.csv"], ["train", "x.csv", "--labels", "a"], ["predict", "model", "x.csv"]):
    assert main([*command, "--out", "out"]) == 2
print(sorted({"numpy", "torch", "transformers", "sklearn", "pyarrow", "datasets"} & set(sys.modules)))
"""
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.stdout.strip() == "[]", result.stderr


def test_help_prints_on_a_terminal_that_knows_only_ascii():
    command = [sys.executable, "-m", "contrasort", "cluster", "--help"]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True
    )
    assert b"--clusters" in result.stdout
