import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone

from contrasort import HierarchicalClassifier, InputError
from contrasort.files.examples import numbered, read_examples
from contrasort.files.tables import parse_paths
from contrasort.model_cards import MODEL_ROW
from contrasort.trainers.hgclr import full, solved
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.launch import example
from support.tiny import TOPICS
from support.tiny_taxonomy import LABELS, labelled_texts

NEW = labelled_texts(10, seed=1)


@pytest.fixture
def make(text_encoder):
    return lambda *taxonomy, **options: HierarchicalClassifier(
        *taxonomy, **{"preset": "fast", "encoder": text_encoder, **options}
    )


def test_the_defaults_learn_paths_of_every_depth(fitted_classifier):
    assert fitted_classifier.predict(NEW[0]).tolist() == NEW[1]
    assert fitted_classifier.score(NEW[0], [label.upper() for label in NEW[1]]) == 1
    assert {MODEL_ROW, BASELINE_ROW, solved.SOLVED_ROW, solved.CONTRAST_ROW} == set(fitted_classifier.scores_)
    assert fitted_classifier.model_.config.training_run["items"] == len(set(labelled_texts()[0]))


def test_probabilities_cover_every_end_point_and_agree_with_the_answers(fitted_classifier):
    table = fitted_classifier.predict_proba([*NEW[0], " "])

    assert sorted(fitted_classifier.classes_) == sorted(LABELS.values())
    np.testing.assert_allclose(table.sum(1), [1] * len(NEW[0]) + [0])
    assert (table[:-1] > 0).all()
    assert fitted_classifier.classes_[table[:-1].argmax(1)].tolist() == NEW[1]


def test_an_answer_is_only_as_sure_as_the_copies_of_its_text_agree(make, tmp_path):
    texts, labels = labelled_texts()
    one, other, *_ = dict.fromkeys(labels)
    classifier = make().fit(["so so"] * 4 + texts, [one, one, other, one, *labels])

    def confidence(model):
        return model.predict_columns(["so so", texts[0]])["confidence"]

    assert confidence(classifier) == [0.75, 1] and classifier.fitted_columns()["confidence"][:4] == [1] * 4
    classifier.edit(rename={one: "Renamed"}).save_pretrained(tmp_path)
    assert confidence(HierarchicalClassifier.from_pretrained(tmp_path)) == [0.75, 1]
    assert confidence(classifier.learn({2: classifier.predict(["so so"])[0]})) == [1, 1]


def test_one_seed_fixes_everything_and_a_copy_predicts_the_same(fitted_classifier, tmp_path):
    fitted_classifier.save_pretrained(tmp_path)
    expected = fitted_classifier.predict_columns(NEW[0], top_k=2)

    assert clone(fitted_classifier).fit(*labelled_texts()).predict_columns(NEW[0], top_k=2) == expected
    assert pickle.loads(pickle.dumps(fitted_classifier)).predict_columns(NEW[0], top_k=2) == expected
    assert HierarchicalClassifier.from_pretrained(tmp_path).predict(NEW[0]).tolist() == expected["label"]


def test_texts_may_have_several_paths_and_end_at_a_parent(make):
    def mixed(seed):
        texts, labels = labelled_texts(seed=seed)
        labels = [label.replace("things > tools", "things") for label in labels]
        pairs = [(a, a + 1) for a in range(60) if {labels[a], labels[a + 1]} != {"things", LABELS["fruit"]}]
        both = [f"{labels[a]} | {labels[b]}" for a, b in pairs]
        return texts + [f"{texts[a]} {texts[b]}" for a, b in pairs], labels + both

    classifier = make().fit(*mixed(0))

    assert classifier.score(*mixed(1)) > 0.9
    assert classifier.predict(["hammer saw drill"])[0] == "things"
    assert set(classifier.predict(["tennis golf judo rain snow fog"])[0].split(" | ")) == {
        "sport",
        "nature > sky",
    }


def test_a_category_with_only_a_name_is_predicted(make):
    rows = [row for row in zip(*labelled_texts(), strict=True) if row[1] != LABELS["sky"]]
    classifier = make([*(row[1] for row in rows), "nature > rain and snow"]).fit(*zip(*rows, strict=True))

    assert classifier.predict(["the rain snow", "my apple pear"]).tolist() == [
        "nature > rain and snow",
        LABELS["fruit"],
    ]


def test_one_example_a_label_works_with_a_warning(make, caplog, tmp_path):
    texts = ["apple pear", "hammer saw", "rain snow"]
    classifier = make().fit(texts, ["a > x", "a > y", "b"])
    classifier.write_report(tmp_path / "report.html")

    assert classifier.predict(texts).tolist() == ["a > x", "a > y", "b"]
    assert "not calibrated" in caplog.text


def test_validation_labels_unseen_in_training_are_counted_and_then_learnt(make, caplog):
    rows = [row for row in zip(*labelled_texts(), strict=True) if row[1] != "sport"]
    classifier = make().fit(*zip(*rows, strict=True), validation=NEW)

    assert "Labels unseen in training: 1, on 10 of the 40 validation rows" in caplog.text
    assert classifier.predict(["tennis golf rugby"])[0] == "sport"


