"""Rows that lie far from all that was learnt. Most are own vectors, whose geometry is known."""

import copy

import numpy as np
import pytest
import torch
from transformers import pipeline

from contrasort import HierarchicalClassifier, ImageClusterer, TextClusterer
from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE
from contrasort.modeling.cluster_head import under_ceiling
from contrasort.modeling.path_scoring import PathDecoder
from support.tiny_images import coloured_images

SIZE = 48
NAMES = ["a > x", "a > y", "b"]


def around(axis, count=40, *, seed=0, noise=0.08, towards=0.0):
    """Vectors near an axis. `towards` leans them to the first, so that a head takes them for its group."""
    vectors = np.eye(SIZE)[axis] + noise * np.random.default_rng([axis, seed]).normal(size=(count, SIZE))
    return (vectors + towards * np.eye(SIZE)[0]).astype(np.float32)


FITTED, LABELS = np.vstack([around(axis) for axis in range(3)]), np.repeat(NAMES, 40).tolist()
NEAR, FAR = np.vstack([around(axis, seed=1) for axis in range(3)]), around(9, towards=0.3)


def fit(kind, vectors=FITTED, labels=LABELS):
    if kind == "categories":
        return HierarchicalClassifier(preset="fast", random_state=0).fit(vectors, labels)
    return TextClusterer(len(set(labels)), preset="fast", random_state=0).fit(vectors)


def confidence(estimator, vectors):
    return np.array(estimator.predict_columns(vectors)["confidence"])


def uncapped(estimator):
    twin = copy.deepcopy(estimator)
    twin.model_.config.edge = None
    return twin


each_kind = pytest.mark.parametrize("kind", ["categories", "clusters"])


@each_kind
@pytest.mark.parametrize("shared", [0, 0.4])  # The second puts every cosine above 0.8, as some encoders do.
def test_far_rows_lose_their_confidence_and_no_row_its_group(kind, shared):
    estimator, near, far = fit(kind, FITTED + shared), NEAR + shared, FAR + shared
    before, both = uncapped(estimator), np.vstack([near, far])
    assert np.mean(confidence(before, far) >= 0.9) > 0.5
    assert confidence(estimator, far).max() < 0.5
    assert np.mean(confidence(estimator, near) >= 0.9) > 0.8
    assert estimator.predict(both).tolist() == before.predict(both).tolist()
    saved = [answer["confidence"] for answer in estimator.model_.predict(both)]
    np.testing.assert_allclose(saved, confidence(estimator, both), atol=2e-3)


@each_kind
def test_an_answered_row_is_sure_and_a_group_that_answers_open_is_not_far(kind):
    estimator, rows = fit(kind), np.vstack([FAR, FITTED])
    if kind == "categories":
        estimator.assign(rows).learn(dict.fromkeys(range(20), "c"))
    else:
        estimator.edit(rows, move=dict.fromkeys(range(20), "c"))
    later = around(9, seed=1, towards=0.3)
    assert confidence(estimator, FAR[:20]).min() == 1
    assert np.median(confidence(uncapped(estimator), later) - confidence(estimator, later)) < 0.01


@each_kind
def test_a_looser_topic_that_an_update_opens_is_not_far(kind):
    estimator = fit(kind).update(np.vstack([FITTED, around(9, 80, noise=0.11)]))
    model, later = estimator.model_, torch.from_numpy(around(9, seed=1, noise=0.11))
    store = model.prototype_store()
    assert store.similarity(later, model.config).median() < model.config.edge[0]
    assert (store.ceiling(later, model.config) > 0.9).float().mean() > 0.6


def test_a_corrected_item_keeps_its_lead_however_far():
    clusterer = fit("clusters").edit(np.vstack([FAR[:1], FITTED]), move={0: 1})
    assert clusterer.model_.predict(FAR[:1])[0]["confidence"] == 1
    assert confidence(clusterer, FAR[1:]).max() < 0.9


@each_kind
def test_rows_of_none_are_sure_and_bring_no_row_nearer(kind):
    vectors, labels = np.vstack([FITTED, around(9)]), [*LABELS, *[NONE] * 40]
    if kind == "categories":
        estimator = fit(kind, vectors, labels)
    else:
        estimator = TextClusterer(4, preset="fast").fit(
            vectors, known=np.where(np.arange(160) % 2, labels, "")
        )
        assert estimator.confidence_[120:].min() > 0.9
    columns = estimator.predict_columns(around(9, seed=1), flag_outliers=True)
    assert set(columns.get("label") or columns["cluster_name"]) == {NONE}
    assert min(columns["confidence"]) > 0.9
    assert all(columns["outlier"]) and max(columns["similarity"]) < 0.4


def test_the_decoder_holds_the_answer_its_ancestors_and_the_next_best_under_the_ceiling():
    config = HGCLRConfig(taxonomy=[name.split(" > ") for name in NAMES], decoding="paths")
    logits, decoder = torch.tensor([[0.95, 0.8, 0.15, 0.05]]).logit(), PathDecoder(config)
    [answer] = decoder(logits, torch.tensor([0.1]), top_k=3)
    assert (answer.paths, answer.confidence) == ([("a", "x")], pytest.approx(0.1))
    assert [value for _, value in answer.alternatives] == pytest.approx([0.15 / 8, 0.05 / 8], rel=1e-4)
    cut = decoder(logits.repeat(2, 1), torch.tensor([0.92, 0.85]), min_confidence=0.9)
    assert [own.paths for own in cut] == [[("a",)], []]
    assert [own.confidence for own in cut] == pytest.approx([0.92, 0.85])


def test_logits_under_a_ceiling_keep_their_order():
    logits = torch.tensor([[-30.0, 10.0, -20.0, 2.0]]).repeat(3, 1)
    capped = under_ceiling(logits, torch.tensor([1.0, 0.6, 0.0]))
    assert torch.equal(capped[0], logits[0])
    assert capped[1].softmax(0).max() == pytest.approx(0.6) and capped[2].softmax(0).max() < 0.31
    assert capped.argsort(1).tolist() == [[0, 2, 3, 1]] * 3


@pytest.mark.parametrize("kind", ["categories", "clusters", "images"])
def test_the_model_and_its_pipeline_flag_outliers_as_the_estimator_does(
    kind, fitted, fitted_classifier, image_encoder
):
    estimator = fitted_classifier if kind == "categories" else fitted[0]
    items = ["the grape plum peach apple mango", "", "zebra 7"]
    if kind == "images":
        images = coloured_images()[0]
        estimator = ImageClusterer(3, encoder=image_encoder).fit(images)
        items = [images[0], b"damaged", np.indices((32, 32, 3))[0].astype(np.uint8) % 2 * 255]
    columns = estimator.predict_columns(items, flag_outliers=True)
    answers = pipeline("contrasort", model=estimator.model_, device="cpu")(items, flag_outliers=True)
    assert [answer["outlier"] for answer in answers] == columns["outlier"] == [False, True, True]
    assert [answer["similarity"] for answer in answers] == pytest.approx(columns["similarity"], abs=1.5e-3)
    assert "outlier" not in estimator.model_.predict(items)[0]


def test_a_model_without_prototypes_sets_no_ceiling_and_refuses_to_flag():
    classifier = fit("categories")
    wanted, classifier.model_.fitted = confidence(uncapped(classifier), FAR), None
    np.testing.assert_allclose(confidence(classifier, FAR), wanted)
    with pytest.raises(InputError, match="no prototypes"):
        classifier.model_.predict(FAR, flag_outliers=True)
