"""Fixtures of images, of fitted estimators, and of a folder that `cluster` wrote."""

import copy
import csv

import pytest

from support.tiny import topic_texts
from support.tiny_images import save_image_encoder, save_image_folder
from support.tiny_taxonomy import labelled_texts


@pytest.fixture(scope="session")
def _three_topics(text_encoder):
    from contrasort import TextClusterer

    texts, topics = topic_texts(40)
    old = [text for text, topic in zip(texts, topics, strict=True) if topic != "sky"]
    return TextClusterer(3, encoder=text_encoder).fit(old), old


@pytest.fixture
def without_sky(_three_topics):
    """A clusterer of three of the four topics, free to change, and its texts."""
    return copy.deepcopy(_three_topics)


@pytest.fixture(scope="session")
def clustered(tmp_path_factory, text_encoder):
    """A folder that `cluster` wrote, seeded with two rows a topic. Do not change it."""
    from contrasort.cli import main

    folder = tmp_path_factory.mktemp("clustered")
    texts, topics = topic_texts()
    known = [topic if topics[:row].count(topic) < 2 else "" for row, topic in enumerate(topics)]
    rows = [[f"{row:03}", *cells] for row, cells in enumerate(zip(texts, topics, known, strict=True))]
    rows += [["120", "=apple pear plum", "fruit", ""], ["121", "", "", ""]]
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "note", "topic", "known"], *rows])
    options = ["--text", "note", "--known", "known", "--truth", "topic", "--clusters", "4"]
    out = folder / "out"
    assert (
        main(["cluster", str(folder / "rows.csv"), "--out", str(out), "--encoder", text_encoder, *options])
        == 0
    )
    return out


@pytest.fixture(scope="session")
def fitted(text_encoder):
    """A `fast` clusterer with its texts and their topics. Do not change it."""
    from contrasort import TextClusterer

    texts, topics = topic_texts()
    return TextClusterer(4, encoder=text_encoder).fit(texts), texts, topics


@pytest.fixture(scope="session")
def fitted_classifier(text_encoder):
    """A `fast` classifier. Tests must not change it."""
    from contrasort import HierarchicalClassifier

    return HierarchicalClassifier(preset="fast", encoder=text_encoder).fit(*labelled_texts())


@pytest.fixture(scope="session")
def image_encoder(tmp_path_factory):
    return save_image_encoder(tmp_path_factory.mktemp("tiny-dinov2"))


@pytest.fixture
def photos(tmp_path):
    """A folder of 36 images in three subfolders."""
    save_image_folder(tmp_path / "photos")
    return tmp_path / "photos"
