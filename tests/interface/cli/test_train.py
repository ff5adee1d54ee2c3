import csv
import json

import pytest
import torch
from safetensors.torch import load_file

from contrasort import HierarchicalClassifier
from contrasort.cli import main
from contrasort.files.ownership import own_checkpoints
from contrasort.trainers import train_hgclr
from contrasort.trainers.resumable import ResumableTrainer
from support.sheets import FILES
from support.tiny_taxonomy import LABELS, labelled_texts


def write_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return str(path)


@pytest.fixture
def table(tmp_path):
    return write_csv(tmp_path / "rows.csv", ["body", "label"], zip(*labelled_texts(12), strict=True))


def test_train_then_predict_gives_paths_alternatives_and_back_off(tmp_path, text_encoder):
    rows = [
        [text, *(label.split(" > ") + [""] * 2)[:3]] for text, label in zip(*labelled_texts(), strict=True)
    ]
    source = write_csv(tmp_path / "rows.csv", ["body", "l1", "l2", "l3"], rows)
    texts = ["the grape plum peach apple mango", "", "the grape plum peach hammer file wrench", "zebra 7"]
    new = write_csv(tmp_path / "new.csv", ["label", "body"], [["x", text] for text in texts])
    out, answers = tmp_path / "out", tmp_path / "answers.csv"

    assert main(["train", source, "--labels", "l1,l2,l3", "--encoder", text_encoder, "--out", str(out)]) == 0
    assert (
        main(["predict", str(out), new, "--out", str(answers), "--top-k", "2", "--min-confidence", "0.85"])
        == 0
    )

    found = list(csv.DictReader(answers.read_text(encoding="utf-8-sig").splitlines()))
    assert list(found[0]) == ["input_label", "body", "label", "confidence", "label_2", "confidence_2"]
    assert [row["label"] for row in found] == [LABELS["fruit"], "", "things", ""]
    assert sorted(path.name for path in out.iterdir()) == [name for name in FILES if name != "clusters.csv"]


@pytest.mark.parametrize(
    ("label", "taxonomy", "message"),
    [
        ("[[]]", None, "line 3 of rows.csv is empty"),
        ("a >  > c", None, "line 3 of rows.csv has a gap"),
        ("z", "Root\ta\tb\n", "'z' in line 3 of rows.csv is not in the taxonomy"),
        ("b", "Root\ta\nb\tc\nc\tb\n", "cycle"),
    ],
)
def test_faulty_labels_exit_with_2_and_write_nothing(tmp_path, capsys, label, taxonomy, message):
    source = write_csv(tmp_path / "rows.csv", ["text", "path"], [["apple", "a"], ["saw", label]])
    flags = ["--labels", "path", "--out", str(tmp_path / "out")]
    if taxonomy:
        (tmp_path / "t.taxonomy").write_text(taxonomy)
        flags += ["--taxonomy", str(tmp_path / "t.taxonomy")]

    assert main(["train", source, *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def script(table, text_encoder, folder, *flags):
    common = ["--data", table, "--labels", "label", "--encoder", text_encoder, "--output_dir", str(folder)]
    return train_hgclr.main([*common, *flags])


def test_the_script_takes_ablations_stops_early_and_scores_a_test_file(tmp_path, table, text_encoder):
    flags = ["--graph_encoder", "none", "--decoding", "paths", "--learning_rate", "0", "--patience", "2"]

    assert script(table, text_encoder, tmp_path / "out", *flags, "--test", table) == 0

    config = json.loads((tmp_path / "out" / "config.json").read_text())
    assert config["graph_encoder"] == "none"
    assert config["training_run"]["settings"]["steps"] == 3 * 4  # Three epochs of a possible hundred.
    assert 0 < config["training_run"]["test_scores"]["hierarchical_f1"] < 1


@pytest.mark.parametrize("preset", ["paper", "full"])
def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, table, text_encoder, monkeypatch, preset):
    flags = [
        "--preset",
        preset,
        "--max_steps",
        "6",
        "--save_steps",
        "2",
        "--learning_rate",
        "1e-3",
        "--validation",
        table,
    ]
    assert script(table, text_encoder, tmp_path / "whole", *flags) == 0
    save = ResumableTrainer._save_checkpoint

    def save_then_stop(self, *args):
        save(self, *args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ResumableTrainer, "_save_checkpoint", save_then_stop)
        assert script(table, text_encoder, tmp_path / "broken", *flags) == 130
    [checkpoint] = own_checkpoints(tmp_path / "broken")
    assert HierarchicalClassifier.from_pretrained(checkpoint).predict_proba(["apple"]).sum() == pytest.approx(
        1
    )

    assert script(table, text_encoder, tmp_path / "broken", *flags) == 0
    whole, resumed = (load_file(tmp_path / name / "model.safetensors") for name in ("whole", "broken"))
    torch.testing.assert_close(whole, resumed, atol=0, rtol=0)


def train(source, text_encoder, *flags):
    return main(["train", source, "--encoder", text_encoder, "--out", f"{source}.out", *map(str, flags)])


def test_ids_serve_as_labels_and_come_back_and_the_tree_is_shown(tmp_path, text_encoder, capsys):
    ids = dict(zip(LABELS.values(), ["071", "8", "93", "104"], strict=True))
    (tmp_path / "tree.txt").write_text("".join(f"{code} - {path}\n" for path, code in ids.items()))
    rows = [(text, int(ids[label])) for text, label in zip(*labelled_texts(12), strict=True)]
    source = write_csv(tmp_path / "rows.csv", ["text", "code"], rows)

    assert train(source, text_encoder, "--labels", "code", "--taxonomy", tmp_path / "tree.txt") == 0

    screen = capsys.readouterr().err
    assert (
        "Read 48 rows of rows.csv; header in line 1: 'text', 'code'; nothing left out; text from 'text'."
        in screen
    )
    assert "7 categories on 3 levels, with their rows:\n  things (24)\n    food (12): fruit (12)\n" in screen
    columns = HierarchicalClassifier.from_pretrained(f"{source}.out").predict_columns(["pear plum"])
    assert (columns["label"], columns["label_id"]) == ([LABELS["fruit"]], ["071"])


def test_flags_set_the_header_the_encoding_and_the_separators(tmp_path, text_encoder):
    rows = zip(*labelled_texts(12), strict=True)
    content = "".join(f"{text}\t{label.replace(' > ', '/')}; я\n" for text, label in rows)
    (tmp_path / "rows.tsv").write_bytes(content.encode("koi8_r"))
    flags = ["--header", "none", "--encoding", "koi8_r", "--label-separator", ";", "--level-separator", "/"]

    assert train(str(tmp_path / "rows.tsv"), text_encoder, "--labels", "column_2", *flags) == 0

    classifier = HierarchicalClassifier.from_pretrained(tmp_path / "rows.tsv.out")
    assert list(classifier.classes_) == [*sorted(LABELS.values()), "я"]


@pytest.mark.parametrize(
    ("label", "status", "message"),
    [
        ("a | b", 2, "Every row has the label 'a | b'"),
        ("case {row}", 0, "48 top-level categories. Check that the labels are categories"),
        ("{group} > title {group}", 0, "the levels group nothing"),
    ],
)
def test_a_degenerate_tree_is_refused_or_warned_of(tmp_path, text_encoder, capsys, label, status, message):
    texts = labelled_texts(12)[0]
    rows = [(text, label.format(row=row, group=row % 12)) for row, text in enumerate(texts)]

    assert (
        train(write_csv(tmp_path / "t.csv", ["text", "label"], rows), text_encoder, "--labels", "label")
        == status
    )
    assert message in capsys.readouterr().err
