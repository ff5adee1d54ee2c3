import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from contrasort import InputError, SCCLConfig, TextClusterer
from contrasort.modeling.cluster_head import ClusterHead
from contrasort.steering.editing import _close_gaps
from contrasort.steering.requests import read_edits
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings
from support.tiny import TOPICS, topic_texts

WORDS = [word for words in TOPICS.values() for word in words]
# Texts of mixed topics lie near the boundaries, where a careless change would show.
MIXED = [" ".join(words) for words in np.random.default_rng(0).choice(WORDS, (300, 4))]


def test_a_gate_takes_from_a_centre_only_on_its_far_side():
    head = ClusterHead(2, SCCLConfig(num_clusters=3, num_gates=1))
    head.weight.copy_(torch.tensor([[1.0, 0], [-1, 0], [1, 0], [0, 2]]))
    head.gate_sides.copy_(torch.tensor([[1.0], [0], [-1]]))

    logits = head(torch.tensor([[3.0, 1], [3, -2]]))

    assert logits.tolist() == [[3, -3, 3 - 2], [3 - 4, -3, 3]]


def test_a_rename_changes_nothing_but_the_name(without_sky):
    clusterer, _ = without_sky
    before, names = clusterer.predict_columns(MIXED), clusterer.cluster_names_

    after = clusterer.edit(rename={1: "  Mine "}).predict_columns(MIXED)

    assert clusterer.cluster_names_ == [names[0], "Mine", names[2]]
    assert (after["cluster"], after["confidence"]) == (before["cluster"], before["confidence"])


def test_a_merge_is_the_exact_union_and_the_last_id_fills_the_gap(without_sky):
    clusterer, texts = without_sky
    before, names = clusterer.predict(MIXED), clusterer.cluster_names_

    clusterer.edit(merge=[[1, 0]])

    assert clusterer.predict(MIXED).tolist() == np.array([0, 0, 1])[before].tolist()
    assert clusterer.cluster_names_ == [names[0], names[2]]
    assert clusterer.labels_.tolist() == clusterer.predict(texts).tolist()
    assert "Cluster 2 is now 1" in clusterer.changes_[-1]


def test_a_split_undoes_a_merge_and_no_other_cluster_gains_or_loses_any_text(without_sky, tmp_path):
    clusterer, _ = without_sky
    fitted = clusterer.labels_
    before = clusterer.edit(merge=[[1, 2]]).predict(MIXED)

    after = clusterer.edit(split=[1]).predict(MIXED)

    assert np.array([0, 1, 1])[after].tolist() == before.tolist()
    assert len(set(zip(fitted, clusterer.labels_, strict=True))) == 3

    again = clusterer.edit(split=[0, 2], rename={0: "Kept"}).predict_columns(MIXED)
    assert np.array([0, 1, 2, 0, 2])[again["cluster"]].tolist() == after.tolist()
    assert set(clusterer.labels_) == set(range(5)) == set(clusterer.model_.head.prototype_owner.tolist())
    assert clusterer.cluster_names_[0] == "Kept" and len(set(clusterer.cluster_names_)) == 5
    clusterer.save_pretrained(tmp_path)
    assert TextClusterer.from_pretrained(tmp_path).predict_columns(MIXED) == again


def test_the_papers_nearest_centroid_head_splits_too(text_encoder):
    texts, topics = topic_texts(15)
    training = {"max_steps": 1, "per_device_train_batch_size": 8}
    settings = SCCLSettings(
        preset="paper", encoder=text_encoder, num_clusters=3, augmentation="dropout", training=training
    )
    clusterer = TextClusterer._from_model(fit_sccl(texts, settings).model)
    before = clusterer.predict(texts)

    after = clusterer.edit(texts, split=[0]).labels_

    assert np.array([0, 1, 2, 0])[after].tolist() == before.tolist()
    assert len(set(zip(topics, after, strict=True))) <= 6 and len(set(after)) == 4


def test_a_failed_edit_leaves_the_model_as_it_was(without_sky, tmp_path):
    clusterer, texts = without_sky
    names = clusterer.cluster_names_
    others = [text for text, label in zip(texts, clusterer.labels_, strict=True) if label != 2]
    with pytest.raises(InputError, match="too few to split"):
        clusterer.edit(others, rename={0: "New"}, split=[1, 2])
    assert clusterer.cluster_names_ == names

    clusterer.save_pretrained(tmp_path)
    with pytest.raises(InputError, match="needs the fitted items"):
        TextClusterer.from_pretrained(tmp_path).edit(split=[0])


@pytest.mark.parametrize(
    ("rename", "merge", "split", "message"),
    [
        ({}, [], [], "No change"),
        ({3: "d"}, [], [], "ids are 0 to 2"),
        ({0: " "}, [], [], "needs 1 to"),
        ({0: "B"}, [], [], "both be called"),
        ({}, [[1, 1]], [], "two different"),
        ({}, [[0, 1], [1, 2]], [], "would leave 1"),
        ({}, [[0, 1]], [1], "both merged and split"),
        ({0: "x", 1: "y"}, [[0, 1]], [], "different names"),
        ({}, [], [-1], "no cluster -1"),
    ],
)
def test_an_impossible_edit_is_refused(rename, merge, split, message):
    with pytest.raises(InputError, match=message):
        read_edits(rename, merge, split, names=["a", "b", "c"])


def test_names_may_be_swapped_or_taken_from_a_merged_cluster():
    assert read_edits({0: "b", 1: "a"}, [], [], names=["a", "b", "c"]).rename == {0: "b", 1: "a"}
    assert read_edits({0: "b"}, [0, 1], [], names=["a", "b", "c"]).merge == [[0, 1]]


@given(st.lists(st.integers(0, 9), min_size=10, max_size=10))
def test_only_ids_beyond_the_new_count_move(targets):
    new_ids, count = _close_gaps(np.array(targets)), len(set(targets))

    assert set(new_ids) == set(range(count))
    assert len(set(zip(targets, new_ids, strict=True))) == count
    assert all(new == old for old, new in zip(targets, new_ids, strict=True) if old < count)
