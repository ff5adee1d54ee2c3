"""Fixtures of one finished command a method."""

import csv
from dataclasses import dataclass
from pathlib import Path

import pytest

from contrasort.cli import main
from support.tiny_images import save_image_encoder, save_image_folder
from support.tiny_taxonomy import labelled_texts

# Without the commands' cleaning, the tokenizer would read these differently.
AWKWARD_TEXTS = ["", "  ", "\x1b[31mapple\x1b[0m pear", "plum\x1cgrape", "zebra", "fog " * 90]


@dataclass
class Trained:
    """A command's output folder, new items, and the columns that `contrasort predict` gave for them."""

    out: Path
    source: Path
    items: list
    answers: list

    @property
    def model(self):
        return self.out / "model"


def predicted(model, source, target, *flags):
    assert main(["predict", str(model), str(source), "--out", str(target), *flags]) == 0
    kinds = {"cluster": int, "cluster_name": str, "label": str, "confidence": float}
    with target.open(encoding="utf-8-sig", newline="") as file:
        return [{key: kinds[key](row[key]) for key in kinds if key in row} for row in csv.DictReader(file)]


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


@pytest.fixture(scope="session")
def predict():
    return predicted


@pytest.fixture(scope="session")
def trained(text_encoder, tmp_path_factory):
    """One finished command a method, by name. Do not change them."""
    root = tmp_path_factory.mktemp("trained")
    table = write_csv(root / "rows.csv", [("text", "truth"), *zip(*labelled_texts(20), strict=True)])
    texts = [*labelled_texts(2, seed=1)[0], *AWKWARD_TEXTS]
    new = write_csv(root / "new.csv", [("id", "text"), *enumerate(texts)])
    save_image_folder(root / "photos", 8)
    images = sorted(map(str, save_image_folder(root / "new", 2)))
    image_encoder = save_image_encoder(root / "tiny-dinov2")
    commands = {
        "sccl": ["cluster", table, "--clusters", "4", "--truth", "truth", "--encoder", text_encoder],
        "hgclr": ["train", table, "--labels", "truth", "--encoder", text_encoder],
        "cc": [
            "cluster",
            root / "photos",
            "--clusters",
            "3",
            "--truth",
            "folder",
            "--encoder",
            image_encoder,
        ],
    }
    runs = {}
    for name, command in commands.items():
        assert main([*map(str, command), "--out", str(root / name)]) == 0
        source, items = (root / "new", images) if name == "cc" else (new, texts)
        runs[name] = Trained(root / name, source, items, predicted(root / name, source, root / "answers.csv"))
    return runs


@pytest.fixture(params=["sccl", "hgclr", "cc"])
def run(request, trained):
    return trained[request.param]
