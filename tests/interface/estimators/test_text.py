import copy
import dataclasses
import random

import numpy as np
import pandas as pd
import pytest
import torch

from contrasort import InputError, TextClusterer
from contrasort.algorithms import geometry
from contrasort.algorithms.metrics import clustering_scores
from support.tiny import TOPICS, topic_texts


def test_topics_are_found_named_and_numbered_by_size(fitted):
    clusterer, _, topics = fitted
    assert clustering_scores(topics, clusterer.labels_)["acc"] > 0.95
    assert list(np.bincount(clusterer.labels_)) == sorted(np.bincount(clusterer.labels_), reverse=True)
    fruit = clusterer.labels_[topics.index("fruit")]
    assert any(word in clusterer.cluster_names_[fruit].lower() for word in TOPICS["fruit"])
    assert ((clusterer.confidence_ >= 0.25) & (clusterer.confidence_ <= 1)).all()


def test_rows_keep_their_cluster_reloaded_shuffled_and_alone(fitted, tmp_path):
    clusterer, texts, _ = fitted
    clusterer.save_pretrained(tmp_path)
    again = TextClusterer.from_pretrained(tmp_path)
    order = np.random.default_rng(0).permutation(len(texts))
    assert (again.predict([texts[index] for index in order]) == clusterer.labels_[order]).all()
    alone = [again.model_.predict([text])[0] for text in texts]
    assert [answer["cluster"] for answer in alone] == list(clusterer.labels_)
    assert [answer["confidence"] for answer in alone] == pytest.approx(clusterer.confidence_, abs=0.0011)


def test_the_model_itself_cleans_texts_as_the_commands_do(fitted):
    messy = ["ap\u00adple \x1b[31mpear\x1b[0m", "\u200b", None]
    assert fitted[0].model_.predict(messy) == fitted[0].model_.predict(["apple pear", "", ""])


def test_one_seed_fixes_everything_and_leaves_global_generators_alone(fitted, text_encoder):
    clusterer, texts, _ = fitted
    torch.manual_seed(5), np.random.seed(5), random.seed(5)
    expected = torch.rand(1), np.random.rand(), random.random()
    torch.manual_seed(5), np.random.seed(5), random.seed(5)
    second = TextClusterer(4, encoder=text_encoder).fit(texts)
    assert (torch.rand(1), np.random.rand(), random.random()) == expected
    torch.testing.assert_close(second.model_.state_dict(), clusterer.model_.state_dict(), rtol=0, atol=0)


def test_duplicates_count_once_and_blanks_keep_their_row(fitted, text_encoder):
    clusterer, texts, _ = fitted
    swamped = TextClusterer(4, encoder=text_encoder).fit([*texts, *[texts[0].upper()] * 3000, " ", None])
    assert clustering_scores(clusterer.labels_, swamped.labels_[: len(texts)])["acc"] == 1
    assert list(swamped.labels_[len(texts) :]) == [0] * 3000 + [-1, -1]
    assert list(swamped.predict(["", float("nan")])) == [-1, -1]
    assert len(swamped.predict([])) == 0


@pytest.mark.parametrize(
    ("texts", "count"),
    [
        (["apple", "saw"], 2),
        (["apple", "saw", "golf"], "auto"),
        (["apple pear", "saw drill", "golf polo", "rain fog", "apple plum"], 5),
        (["the", "and the", "a my", "with", "about a", "my the"], 2),
        (topic_texts(5)[0], 17),
    ],
)
def test_few_rows_give_as_many_named_clusters_as_were_asked_for(text_encoder, texts, count):
    clusterer = TextClusterer(count, encoder=text_encoder).fit(texts)
    assert set(clusterer.labels_) == set(range(clusterer.n_clusters_ if count == "auto" else count))
    assert len(set(filter(None, clusterer.cluster_names_))) == clusterer.n_clusters_
    assert list(clusterer.predict(texts)) == list(clusterer.labels_)


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ({"n_clusters": 3}, ["apple", "Apple", "saw"], "only 2 distinct"),
        ({"n_clusters": 2.5}, ["apple", "saw"], "whole number"),
        ({"preset": "quick"}, ["apple", "saw"], "one of auto, fast"),
        ({}, ["", None], "at least 2"),
        ({}, "apple saw", "list or a column"),
    ],
)
def test_bad_input_is_refused(text_encoder, options, texts, message):
    with pytest.raises(InputError, match=message):
        TextClusterer(encoder=text_encoder, **options).fit(texts)


def test_beyond_the_sample_no_step_sees_all_rows_and_every_row_is_labelled(text_encoder, monkeypatch):
    texts, topics = topic_texts(150)
    seen, project = [], geometry.project
    monkeypatch.setattr("contrasort.algorithms.sampling.SAMPLE_ROWS", 200)
    monkeypatch.setattr(
        "contrasort.algorithms.partition.project",
        lambda rows: seen.append(len(rows)) or project(rows),
    )
    clusterer = TextClusterer(4, encoder=text_encoder).fit(texts)
    assert set(seen) == {200}
    assert clustering_scores(topics, clusterer.labels_)["acc"] > 0.95


def test_arrays_and_tables_of_several_text_columns_are_taken(fitted):
    clusterer, texts, _ = fitted
    halves = pd.DataFrame([text.split(" ", 1) for text in texts], columns=["title", "body"])
    for column in (np.array(texts), halves):
        assert list(clusterer.predict(column)) == list(clusterer.labels_)


def test_the_fitted_columns_are_those_of_predicting_the_same_texts(fitted):
    clusterer, texts, _ = fitted
    assert clusterer.fitted_columns() == clusterer.predict_columns(texts)
    with pytest.raises(dataclasses.FrozenInstanceError):
        clusterer._result.clusters = None


def test_known_rows_are_left_out_of_the_scores(text_encoder, tmp_path):
    texts, topics = topic_texts()
    known = [topic if topics.index(topic) == row else None for row, topic in enumerate(topics)]
    clusterer = TextClusterer(4, encoder=text_encoder).fit(texts, known=known)
    wrong_where_known = ["other" if label else topic for label, topic in zip(known, topics, strict=True)]
    scores = [
        clusterer.write_report(tmp_path / "r.html", truth=truth) for truth in (topics, wrong_where_known)
    ]
    assert scores[0] == scores[1]


def test_a_tree_takes_labels_in_place_of_predicting_them(fitted):
    clusterer, texts, _ = fitted
    assert clusterer.tree(texts, labels=clusterer.labels_) == clusterer.tree(texts)
    for labels in ([0], [4] * len(texts)):
        with pytest.raises(InputError, match="from -1 to 3"):
            clusterer.tree(texts, labels=labels)


def test_fewer_rows_than_clusters_are_scored_after_an_update(fitted, tmp_path):
    clusterer, texts, topics = copy.deepcopy(fitted)
    scores = clusterer.update(texts[:2]).write_report(tmp_path / "report.html", truth=topics[:2])
    assert list(scores) == ["This model"]