def test_a_mislabelled_row_is_doubted_and_a_blank_one_is_counted(make, caplog):
    texts, labels = labelled_texts()
    classifier = make().fit([*texts, "apple plum melon peach mango pear", None], [*labels, "sport", "sport"])

    assert [suspect.place for suspect in classifier.evaluation_.suspects] == ["item 120 of the training rows"]
    assert "Left out 1 training rows that have no text or a non-answer; the first is item 121" in caplog.text


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        (["a", "b"], ["x"], "2 texts and 1 labels"),
        (["a", "b"], ["x > y", "x > y"], "at least two categories"),
        (["", " "], ["x", "y"], "no usable training rows"),
        (["a", "b", "c"], ["x", "", "y >  > z"], "item 2 .* has a gap"),
    ],
)
def test_unusable_input_is_refused_before_the_encoder_loads(make, texts, labels, message):
    with pytest.raises(InputError, match=message):
        make(encoder="no/such-encoder").fit(texts, labels)


def test_a_contrastive_stage_that_does_harm_is_undone(make, monkeypatch):
    def harmful(config, names, *args, **kwargs):
        branch = torch.nn.Sequential(torch.nn.Linear(names.shape[1], 4))
        branch[0].bias.data[0] = 50
        return branch, []

    monkeypatch.setattr(solved, "train_branch", harmful)
    classifier = make().fit(*labelled_texts())

    assert classifier.model_.config.training_run["settings"]["contrastive_stage"] == "undone"
    assert classifier.score(*NEW) == 1


def test_paper_learns_and_keeps_the_plain_threshold(make):
    training = {"learning_rate": 3e-3, "num_train_epochs": 6}
    classifier = make(preset="paper", training_args=training).fit(*labelled_texts())

    assert classifier.score(*NEW) > 0.8
    assert classifier.model_.config.decoding == "threshold"
    assert classifier.evaluation_.history[0]["kept_share"] == pytest.approx(0.5, abs=0.1)
    assert (
        "".join(token for token, _ in classifier.evaluation_.kept_tokens[0]) in classifier.evaluation_.texts
    )


def test_paper_on_few_rows_starts_each_node_at_its_base_rate(make):
    training = {"learning_rate": 0.0, "max_steps": 1}
    model = make(preset="paper", training_args=training).fit(*NEW, validation=NEW).model_
    rates = model.classifier.bias.sigmoid().tolist()

    assert rates[model.config.label2id["things"]] == pytest.approx(0.5)
    assert rates[model.config.label2id["sport"]] == pytest.approx(0.25, abs=0.01)


def test_all_empty_predictions_raise_a_warning(text_encoder, caplog):
    settings = HGCLRSettings(
        preset="paper", encoder=text_encoder, config={"threshold": 0.99}, training={"max_steps": 1}
    )
    fit_hgclr(numbered(NEW[0], parse_paths(NEW[1]), "the rows"), None, settings)

    assert "Every prediction on the validation rows is empty" in caplog.text


def test_full_keeps_fine_tuning_that_learns_what_the_frozen_encoder_cannot_see(make):
    # The label is which of two words comes first, and they are never neighbours.
    rng = np.random.default_rng(0)
    first = rng.choice(["apple", "saw"], 260)
    texts = [
        " ".join(
            [
                "the",
                word,
                "the",
                *rng.choice(TOPICS["sky"], 3),
                "the",
                "saw" if word == "apple" else "apple",
                "the",
            ]
        )
        for word in first
    ]
    training = {"learning_rate": 3e-3, "max_steps": 60, "eval_steps": 60}
    classifier = make(preset="full", training_args=training).fit(texts[:200], first[:200])

    assert classifier.model_.config.training_run["settings"]["fine_tuning"] == "kept"
    assert classifier.scores_[full.TUNED_ROW]["micro_f1"] > classifier.scores_[solved.SOLVED_ROW]["micro_f1"]
    assert classifier.score(texts[200:], first[200:]) > 0.9


def test_full_undoes_fine_tuning_that_does_harm(make, fitted_classifier):
    classifier = make(preset="full", training_args={"learning_rate": 1.0, "max_steps": 3}).fit(
        *labelled_texts()
    )

    assert classifier.model_.config.training_run["settings"]["fine_tuning"] == "undone"
    torch.testing.assert_close(classifier.model_.state_dict(), fitted_classifier.model_.state_dict())


@pytest.mark.download
def test_the_default_encoder_sorts_the_sample_products_and_an_empty_category():
    rows, _ = read_examples(example("products.csv"), labels="category", text="text")
    taxonomy = [*rows.end_counts(), ("Outdoors", "Fishing rods")]
    classifier = HierarchicalClassifier(taxonomy, preset="fast").fit(rows.texts[:200], rows.paths[:200])

    assert classifier.score(rows.texts[200:], rows.paths[200:]) >= 0.7
    assert classifier.predict(["Carbon rod and reel for trout fishing"])[0] == "Outdoors > Fishing rods"
