import numpy as np
import pytest

from contrasort import InputError
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.steering.novelty import find_new_topics
from support.tiny import topic_texts


def blobs(topics, size, seed):
    """Unit rows around the axes numbered by `topics`."""
    labels = np.repeat(topics, size)
    return unit(np.eye(48)[labels] + np.random.default_rng(seed).normal(0, 0.1, (len(labels), 48))), labels


def prototypes_of(rows, clusters):
    return Prototypes.of(rows, clusters, small_groups(rows, clusters))


def test_prototypes_add_up_to_their_clusters_and_each_averages_several_items():
    rows, topics = blobs(range(6), 250, 0)
    clusters = topics // 3  # Large enough to be halved before linking.

    found = prototypes_of(rows, clusters)

    expected = [rows[clusters == cluster].sum(axis=0) for cluster in (0, 1)]
    assert np.allclose(found.cluster_sums(2), expected, atol=1e-2)
    assert found.sizes.min() >= 5 and found.sizes.sum() == len(rows) and len(found.sizes) > 60


def test_a_fitted_row_is_left_out_of_its_own_prototype():
    rows = np.array([[1, 0], [0.6, 0.8]], np.float32)
    groups = np.zeros(2, int)

    assert Prototypes.of(rows, groups, groups).nearest(rows, groups)[1] == pytest.approx([0.6, 0.6])


def test_each_new_topic_is_found_whole():
    known = prototypes_of(*blobs(range(6), 60, 0))
    rows, labels = blobs(range(9), 40, 1)

    topics = find_new_topics(rows, known, seed=0)

    assert (topics[labels < 6] == -1).all()
    assert sorted(topics[labels >= 6].reshape(3, 40).mean(axis=1)) == [0, 1, 2]


def test_the_parts_of_a_broad_cluster_and_scattered_oddities_are_not_new():
    rows, labels = blobs(range(8), 60, 0)
    known = prototypes_of(rows, labels // 4)
    oddities = unit(np.random.default_rng(2).normal(size=(30, 48)))

    assert find_new_topics(np.vstack([blobs(range(8), 60, 1)[0], oddities]), known, seed=0).max() == -1


@pytest.mark.parametrize("with_old_rows", [True, False])
def test_an_update_opens_a_cluster_for_the_new_topic_and_keeps_the_rest(without_sky, with_old_rows):
    clusterer, old = without_sky
    labels, names = clusterer.labels_, clusterer.cluster_names_
    sky = [text for text, topic in zip(*topic_texts(40), strict=True) if topic == "sky"]
    assert np.mean(clusterer.predict_columns(sky, flag_outliers=True)["outlier"]) > 0.9
    assert np.mean(clusterer.predict_columns(old, flag_outliers=True)["outlier"]) < 0.05
    rows = [*sky, "", *(old if with_old_rows else [])]

    clusterer.update(rows)

    assert clusterer.cluster_names_[:3] == names and clusterer.n_clusters_ == 4
    taken = (clusterer.labels_ == 3).sum()
    assert taken == (clusterer.labels_[:40] == 3).sum() >= 38 and clusterer.labels_[40] == -1
    assert clusterer.labels_.tolist() == clusterer.predict(rows).tolist()
    assert clusterer.predict(old).tolist() == labels.tolist()
    assert clusterer.changes_[0].startswith(f"Opened 3 {clusterer.cluster_names_[3]!r} with {taken} rows")
    # Of the new cluster's rows, no more than 2% of all 160 items stay flagged.
    assert sum(clusterer.predict_columns(sky, flag_outliers=True)["outlier"]) <= 3 + (40 - taken)
    assert clusterer.update(rows).n_clusters_ == 4


@pytest.mark.parametrize("count", [1, 6, 90])
def test_more_rows_of_the_old_topics_open_nothing(without_sky, count):
    clusterer, _ = without_sky
    rows = [text for text, topic in zip(*topic_texts(seed=1), strict=True) if topic != "sky"][:count]
    before = clusterer.predict_columns(rows)

    assert clusterer.update(rows).predict_columns(rows) == before
    assert clusterer.n_clusters_ == 3 and "No topic is new" in clusterer.changes_[0]


def test_an_update_with_only_blank_rows_is_refused(without_sky):
    with pytest.raises(InputError, match="blank"):
        without_sky[0].update(["", None])
