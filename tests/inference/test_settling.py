"""Rounded arithmetic changes no answer. The rounding is simulated, so that any CPU can run these."""

import numpy as np
import pytest
import torch

from contrasort import HierarchicalClassifier, ImageClusterer, TextClusterer
from contrasort.inference import arithmetic, engine
from contrasort.inference.settling import ceiling_slack, confidence_slack, settle
from contrasort.inference.text_embedding import embed_tokens
from support.tiny import TOPICS
from support.tiny_images import coloured_images
from support.tiny_taxonomy import labelled_texts

WORDS = [word for words in TOPICS.values() for word in words]
MIXED = [" ".join(np.random.default_rng(seed).choice(WORDS, 6)) for seed in range(1500)]


@pytest.fixture
def coarse(monkeypatch, tmp_path):
    """A "bfloat16" whose error is large enough to change answers."""
    build, embed = engine.Engine.__init__, engine.Engine._embed

    def built(self, model, kind, sample):
        build(self, model, "float32", sample)
        self.noise = 0.01 * (kind == "bfloat16")

    def rounded(self, batch):
        indices, vectors = embed(self, batch)
        return indices, vectors + self.noise * np.sin(1e4 * vectors)

    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path))
    monkeypatch.setattr(arithmetic, "LEAST_WORK", 1)
    monkeypatch.setattr(arithmetic, "is_possible", lambda *_: True)
    monkeypatch.setattr(engine.Engine, "__init__", built)
    monkeypatch.setattr(engine.Engine, "_embed", rounded)


def assert_as_saved(estimator, items, columns):
    saved = estimator.model_.predict(items, flag_outliers=True)
    for key in {next(iter(columns)), "outlier"} & set(columns):
        assert columns[key] == [answer[key] for answer in saved]
    np.testing.assert_allclose(columns["confidence"], [answer["confidence"] for answer in saved], atol=0.02)


def test_clusters_after_a_fit_an_edit_and_a_prediction(coarse, text_encoder, monkeypatch):
    clusterer = TextClusterer(9, encoder=text_encoder).fit(MIXED)
    assert_as_saved(clusterer, MIXED, clusterer.fitted_columns())
    clusterer.edit(split=[0], move={3: int(clusterer.labels_[3] == 0)})
    assert_as_saved(clusterer, MIXED, clusterer.fitted_columns())
    assert_as_saved(clusterer, MIXED, clusterer.predict_columns(MIXED, flag_outliers=True))
    monkeypatch.setattr(
        "contrasort.inference.cluster_answers.settle", lambda own, *_: (np.arange(0), own[:0])
    )
    assert (clusterer.predict(MIXED) != clusterer.labels_).any()


@pytest.mark.parametrize("several", [False, True])
def test_labels(coarse, text_encoder, several):
    texts, labels = labelled_texts()
    if several:
        texts += [f"{one} {other}" for one, other in zip(texts[:40], texts[40:80], strict=True)]
        labels += [f"{one} | {other}" for one, other in zip(labels[:40], labels[40:80], strict=True)]
    classifier = HierarchicalClassifier(encoder=text_encoder).fit(texts, labels)
    assert_as_saved(classifier, MIXED, classifier.predict_columns(MIXED, flag_outliers=True))


def test_images(coarse, image_encoder):
    images = [*coloured_images(30)[0], b"damaged"]
    clusterer = ImageClusterer(12, encoder=image_encoder).fit(images)
    assert_as_saved(clusterer, images, clusterer.fitted_columns())


def test_a_larger_error_widens_the_search():
    slack, errors = np.arange(100) / 100, np.where(np.arange(100) == 18, 0.2, 0.1)
    found, _ = settle(
        slack[:, None], slack, lambda items: slack[items, None], lambda items, _: errors[items].max()
    )
    assert found.tolist() == list(range(40))


def test_a_large_error_in_one_score_does_not_widen_the_search_in_another():
    slack = np.column_stack([np.arange(100), np.arange(100)[::-1]]) / 100
    found, vectors = settle(slack, slack, lambda items: slack[items], lambda *_: (0.1, 0.15))
    assert sorted(found) == [*range(20), *range(70, 100)]
    assert (vectors == slack[found]).all()


def test_a_ceiling_may_fall_until_it_lowers_the_confidence_by_the_allowance():
    ceiling, confidence = torch.tensor([0.99, 0.9, 0.6], dtype=torch.float64), np.array([0.5, 0.7, 0.6])
    fallen = (ceiling.logit() - torch.from_numpy(ceiling_slack(ceiling, confidence))).sigmoid()
    np.testing.assert_allclose(fallen, confidence - 0.018)


def test_the_slack_moves_a_confidence_by_the_allowance():
    confidence = np.array([0.5, 0.7, 0.999])
    moved = 1 / (1 + np.exp(confidence_slack(confidence)) * (1 - confidence) / confidence)
    np.testing.assert_allclose(confidence - moved, 0.018)


@pytest.mark.parametrize("flags", [{"avx512_bf16": False}, {"avx2": False}])
def test_bfloat16_needs_the_instructions(monkeypatch, fitted, flags):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx2": True, "avx512_bf16": True} | flags)
    assert arithmetic.choose_arithmetic(fitted[0].model_, 10**9, quantize=False) == "float32"


@pytest.mark.skipif(not arithmetic.has_bfloat16(), reason="needs a CPU with bfloat16")
def test_real_bfloat16_is_close_and_alike_in_any_batch(fitted, monkeypatch):
    monkeypatch.setattr(arithmetic, "LEAST_WORK", 1)
    model = fitted[0].model_.cpu()
    rows = model.tokenize(fitted[1])
    rounded = embed_tokens(model, rows)
    assert 0 < np.abs(rounded - embed_tokens(model, rows, exact=True)).max() < 0.005
    assert (embed_tokens(model, rows[::3]) == rounded[::3]).all()
