import logging
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import ViTConfig, ViTModel

from contrasort import ImageClusterer, SCCLModel, TextClusterer
from contrasort.algorithms.geometry import silhouette, unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.teaching import Lesson
from contrasort.inference.backbones import load_image_model, new_resnet_model
from contrasort.inference.encoders import load_text_model
from contrasort.trainers.cc.views import small_side
from contrasort.trainers.clustering import full, stages
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.seeds import read_seeds
from contrasort.trainers.sccl import recipe
from contrasort.trainers.sccl.settings import SCCLSettings
from support.tiny import topic_texts
from support.tiny_images import TINY_RESNET, coloured_images

TEXTS, TOPICS = topic_texts()
SIDES = np.array(["Mine" if topic in ("fruit", "sky") else "Yours" for topic in TOPICS])
KNOWN = [side if TOPICS[:row].count(TOPICS[row]) < 3 else "" for row, side in enumerate(SIDES)]


def fit(encoder, known=None, *, count=4, preset="full", config=(), **training):
    seeds = read_seeds(known, None, num_clusters=count, preset=preset, images=False)
    settings = SCCLSettings(
        preset=preset,
        encoder=encoder,
        num_clusters=count,
        seeds=seeds,
        config=dict(config),
        training={"max_steps": 20, "logging_steps": 5, **training},
    )
    return recipe.fit_sccl(TEXTS, settings)


def separation(result, embeddings, labels):
    vectors = unit(embeddings)[result.inputs.item_of_row]
    return silhouette(unit(vectors - vectors.mean(axis=0)), np.unique(labels, return_inverse=True)[1])


@pytest.fixture(scope="module")
def model(text_encoder):
    return load_text_model(SCCLModel, text_encoder).eval()


@pytest.fixture(scope="module")
def fast(text_encoder):
    states = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "finish", lambda state, *_, **__: states.append(state))
        fit(text_encoder, preset="fast")
    return states[0]


def test_the_pair_loss_centres_the_embeddings(model):
    # Less their mean, the first pair is (1, -1) twice, and the second its opposite.
    pairs = torch.tensor([[[1.0, 0], [3, 0]], [[0, 2], [0, 1]]])
    apart, together = math.log(1 + 2 * math.exp(-4)), math.log(math.exp(2) + 2 * math.exp(-2)) + 2 / 3

    assert model.pair_loss(pairs, 0.5, None).loss.item() == pytest.approx(apart, abs=1e-6)
    assert model.pair_loss(pairs, 0.5, torch.ones(2, 1)).loss.item() == pytest.approx(together)


@given(st.integers(2, 12), st.integers(0, 1000))
def test_pairs_of_different_clusters_lose_what_pairs_of_neighbours_do(model, count, seed):
    pairs = torch.randn(count, 2, 8, generator=torch.Generator().manual_seed(seed))
    torch.testing.assert_close(
        *(model.pair_loss(pairs, 0.2, shares).loss for shares in (None, torch.eye(count)))
    )


def test_a_partner_is_a_known_item_of_the_cluster_or_else_a_neighbour_in_it(fast):
    clusters = fast.partition.clusters
    known = np.array([*np.flatnonzero(clusters == 0)[:2], np.flatnonzero(clusters == 1)[0]])
    pairs = Pairs.of_teaching(fast, known, np.zeros(3, np.int64), seed=0)
    items, partners = pairs.draw(list(range(len(pairs)))).T
    wanted = np.where(np.isin(items, known), 0, clusters[items])

    assert set(known) <= set(items) and 0.85 < len(items) / len(clusters) < 0.95
    assert (pairs.shares.argmax(axis=1) == wanted).all() and set(partners[wanted == 0]) == set(known)
    assert (clusters[partners] == wanted)[wanted > 0].all() and known[2] not in partners[wanted > 0]
    assert (pairs.draw([3, 1, 4]) == pairs.draw([3, 1, 4])).all()


def test_pairs_name_items_and_not_their_places_in_the_sample(fast):
    pairs = Pairs.of_neighbours(replace(fast, sample=fast.sample + 1000))
    assert (pairs.candidates == fast.partition.neighbours[:, :5] + 1000).all()


def test_without_labels_neighbours_draw_the_topics_apart_and_only_the_encoders_layers_train(text_encoder):
    result, frozen = fit(text_encoder), fit(text_encoder, preset="fast")
    before, after = frozen.model.state_dict(), result.model.state_dict()

    assert result.model.config.training_run["losses"] == ["neighbour loss, fine-tuning the encoder"]
    assert separation(result, result.embeddings, TOPICS) > 1.3 * separation(result, result.untrained, TOPICS)
    assert clustering_scores(TOPICS, result.labels)["acc"] > 0.95
    for name in ("encoder.embeddings.word_embeddings.weight", "projector.0.weight"):
        assert torch.equal(before[name], after[name])


