"""The quality of `fast` after the encoder, on stored embeddings of real texts. See `write_regimes.py`."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import KMeans
from transformers import BertConfig

from contrasort import SCCLConfig, SCCLModel
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.clustering.stages import cluster_frozen

SEEDS = (0, 1)


def load(regime):
    with np.load(Path(__file__).with_name("regimes.npz")) as stored:
        return unit(stored[f"{regime}: vectors"].astype(np.float32)), stored[f"{regime}: classes"]


def fast(vectors, count, seed):
    sizes = {"num_hidden_layers": 0, "num_attention_heads": 1, "vocab_size": 2}
    model = SCCLModel(SCCLConfig(encoder_config=BertConfig(hidden_size=vectors.shape[1], **sizes)))
    return cluster_frozen(model, vectors, None, ClusteringSettings(num_clusters=count, seed=seed)).partition


def acc_of_fast(vectors, classes, count):
    return np.mean([clustering_scores(classes, fast(vectors, count, seed).clusters)["acc"] for seed in SEEDS])


def acc_of_kmeans(vectors, classes):
    fits = (KMeans(len(set(classes)), n_init=10, random_state=seed).fit(vectors) for seed in SEEDS)
    return np.mean([clustering_scores(classes, fit.labels_)["acc"] for fit in fits])


# Each floor is about two points below what was measured.
@pytest.mark.parametrize(
    ("regime", "given", "lead", "found"),
    [
        ("few topics", 0.92, 0.005, 0.775),
        ("many close intents", 0.78, 0.02, 0.785),
        ("a long tail", 0.73, 0.11, 0.67),
    ],
)
def test_fast_keeps_its_accuracy_and_its_lead_over_kmeans(regime, given, lead, found):
    vectors, classes = load(regime)
    assert acc_of_fast(vectors, classes, len(set(classes))) >= max(
        given, acc_of_kmeans(vectors, classes) + lead
    )
    assert acc_of_fast(vectors, classes, None) >= found


def test_fast_is_level_with_kmeans_on_a_small_set_of_few_topics():
    vectors, classes = load("few topics")
    some = np.arange(len(classes)) % 300 < 130
    vectors, classes = vectors[some], classes[some]
    assert acc_of_fast(vectors, classes, 7) >= acc_of_kmeans(vectors, classes) - 0.01


@pytest.mark.parametrize("regime", ["few topics", "a long tail"])
def test_noise_as_large_as_int8s_moves_the_accuracy_little(regime):
    vectors, classes = load(regime)
    noise = 0.07 * unit(np.random.default_rng(0).normal(size=vectors.shape))  # A cosine of 0.9975.
    exact, rounded = (
        acc_of_fast(own, classes, len(set(classes))) for own in (vectors, unit(vectors + noise))
    )
    assert rounded == pytest.approx(exact, abs=0.03)
