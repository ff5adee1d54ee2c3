import numpy as np
import pytest

from contrasort import HierarchicalClassifier, InputError, TextClusterer
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.prototypes import Prototypes, small_groups
from contrasort.files.tables import read_table
from contrasort.steering.novelty import find_new_topics
from contrasort.trainers.launch import example
from support.tiny import topic_texts

E5 = {"encoder": "intfloat/e5-small-v2", "prompt": "query: "}


def blobs(topics, size, seed):
    """Unit rows around the axes numbered by `topics`."""
    labels = np.repeat(topics, size)
    return unit(np.eye(48)[labels] + np.random.default_rng(seed).normal(0, 0.1, (len(labels), 48))), labels


def faint_blobs(topics, size, seed):
    """As `blobs`, with noise 1.6 times as long as a topic's axis."""
    labels = np.repeat(topics, size)
    return unit(np.eye(256)[labels] + np.random.default_rng(seed).normal(0, 0.1, (len(labels), 256))), labels


def prototypes_of(rows, clusters):
    return Prototypes.of(rows, clusters, small_groups(rows, clusters))


def new_topics(rows, fitted, clusters):
    """By a model of the `fitted` rows, which flags 2% of them."""
    groups = small_groups(fitted, clusters)
    known = Prototypes.of(fitted, clusters, groups)
    return find_new_topics(rows, known, np.quantile(known.nearest(fitted, groups)[1], 0.02), seed=0)


def squeezed(rows, shared):
    """As by an encoder whose vectors have a part of this length in common."""
    return unit(np.column_stack([rows, np.full(len(rows), shared)]))


def columns(path, *names):
    return [np.array(read_table(path).column(name)) for name in names]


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


@pytest.mark.parametrize("shared", [0, 3])
def test_each_new_topic_is_found_whole(shared):
    fitted, clusters = blobs(range(6), 60, 0)
    rows, labels = blobs(range(9), 40, 1)

    topics = new_topics(squeezed(rows, shared), squeezed(fitted, shared), clusters)

    assert (topics[labels < 6] == -1).all()
    assert sorted(topics[labels >= 6].reshape(3, 40).mean(axis=1)) == [0, 1, 2]


def test_the_parts_of_a_broad_cluster_and_scattered_oddities_are_not_new():
    rows, labels = blobs(range(8), 60, 0)
    oddities = unit(np.random.default_rng(2).normal(size=(30, 48)))

    assert new_topics(np.vstack([blobs(range(8), 60, 1)[0], oddities]), rows, labels // 4).max() == -1


def test_a_topic_is_found_where_rows_vary_more_than_topics_do():
    rows, _ = faint_blobs(range(4), 40, 1)

    assert new_topics(rows, *faint_blobs(range(3), 40, 0)).tolist() == [-1] * 120 + [0] * 40


def test_a_new_topic_of_several_parts_is_as_broad_as_the_old_clusters():
    def parts(topics, seed):
        rows, labels = blobs(range(4 * topics), 20, seed)
        return unit(rows + np.eye(48)[40 + labels // 4]), labels // 4

    assert new_topics(parts(4, 1)[0], *parts(3, 0)).tolist() == [-1] * 240 + [0] * 80


@pytest.mark.parametrize("count", [6, 60])
def test_rewordings_of_a_fitted_row_are_not_new(count):
    fitted, clusters = blobs(range(3), 12, 0)
    rewordings = unit(fitted[0] + np.random.default_rng(1).normal(0, 0.02, (count, 48)))

    assert new_topics(rewordings, fitted, clusters).max() == -1


def test_a_faint_topic_that_so_few_fitted_rows_could_have_missed_is_not_new():
    rows = np.vstack([faint_blobs(range(3), 200, 1)[0], faint_blobs([3], 12, 2)[0]])

    assert new_topics(rows, *faint_blobs(range(3), 12, 0)).max() == -1  # They would hold 0.7 of its rows.
    assert new_topics(rows, *faint_blobs(range(3), 200, 0)).tolist() == [-1] * 600 + [0] * 12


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


@pytest.mark.download
@pytest.mark.parametrize("settings", [{}, E5], ids=["default", "e5"])
def test_a_small_model_of_tickets_opens_a_cluster_only_for_a_new_topic(settings):
    texts, topics = columns(example("tickets.csv"), "text", "topic")
    old = np.array([texts[topics == topic][:20] for topic in ("app crash", "billing", "late delivery")])
    clusterer = TextClusterer(3, **settings).fit(old[:, :12].ravel())

    assert clusterer.update(old[:, 12:].ravel()).n_clusters_ == 3
    clusterer.update([*texts[topics == "sign-in"][:15], *old[:, 12:15].ravel()])
    assert (clusterer.labels_ == 3).tolist() == [True] * 15 + [False] * 9


@pytest.mark.download
def test_rewordings_of_a_known_ticket_open_nothing(data_folder):
    case = data_folder.parent / "cases" / "topics" / "update-false-cluster"
    if not case.is_dir():
        pytest.skip("needs the case update-false-cluster, beside the data sets")
    first, second = (columns(case / name, "text")[0] for name in ("rows.csv", "week2.csv"))

    assert TextClusterer(3).fit(first).update(second).n_clusters_ == 3


@pytest.mark.download
def test_a_second_wave_of_a_survey_opens_nothing(data_folder):
    texts, labels = columns(data_folder / "everyday" / "survey_effects.csv", "text", "label")
    classifier = HierarchicalClassifier(preset="fast").fit(texts[:750], labels[:750])

    assert "No topic is new" in classifier.update(texts[750:]).changes_[0]
