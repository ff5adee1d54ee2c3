import shutil

import pytest

from contrasort.cli import main
from support.reviews import MARKUP
from support.tiny_taxonomy import labelled_texts
from support.trained import write_csv


@pytest.fixture
def clusters(clustered, tmp_path):
    """A folder of the clusters fruit, tools, sport and sky, free to change. Its last row is blank."""
    return shutil.copytree(clustered, tmp_path / "clusters")


def trained_on(rows, folder, encoder):
    source = write_csv(folder / "rows.csv", [("text", "category"), *rows])
    flags = ["--labels", "category", "--encoder", encoder, "--out", str(folder / "out")]
    assert main(["train", str(source), *flags]) == 0
    return folder / "out"


@pytest.fixture(scope="session")
def _taxonomy(tmp_path_factory, text_encoder):
    rows = [
        (f"{text} {MARKUP}", label * (row < 16))
        for row, (text, label) in enumerate(zip(*labelled_texts(15), strict=True))
    ]
    return trained_on(rows, tmp_path_factory.mktemp("taxonomy"), text_encoder)


@pytest.fixture
def taxonomy(_taxonomy, tmp_path):
    """A folder that `train` wrote, free to change. Of its 60 rows, the first 16 are labelled."""
    return shutil.copytree(_taxonomy, tmp_path / "taxonomy")


@pytest.fixture
def several_labels(tmp_path, text_encoder):
    texts, labels = labelled_texts(6)
    labels = [f"{label} | {'urgent' if row % 2 else 'calm'}" * (row < 18) for row, label in enumerate(labels)]
    return trained_on(zip(texts, labels, strict=True), tmp_path, text_encoder)
