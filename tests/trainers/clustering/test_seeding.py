import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from contrasort import InputError, TextClusterer
from contrasort.algorithms.geometry import unit
from contrasort.files.names import read_names
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.seeds import read_seeds
from support.tiny import topic_texts


def names_of(clusterer):
    return np.array(clusterer.cluster_names_)[clusterer.labels_]


def first_few(topics, labels, count=3):
    return [
        labels.get(topic) if topics[:row].count(topic) < count else None for row, topic in enumerate(topics)
    ]


@pytest.mark.parametrize("partner", ["tools", "sky"])
def test_the_labels_decide_which_topics_go_together(text_encoder, partner):
    texts, topics = topic_texts()
    labels = {topic: "Mine" if topic in ("fruit", partner) else "Yours" for topic in topics}

    clusterer = TextClusterer(2, encoder=text_encoder).fit(texts, known=first_few(topics, labels))

    assert names_of(clusterer).tolist() == [labels[topic] for topic in topics]


@pytest.mark.parametrize("count", [4, "auto"])
def test_topics_without_seeds_get_clusters_of_their_own(text_encoder, count):
    texts, topics = topic_texts()
    clusterer = TextClusterer(count, encoder=text_encoder)

    clusterer.fit(texts, known=first_few(topics, {"fruit": "Food"}), names=["hammer saw drill"])

    named = dict(set(zip(topics, names_of(clusterer), strict=True)))
    assert len(set(zip(topics, clusterer.labels_, strict=True))) == clusterer.n_clusters_ == 4
    assert (named["fruit"], named["tools"]) == ("Food", "hammer saw drill")


def test_a_known_row_stays_with_its_label_against_the_evidence(text_encoder):
    texts, topics = topic_texts()
    known = [*first_few(topics, dict(zip(topics, topics, strict=True))), "sky"]
    texts.append("apple pear plum hail")

    clusterer = TextClusterer(4, encoder=text_encoder).fit(texts, known=known)

    assert clusterer.predict_columns(texts[-1:])["cluster_name"] == ["sky"]
    assert np.mean(names_of(clusterer)[:-1] == topics) > 0.95


def seeds(known=None, names=None, **options):
    return read_seeds(known, names, **{"num_clusters": None, "preset": "fast", "images": False, **options})


def test_labels_are_read_as_people_and_pandas_write_them():
    found = seeds(["Bills", " bills", None, float("nan"), -1, 2.0, "2", ""], ["BILLS", "Other"])

    assert found.names == ["BILLS", "Other", "2"]
    assert found.name_of_row == [0, 0, -1, -1, -1, 2, 2, -1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"known": ["", None]}, "Every known label is blank"),
        ({"names": "a,b"}, "must be a list"),
        ({"names": [" "]}, "is empty"),
        ({"names": ["a", "b", "c"], "num_clusters": 2}, "3 clusters are named"),
        ({"names": ["a"], "preset": "paper"}, "published methods"),
        ({"names": ["a"], "images": True}, "cannot read the name"),
    ],
)
def test_unusable_seeds_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        seeds(**options)


def test_labels_must_match_the_rows(text_encoder):
    with pytest.raises(InputError, match="2 known labels for 3 items"):
        TextClusterer(2, encoder=text_encoder).fit(["apple", "saw", "golf"], known=["a", "b"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.txt", "Billing\nCards, lost\n\nLogin\n"),
        ("names.csv", 'Billing\n"Cards, lost"\nLogin\n'),
        ("names.csv", 'id,name\n1,Billing\n2,"Cards, lost"\n3,Login\n'),
    ],
)
def test_names_come_from_a_file_or_a_list(tmp_path, name, content):
    (tmp_path / name).write_text(content)

    expected = ["Billing", "Cards, lost", "Login"]
    assert list(filter(None, read_names(str(tmp_path / name)))) == expected
    assert read_names('Billing, "Cards, lost",Login') == expected
    assert len(read_names("long name," * 500 + "last")) == 501
    with pytest.raises(InputError, match="no file"):
        read_names(str(tmp_path / "missing.txt"))


@pytest.mark.parametrize("count", [2, 4])
def test_labels_that_cut_across_neighbourhoods_do_as_well_as_a_logistic_regression(count):
    """As with "set an alarm" and "delete an alarm": the topic is loud, and the label is quiet."""
    generator = np.random.default_rng(0)
    topics, labels = generator.integers(12, size=600), np.arange(600) % count
    rows = generator.normal(size=(12, 32))[topics] + 0.3 * generator.normal(size=(count, 32))[labels]
    rows = unit(rows + 0.6 * generator.normal(size=rows.shape))
    known = np.arange(30 * count)
    seeding = Seeding(list("abcd"[:count]), known, labels[known], np.zeros((count, 32), np.float32))

    partition, _ = seeding.partition(rows, None, count, sample=np.arange(600), seed=0)

    regression = LogisticRegression(C=100).fit(rows[known], labels[known]).predict(rows)
    ours, theirs = ((found == labels)[len(known) :].mean() for found in (partition.clusters, regression))
    assert ours >= theirs - 0.02 > 1 / count
