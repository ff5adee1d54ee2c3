import copy
import logging
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from contrasort import HierarchicalClassifier
from contrasort.algorithms import teaching
from contrasort.files.examples import numbered
from contrasort.files.tables import parse_paths
from contrasort.inference.taxonomy_answers import embed
from contrasort.trainers import arguments, economy
from contrasort.trainers.hgclr import auto, finetuning, full, recipe, tuning
from contrasort.trainers.hgclr.label_vectors import with_label_vectors
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings
from support.tiny import TOPICS
from support.tiny_taxonomy import labelled_texts


def examples(texts, labels):
    return numbered(texts, [parse_paths([label])[0] if label else [] for label in labels], "the rows")


def fit(encoder, rows, preset="full", config=None, **training):
    settings = HGCLRSettings(preset=preset, encoder=encoder, config=config or {}, training=training)
    return fit_hgclr(rows, None, settings)


def mostly_blank():
    texts, labels = labelled_texts(40)
    return examples(texts, [label if row % 7 == 0 else "" for row, label in enumerate(labels)]), labels


@pytest.fixture(scope="module")
def fast(text_encoder):
    return fit(text_encoder, examples(*labelled_texts(30)), "fast")


def test_the_selector_starts_by_keeping_the_tokens_that_carry_the_label(text_encoder):
    rng, topics = np.random.default_rng(0), [name for name in TOPICS if name != "sky"]
    labels = rng.choice(topics, 150).tolist()
    texts = [" ".join([*rng.choice(TOPICS[label], 3), *rng.choice(TOPICS["sky"], 3)]) for label in labels]
    run = fit(text_encoder, examples(texts, labels), "fast", {"positives": "hierarchy"})
    targets = finetuning.node_targets(run.model, run.train)
    model = with_label_vectors(
        run.model, run.train.tokens, embed(run.model, run.train.tokens), targets, run.settings
    )

    words = model.encoder.get_input_embeddings()(torch.tensor(run.train.tokens))
    kept = model.token_mask(words, torch.from_numpy(targets.toarray()))
    kept.sum().backward()

    assert kept[:, 1:4].mean() > 0.85 and kept[:, 4:7].mean() < 0.35
    assert model.selector.query.weight.grad.any()


@pytest.mark.parametrize(
    "config",
    [
        {"positives": "hierarchy", "graph_encoder": "graphormer"},
        {"positives": "random", "graph_encoder": "gcn"},
        {"positives": "adversarial", "name_embedding": "none"},
        {"positives": "dropout", "label_ids": False},
    ],
)
def test_every_ablation_trains_from_label_vectors(fast, config):
    settings = replace(fast.settings, config=config, training={"max_steps": 8, "logging_steps": 1})
    targets, tokens = finetuning.node_targets(fast.model, fast.train), fast.train.tokens
    fitted = copy.deepcopy(fast.model)
    fitted.config.update(config)
    model = with_label_vectors(fitted, tokens, embed(fast.model, tokens), targets, settings)
    rows = tuning.Rows(tokens, targets, np.arange(len(tokens)))

    batch = rows.collate(list(range(len(tokens))), model)
    before = model(**batch).loss_terms["classification"]

    history = tuning.train_phase(model, rows, settings, steps=8).history

    assert all(getattr(model.config, name) == value for name, value in config.items())
    assert "positive_classification" in history[-1]
    assert model(**batch).loss_terms["classification"] < 0.9 * before


def test_validation_rows_are_trained_on_only_once_they_have_been_scored(fast, monkeypatch):
    events, train, validate = [], full.train_phase, full.validating.validate

    def note_rows(model, rows, *more, **options):
        events.append(set(rows.order))
        return train(model, rows, *more, **options)

    monkeypatch.setattr(full, "train_phase", note_rows)
    monkeypatch.setattr(
        full.validating, "validate", lambda *given: events.append("scored") or validate(*given)
    )
    monkeypatch.setattr(full.validating, "improves", lambda *_, **__: True)
    run = full.tune_solved(replace(fast, settings=replace(fast.settings, training={"max_steps": 3})))

    size = len(fast.train)
    assert events == [set(range(size)), "scored", set(range(size + len(fast.validation)))]
    assert run.facts["steps"] == 3 and not any("vector_head" in name for name in run.model.state_dict())
    before, after = (model.encoder.state_dict() for model in (fast.model, run.model))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed and "embeddings.word_embeddings.weight" not in changed
    assert {layer.p for layer in run.model.encoder.modules() if isinstance(layer, torch.nn.Dropout)} == {0.1}