def test_known_rows_draw_together_topics_that_the_encoder_held_apart(text_encoder):
    result = fit(text_encoder, KNOWN, count=2)

    assert separation(result, result.embeddings, SIDES) > 2 * separation(result, result.untrained, SIDES)
    assert [answer["cluster_name"] for answer in result.model.predict(TEXTS)] == SIDES.tolist()


def test_known_images_give_positives(image_encoder):
    images, colours = coloured_images()
    known = [colour if row % 12 < 2 else "" for row, colour in enumerate(colours)]
    options = {"preset": "full", "encoder": image_encoder, "training_args": {"max_steps": 4}}
    clusterer = ImageClusterer(3, **options).fit(images, known=known)

    assert clusterer.model_.config.training_run["losses"] == ["supervised loss, fine-tuning the encoder"]
    assert clusterer.predict_columns(images)["cluster_name"] == colours


def test_a_setting_of_the_papers_losses_makes_full_train_with_them(text_encoder):
    history = fit(text_encoder, config={"objective": "joint"}, max_steps=2).log.history
    assert set(history[0]) == {"step", "loss", "instance_loss", "clustering_loss"}


def test_a_checkpoint_that_trained_the_papers_heads_gives_its_encoder(text_encoder, tmp_path, caplog):
    saving = {"output_dir": str(tmp_path), "auto_resume": True, "max_steps": 2, "save_steps": 2}
    earlier = fit(text_encoder, config={"objective": "joint"}, learning_rate=1e-3, **saving)
    resumed = fit(text_encoder, learning_rate=0, **saving)

    assert "The encoder is kept" in caplog.text
    np.testing.assert_allclose(resumed.embeddings, earlier.embeddings, atol=1e-6)


def test_views_are_small_only_for_an_encoder_that_reads_any_number_of_patches(image_encoder):
    model = load_image_model(image_encoder, image_size=224)
    assert small_side(model) == 80
    model.encoder = ViTModel(
        ViTConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    )
    assert small_side(model) == 224
    assert small_side(new_resnet_model(**TINY_RESNET | {"image_size": 224})) == 224


def test_auto_fine_tunes_only_on_enough_known_rows_whose_guesses_are_mostly_right(fast):
    seeding, tokens = (
        recipe.Seeding(["a"], np.arange(100), np.zeros(100), np.zeros((1, 32))),
        [[1] * 10] * 500,
    )
    taught, unsure = (
        replace(fast, lesson=Lesson(np.log([[sure, 1 - sure]]), None, None)) for sure in (0.61, 0.59)
    )

    assert recipe._is_worth_tuning(taught, tokens, seeding)
    assert not recipe._is_worth_tuning(unsure, tokens, seeding)
    assert not recipe._is_worth_tuning(taught, tokens, None)
    assert not recipe._is_worth_tuning(taught, tokens, replace(seeding, items=np.arange(99)))
    assert not recipe._is_worth_tuning(taught, [[1] * 40] * 500, seeding)


def test_auto_says_that_it_fine_tunes_and_ctrl_c_keeps_fasts_result(text_encoder, monkeypatch, caplog):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    def fitted(preset):
        options = {"preset": preset, "encoder": text_encoder, "training_args": {"max_steps": 5}}
        return TextClusterer(4, **options).fit(texts, known=known).model_

    texts, known = topic_texts(20)
    known = [label * (row % 2) for row, label in enumerate(known)]
    monkeypatch.setattr(recipe, "_is_worth_tuning", lambda *_: True)
    with caplog.at_level(logging.INFO, "contrasort"):
        assert fitted("auto").config.training_run["preset"] == "fast"  # All are right already.
        assert "Of 13 held-out answers, 13 are right before" in caplog.text
        monkeypatch.setattr(full.Comparison, "keeps", lambda *_, **__: True)
        assert fitted("auto").config.training_run["preset"] == "full"
    assert 'preset="fast" skips that' in caplog.text and "should take about 1 minute." in caplog.text

    monkeypatch.setattr(full.stages, "refit_by_teaching", interrupted)
    stopped = fitted("auto")
    assert stopped.config.training_run["preset"] == "fast"
    torch.testing.assert_close(stopped.state_dict(), fitted("fast").state_dict())
