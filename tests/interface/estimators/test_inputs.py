"""What a Python program may pass by mistake gives its rows or a refusal; and labels keep their type."""

import copy

import datasets
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.model_selection import cross_val_score

from contrasort import HierarchicalClassifier, InputError, TextClusterer
from contrasort.inference.saving import load_model
from support.tiny import TOPICS, topic_texts


@pytest.mark.parametrize("kind", [pd.DataFrame, datasets.Dataset.from_dict])
def test_a_model_refuses_a_whole_table(run, kind):
    with pytest.raises(InputError, match="Pass the column"):
        load_model(run.model).predict(kind({"text": run.items[:2], "id": [1, 2]}))


def test_a_frame_with_ids_or_categories_is_not_joined_into_texts(text_encoder):
    texts, topics = topic_texts()
    for other in ({"id": range(120)}, {"topic": topics}):
        with pytest.raises(InputError, match=f"also '{next(iter(other))}'"):
            TextClusterer(encoder=text_encoder).fit(pd.DataFrame({"text": texts, **other}))


@pytest.mark.parametrize(
    "kind", [np.array, np.ndarray.tolist, pd.DataFrame, torch.tensor, scipy.sparse.csr_matrix]
)
def test_vectors_are_not_read_as_texts(text_encoder, kind):
    with pytest.raises(InputError, match=r"Expected texts|vectors take the encoder's place"):
        TextClusterer(encoder=text_encoder).fit(kind(np.random.default_rng(0).random((20, 3))))


def test_integer_labels_come_back_as_integers(text_encoder, tmp_path):
    texts, topics = topic_texts()
    labels = np.array([[10, 2, 33, 4][list(TOPICS).index(topic)] for topic in topics])
    classifier = HierarchicalClassifier(preset="fast", encoder=text_encoder)

    assert cross_val_score(classifier, texts, labels, cv=2, scoring="f1_macro").min() > 0.9
    classifier.fit(texts, labels).save_pretrained(tmp_path)
    loaded = HierarchicalClassifier.from_pretrained(tmp_path)
    assert loaded.classes_.tolist() == [2, 4, 10, 33] and loaded.predict(texts).dtype.kind == "i"
    assert (loaded.classes_[loaded.predict_proba(texts).argmax(1)] == labels).all()
    assert loaded.predict(["", "apple plum"]).tolist() == [None, 10]


def test_several_paths_are_written_in_one_order(text_encoder):
    texts, topics = topic_texts(40)
    pairs = [(f"{texts[n]} {texts[-n]}", sorted({topics[n], topics[-n]})) for n in range(160)]
    classifier = HierarchicalClassifier(preset="fast", encoder=text_encoder).fit(*zip(*pairs, strict=True))

    answers = [label.split(" | ") for label in classifier.predict([text for text, _ in pairs])]

    assert sum(len(paths) > 1 for paths in answers) > 50 and all(paths == sorted(paths) for paths in answers)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_models_predict_in_half_precision(run, dtype):
    model, key = load_model(run.model), "label" if "label" in run.answers[0] else "cluster"
    for half in (type(model).from_pretrained(run.model, dtype=dtype), model.to(dtype)):
        assert [a[key] for a in half.predict(run.items[:6])] == [a[key] for a in run.answers[:6]]


def test_an_adapter_works_in_half_precision(fitted):
    model = copy.deepcopy(fitted[0].model_)
    model.config.adapter_size = 8
    model.build_adapter()

    assert [answer["cluster"] for answer in model.half().predict(fitted[1])] == fitted[0].labels_.tolist()
