from importlib import import_module
from importlib.resources import files

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from sklearn.metrics.pairwise import cosine_distances
from transformers import pipeline

from contrasort import InputError, TextClusterer, split_texts
from contrasort.cli import main
from contrasort.configuration.errors import worded
from contrasort.runtime.console import progress_bar
from support.tiny import TOPICS


def test_frames_have_the_inputs_index(fitted, fitted_classifier):
    texts = pd.Series([*fitted[1], None], index=[f"t{row}" for row in range(len(fitted[1]) + 1)])
    clusterer = fitted[0].copy().assign(texts)
    assert clusterer.to_frame()["cluster"].to_dict() == dict(
        zip(texts.index, [*fitted[0].labels_, -1], strict=True)
    )
    assert clusterer.edit(merge=[[0, 1]]).to_frame(levels=True).index.equals(texts.index)
    for estimator in (clusterer, fitted_classifier):
        frame = estimator.to_frame(texts[5:9], top_k=2)
        assert frame.index.equals(texts.index[5:9]) and "confidence_2" in frame
    assert clusterer.set_output(transform="pandas").transform(texts[:2]).index.equals(texts.index[:2])


def test_keywords_are_each_topics_words(fitted):
    assert sorted(sorted(" ".join(own).split()) for own in fitted[0].keywords_) == sorted(
        map(sorted, TOPICS.values())
    )
    assert fitted[0].summary()["size"].tolist() == [30] * 4


def test_probabilities_and_alternatives_are_the_models(fitted):
    clusterer, texts = fitted[0], ["apple hammer rain", "golf pear", ""]
    chances, answers = (
        clusterer.predict_proba(texts),
        pipeline("contrasort", model=clusterer.model_)(texts, top_k=9),
    )
    np.testing.assert_allclose(chances.sum(axis=1), [1, 1, 0], atol=1e-6)
    for own, answer in zip(chances[:2], answers, strict=False):
        ranked = [answer, *answer["alternatives"]]
        assert [one["cluster"] for one in ranked] == np.argsort(-own).tolist()
        np.testing.assert_allclose([one["confidence"] for one in ranked], np.sort(own)[::-1], atol=1e-3)
    assert answers[2]["alternatives"] == []
    assert clusterer.predict_columns([""], top_k=2, levels=True)["cluster_2"] == [-1]


def test_transform_gives_the_distance_from_each_clusters_mean(fitted):
    clusterer, texts, _ = fitted
    vectors = clusterer.model_.encode(distinct := list(dict.fromkeys(texts))).numpy()
    vectors, labels = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), clusterer.predict(distinct)
    expected = cosine_distances(vectors, [vectors[labels == cluster].mean(axis=0) for cluster in range(4)])
    np.testing.assert_allclose(clusterer.transform([*distinct, ""]), [*expected, [1] * 4], atol=1e-4)


def test_mentions_keep_their_texts_index():
    pieces = split_texts(pd.Series(["Too dear. Too slow.", None], index=["a", "b"]))
    assert list(pieces.items()) == [("a", "Too dear."), ("a", "Too slow."), ("b", "")]
    with pytest.raises(InputError, match="reset_index"):
        split_texts(pieces)


def test_durations_are_compared_as_days(fitted):
    days = pd.Series(np.where(fitted[0].labels_ == 0, 9, 1 + np.arange(120) % 3), name="wait")
    found = fitted[0].findings(pd.to_timedelta(days, unit="D"))
    assert len(found) and found.equals(fitted[0].findings(days))


def test_no_centroid_is_a_single_rows_vector(text_encoder, fitted):
    model = TextClusterer(10, encoder=text_encoder).fit(texts := fitted[1][:12]).model_
    assert cosine_distances(model.centroids.detach(), model.encode(texts)).min() > 1e-3


@pytest.mark.parametrize(
    ("by", "message"), [("region", "the columns themselves"), ({"day": [1]}, "1 entries")]
)
def test_by_must_hold_an_entry_an_item(fitted, by, message):
    with pytest.raises(InputError, match=message):
        fitted[0].findings(by)


def test_messages_name_what_the_caller_can_type(tmp_path, capsys):
    assert worded("Use --preset fast, --clusters or --keep-boilerplate; not '--names' or --out.") == (
        "Use preset=\"fast\", n_clusters= or keep_boilerplate=True; not '--names' or --out."
    )
    with pytest.raises(InputError, match="give encoder= the Hub id"):
        TextClusterer(encoder=tmp_path).fit(["a", "b"])
    (source := tmp_path / "rows.txt").write_text("apple pear\nhammer saw\n")
    assert main(["cluster", str(source), "--encoder", str(tmp_path), "--out", str(tmp_path / "out")]) == 2
    assert "give --encoder the Hub id" in capsys.readouterr().err


def test_only_a_running_kernel_gets_a_notebooks_progress_bars():
    import_module("ipykernel")
    assert progress_bar("Embedding", total=1, unit="text").disable
    code = "from contrasort.runtime.console import progress_bar\nprogress_bar('', total=1, unit='').disable"
    book = NotebookClient(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])).execute()
    assert book.cells[0].outputs[-1]["data"]["text/plain"] == "False"


@pytest.mark.download
def test_the_tour_runs(tmp_path):
    book = nbformat.reads((files("contrasort.examples") / "tour.ipynb").read_text(encoding="utf-8"), 4)
    NotebookClient(book, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in book.cells for output in cell.get("outputs", ())]
    assert any("“Late deliveries” rose" in output.get("text", "") for output in outputs)
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
