import numpy as np
import pytest
import torch
from scipy.special import expit

from contrasort import InputError, TextClusterer
from contrasort.algorithms.following import fit_change, followers
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.pool import Pool
from contrasort.trainers.clustering.corrections import given_clusters, with_corrections
from support.tiny import topic_texts


def test_a_few_corrections_carve_their_topic_out_of_a_cluster_for_unseen_rows_too(text_encoder):
    texts, topics = map(np.array, topic_texts(40))
    clusterer = TextClusterer(2, encoder=text_encoder)
    known = [("Outdoors" if topic in ("sky", "sport") else "Indoors") for topic in topics]
    clusterer.fit(texts, known=[label if row < 16 else None for row, label in enumerate(known)])
    before = clusterer.labels_

    clusterer.edit(move=dict.fromkeys(np.flatnonzero(topics == "sky")[:5].tolist(), "Weather"))

    assert (clusterer.labels_[topics == "sky"] == 2).mean() > 0.8
    assert (clusterer.labels_ == before)[topics != "sky"].mean() > 0.95
    unseen, their_topics = map(np.array, topic_texts(20, seed=5))
    assert ((clusterer.predict(unseen) == 2) == (their_topics == "sky")).mean() > 0.9


@pytest.mark.parametrize(("move", "message"), [({999: 0}, "no row 999"), ({0: 7}, "no cluster 7")])
def test_a_move_that_is_refused_leaves_the_model_as_it_was(fitted, move, message):
    clusterer, texts = fitted[0].copy(), fitted[1]

    with pytest.raises(InputError, match=message):
        clusterer.edit(texts, move=move)

    assert clusterer.predict_columns(texts) == fitted[0].predict_columns(texts)


def test_a_few_corrections_speak_for_their_kind_and_a_thorough_pass_for_no_more():
    """Cluster 0 is a line of 200 rows, and its first 40 belong in cluster 1, which lies beyond that end."""
    along = np.concatenate([np.linspace(1, 0, 200), np.linspace(1.2, 1.6, 100), np.zeros(100)])
    before, vectors = np.repeat([0, 1, 2], [200, 100, 100]), np.zeros((400, 16), np.float32)
    vectors[:, 0], vectors[:300, 1], vectors[300:, 2] = along, 1, 1
    pool = Pool(vectors + np.random.default_rng(0).normal(0, 0.02, vectors.shape).astype(np.float32), None)

    def moved(rows):
        ones = np.ones(len(rows), int)
        return np.flatnonzero(followers(pool, np.eye(3)[before], rows, ones, fresh=ones > 0) != before)

    assert set(range(40)) <= set(moved(np.arange(5, 40, 10))) <= set(range(100))
    assert moved(np.arange(40)).tolist() == list(range(40))


def test_the_change_is_the_minimum_of_its_cost():
    """With no feature, the bias b solves b / spread² = n (1 - sigmoid(b)); here n = 4 and spread = 1."""
    targets = np.tile(np.float32([1, 0]), (4, 1))
    change = fit_change(np.zeros((4, 3)), np.zeros((4, 2)), targets, np.ones(4), np.array([1.0, 0]))

    assert change[0, -1] == pytest.approx(4 * (1 - expit(change[0, -1])), abs=1e-3)
    assert change[0, -1] > 1 and not change[1].any()


def test_a_hash_knows_its_item_in_half_precision_and_takes_no_mere_neighbour():
    generator = np.random.default_rng(0)
    features = unit(generator.normal(size=(300, 384)).astype(np.float32))
    neighbours = unit(features + 0.5 * unit(generator.normal(size=features.shape).astype(np.float32)))
    clusters = np.arange(300) % 7

    corrections = with_corrections(None, features, np.arange(300), clusters, features.mean(axis=0))

    rounded = torch.from_numpy(features).bfloat16().float().numpy()
    assert (given_clusters(corrections, rounded) == clusters).all()
    assert (given_clusters(corrections, neighbours) == -1).all()
