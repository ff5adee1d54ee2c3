import logging
import pickle

import numpy as np
import pytest

from contrasort import HierarchicalClassifier
from contrasort.configuration.errors import InputError
from support.chat import teacher_server
from support.tiny import TOPICS, topic_texts

TEXTS, TRUTH = topic_texts(30)
TOPIC = dict(zip(TEXTS, TRUTH, strict=True))


class Replay:
    def __init__(self, label=TOPIC.get):
        self.label, self.seen = label, []

    def __call__(self, texts):
        self.seen += texts
        return list(map(self.label, texts))


@pytest.fixture
def classifier(text_encoder):
    return lambda teacher, rows=24, **options: HierarchicalClassifier(
        list(TOPICS), encoder=text_encoder, teacher=teacher, teacher_rows=rows, **options
    )


def test_a_function_teaches_from_the_texts_as_they_were_given_and_sees_none_twice(classifier):
    given = [f" {text}\n" for text in TEXTS] * 2 + [None]
    teacher = Replay(lambda text: TOPIC[text[1:-1]].upper())

    model = classifier(teacher).fit(iter(given))

    assert len(set(teacher.seen)) == len(teacher.seen) == 24
    assert sum(map(bool, model.fitted_columns()["teacher_answer"])) == 24
    assert model.score(*topic_texts(20, seed=1)) > 0.95 > classifier(None).fit(TEXTS).score(TEXTS, TRUTH)
    assert model.model_.config.num_answers == 0 and model.estimate_ is None
    model.set_params(teacher_rows=30).fit(given, replies=model.replies_)
    assert len(set(teacher.seen)) == len(teacher.seen) == 30


def test_no_label_and_one_off_the_list_are_left_out_and_none_and_several_are_learnt(classifier, caplog):
    def label(text):
        if text.startswith(("a ", "my ")):
            return "cheese" if text.startswith("a ") else None
        return {"sky": "(none)", "sport": "sport | tools"}.get(TOPIC[text], TOPIC[text])

    columns = classifier(Replay(label), 80).fit(TEXTS).fitted_columns()

    assert set(columns["teacher_answer"]) == {"", "fruit", "tools", "sport | tools", "(none)"}
    wanted = [{"sky": "(none)", "sport": "sport | tools"}.get(topic, topic) for topic in TRUTH]
    assert (np.array(columns["label"]) == wanted).mean() > 0.9
    assert "are no category, and were left out. The first is 'cheese'" in caplog.text


def test_it_stops_once_a_round_changes_nothing(classifier):
    texts, truth = topic_texts(150)
    teacher = Replay(dict(zip(texts, truth, strict=True)).get)
    classifier(teacher, 500, preset="fast").fit(texts)
    assert len(teacher.seen) == 225


def test_on_a_sheet_that_is_mostly_labelled_only_a_persons_labels_are_held_out(classifier):
    labels = [topic * (topic != "sky") for topic in TRUTH]
    model = classifier(Replay(), 10).fit(TEXTS, labels)
    assert ("sky",) not in {path for paths in model.evaluation_.truth for path in paths}
    assert model.evaluation_.support["sky",] == 10 and model.score(TEXTS, TRUTH) > 0.95


def test_a_check_keeps_its_reply_only_as_often_as_any_row_has_one(classifier, monkeypatch):
    """Otherwise the checks, which the teacher always labels, would flatter the model."""
    from contrasort.trainers.hgclr import recipe

    learnt, fit = [], recipe.fit_hgclr
    monkeypatch.setattr(recipe, "fit_hgclr", lambda *given: learnt.append(given[-1]) or fit(*given))
    texts = list(TOPIC)
    labels, checks = [TOPIC[text] for text in texts[:12]], list(range(1, 13))
    rest = [None] * (len(texts) - 12)
    for rows in (36, len(texts)):
        model = classifier(Replay(), rows).fit(texts, labels + rest, checks=checks + rest)
        assert (model.estimate_.teacher.scored, model.estimate_.teacher.accuracy) == (12, 1)
    few, every = (sum(bool(own[text]) for text in texts[:12]) for own in learnt)
    assert few <= 6 and every == 12


def test_full_fine_tunes_on_a_teachers_labels_alone(classifier):
    model = classifier(Replay(), 40, preset="full", training_args={"max_steps": 20}).fit(TEXTS)
    assert model.model_.config.training_run["preset"] == "full" and model.score(TEXTS, TRUTH) > 0.95


def test_an_endpoint_teaches_and_a_key_in_its_url_is_not_kept(classifier, caplog):
    caplog.set_level(logging.INFO)
    with teacher_server(TOPIC.get) as server:
        model = classifier(f"{server.url}?key=hush", teacher_model="m").fit(TEXTS)
    assert len(server.texts) == 24 and model.score(TEXTS, TRUTH) > 0.95
    assert b"hush" not in pickle.dumps(model) + (repr(model) + caplog.text).encode()


@pytest.mark.parametrize(
    ("teacher", "rows", "message"),
    [
        (lambda texts: texts[1:], 5, "given 5 texts, and returned 4 labels"),
        (lambda texts: "fruit", 5, "returned a str"),
        (lambda texts: texts, 0, "teacher_rows= must be a whole number"),
        ("llama3", 5, "teacher= must be the URL"),
    ],
)
def test_a_bad_teacher_is_refused(classifier, teacher, rows, message):
    with pytest.raises(InputError, match=message):
        classifier(teacher, rows).fit(TEXTS)