def mean_confidence(run, rows):
    texts = [text for text, paths in zip(rows.texts, rows.paths, strict=True) if not paths]
    return np.mean([own["confidence"] for own in run.model.predict(texts)])


def test_unlabelled_rows_fill_half_of_an_epoch_with_guessed_labels(text_encoder, monkeypatch):
    (rows, labels), seen, train = mostly_blank(), [], full.train_phase
    monkeypatch.setattr(
        full, "train_phase", lambda *given, **more: seen.append(given[1]) or train(*given, **more)
    )

    run = fit(text_encoder, rows, max_steps=10)

    assert np.mean(seen[0].order < len(run.train)) == 0.5
    assert run.facts["fine_tuning"] == "kept" and mean_confidence(run, rows) > 0.7
    assert np.mean([one["label"] for one in run.model.predict(rows.texts)] == np.array(labels)) > 0.95


def test_without_validation_rows_a_ruined_encoder_is_still_undone(text_encoder):
    rows, _ = mostly_blank()
    run = fit(text_encoder, rows, max_steps=4, learning_rate=10.0)

    assert run.facts["fine_tuning"] == "undone"
    torch.testing.assert_close(run.model.state_dict(), fit(text_encoder, rows, "fast").model.state_dict())


@pytest.mark.parametrize(("count", "outcome"), [(9, "kept"), (10, "undone")])
def test_a_handful_of_validation_rows_cannot_undo_a_sheets_fine_tuning(
    text_encoder, monkeypatch, count, outcome
):
    monkeypatch.setattr(full.validating, "improves", lambda *_, **__: False)
    texts, labels = labelled_texts(45)
    settings = HGCLRSettings(preset="full", encoder=text_encoder, training={"max_steps": 2})

    run = fit_hgclr(mostly_blank()[0], examples(texts[-count:], labels[-count:]), settings)

    assert run.facts["unlabelled_rows"] and run.facts["fine_tuning"] == outcome


def test_each_class_keeps_its_surest_guesses(monkeypatch):
    monkeypatch.setattr(teaching, "_SURE_SHARE", 0.5)
    chances = np.array([[0.99, 0.01], [0.95, 0.05], [0.4, 0.6], [0.45, 0.55], [0, 1]])
    assert teaching.surest(chances, np.arange(4)).tolist() == [0, 2]


def test_a_long_text_is_read_in_windows_that_keep_its_special_tokens():
    ids = np.array([economy.window(list(range(300)), np.random.default_rng(seed)) for seed in range(40)])

    assert (
        ids.shape == (40, 64) and (ids[:, [0, -1]] == [0, 299]).all() and (np.diff(ids[:, 1:-1]) == 1).all()
    )
    assert 10 < (ids[:, 1] == 1).sum() < 30 and ids[:, -2].max() < 299


@pytest.mark.parametrize(
    ("has_it", "asked", "used"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_a_cpu_trains_in_bf16_only_if_it_has_the_instructions(monkeypatch, has_it, asked, used):
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    monkeypatch.setattr(arguments, "has_bfloat16", lambda: has_it)
    with arguments.stage_arguments({}, {}, cpu_bf16=asked) as values:
        assert values.bf16 == used


def test_full_learns_in_bf16(text_encoder):
    run = fit(text_encoder, mostly_blank()[0], max_steps=8, logging_steps=1, bf16=True)
    assert run.history[-1]["loss"] < run.history[0]["loss"] and run.model.dtype == torch.float32


def test_auto_needs_enough_short_texts_that_are_soon_trained_on(fast, monkeypatch):
    def is_chosen(rows=300, length=10, sure=None, **changes):
        monkeypatch.setattr(auto, "answer_texts", lambda *_, **__: [SimpleNamespace(confidence=sure)])
        train = replace(fast.train.take([0] * rows), tokens=[[1] * length] * rows)
        run = replace(fast, train=train, validation=train.take([]), **changes)
        return auto.is_worth_tuning(run, taught=bool(sure), unlabelled=[])

    assert is_chosen() and is_chosen(sure=0.8)
    assert not any((is_chosen(299), is_chosen(length=40), is_chosen(to_beat=None)))
    assert not is_chosen(sure=0.4)
    monkeypatch.setattr(fast.model.encoder, "num_parameters", lambda: 10**8)
    monkeypatch.setattr(economy, "default_device", lambda: torch.device("cpu"))
    assert not is_chosen()
    monkeypatch.setattr(economy, "default_device", lambda: torch.device("cuda"))
    assert is_chosen()


@pytest.mark.parametrize(("won", "preset"), [(0, "fast"), (8, "full")])
def test_auto_keeps_fine_tuning_only_if_answers_that_it_never_saw_gain(
    text_encoder, monkeypatch, caplog, won, preset
):
    texts, labels = labelled_texts(40)
    rows, trained = examples(texts, [label * (row % 3 == 0) for row, label in enumerate(labels)]), []
    train = full._train_on_lesson
    monkeypatch.setattr(recipe, "is_worth_tuning", lambda *_, **__: True)
    monkeypatch.setattr(full, "_train_on_lesson", lambda *given: trained.append(given[2]) or train(*given))
    monkeypatch.setattr(
        full.Comparison, "of", lambda before, _: full.Comparison(len(before), 9, 9 + won, won, won**0.5)
    )
    with caplog.at_level(logging.INFO, "contrasort"):
        run, frozen = fit(text_encoder, rows, "auto", max_steps=5), fit(text_encoder, rows, "fast")

    assert 'preset="fast" skips that' in caplog.text and "should take about 1 minute." in caplog.text
    assert run.model.config.training_run["preset"] == preset
    assert len(trained[0].rows) == len(run.train) - len(run.train) // 3
    # It is as sure as the frozen encoder, and surer by what it gained.
    after, before = (mean_confidence(own, rows) for own in (run, frozen))
    assert after > before if won else after == before


def test_the_encoder_is_never_trained_on_a_check(text_encoder, monkeypatch):
    (rows, _), trained, train = mostly_blank(), [], full._train_on_lesson
    monkeypatch.setattr(full, "_train_on_lesson", lambda *given: trained.append(given[2]) or train(*given))
    checks = [text for text, paths in zip(rows.texts, rows.paths, strict=True) if paths][:3]
    settings = HGCLRSettings(encoder=text_encoder, preset="full", training={"max_steps": 2})

    run = recipe.fit_hgclr(rows, None, settings, checks)

    assert set(run.guesses) == set(checks) and set(checks).isdisjoint(run.train.take(trained[0].rows).texts)


def test_ctrl_c_keeps_fasts_result_if_auto_chose_and_otherwise_names_the_way_to_it(text_encoder, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(recipe, "is_worth_tuning", lambda *_, **__: True)
    monkeypatch.setattr(full, "refit", interrupted)
    monkeypatch.setattr(full, "_is_better", lambda *_: True)
    options = {"encoder": text_encoder, "training_args": {"max_steps": 2}}
    stopped, frozen = (
        HierarchicalClassifier(preset=preset, **options).fit(*labelled_texts(30)).model_
        for preset in ("auto", "fast")
    )

    torch.testing.assert_close(stopped.state_dict(), frozen.state_dict())
    assert stopped.config.training_run["preset"] == "fast"
    with pytest.raises(KeyboardInterrupt, match="--preset fast"):
        HierarchicalClassifier(preset="full", **options).fit(*labelled_texts(30))


def test_a_released_checkpoint_with_the_papers_head_gives_its_encoder(fast, text_encoder, tmp_path, caplog):
    rows, saving = examples(*labelled_texts(30)), {"output_dir": str(tmp_path), "auto_resume": True}
    earlier = fit(text_encoder, rows, "paper", max_steps=2, save_steps=2, learning_rate=0.01, **saving).model
    targets, tokens = finetuning.node_targets(fast.model, fast.train), fast.train.tokens
    settings = replace(fast.settings, training={"max_steps": 1, "learning_rate": 0, **saving})
    model = with_label_vectors(fast.model, tokens, embed(fast.model, tokens), targets, settings)

    tuning.train_phase(model, tuning.Rows(tokens, targets, np.arange(len(tokens))), settings, steps=1)

    assert "The encoder is kept" in caplog.text
    torch.testing.assert_close(model.encoder.state_dict(), earlier.encoder.state_dict())
