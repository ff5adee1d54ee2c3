"""What leaves the results folder: in a model's weights, in the cache, and in a repr or a pickle."""

import copy
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from contrasort import HierarchicalClassifier, InputError, TextClusterer
from contrasort.algorithms.privacy import LEAST_ROWS
from contrasort.inference.words import word_matrix
from contrasort.modeling.modeling_text import pad_rows
from contrasort.modeling.word_features import WordFeatures, term_keys
from support.tiny import TOPICS, topic_texts

NAME = " ".join(TOPICS["sky"][:2])


def rows_naming(count):
    """Three topics, and a name in `count` distinct rows, each of which comes three times."""
    rows = [row for row in zip(*topic_texts(40), strict=True) if row[1] != "sky"]
    named = [(f"{NAME} {text}", topic) for text, topic in rows[:count]]
    return [list(column) for column in zip(*named * 3, *rows[count:], strict=True)]


@pytest.mark.parametrize("count", [LEAST_ROWS - 1, LEAST_ROWS])
@pytest.mark.parametrize("kind", ["clusters", "labelled", "taught"])
def test_only_words_of_enough_distinct_rows_are_in_the_weights(text_encoder, kind, count):
    texts, labels = rows_naming(count)
    if kind == "clusters":
        model = TextClusterer(3, encoder=text_encoder).fit(texts).model_
    else:
        labels = [label * (kind == "labelled" or row % 5 == 0) for row, label in enumerate(labels)]
        model = HierarchicalClassifier(encoder=text_encoder, preset="fast").fit(texts, labels).model_
    words = model.words
    name = pad_rows([model.preprocessor(NAME, add_special_tokens=False)["input_ids"]], pad_id=0)
    keys = term_keys(**name, vocab_size=words.vocab_size, pair_buckets=words.pair_buckets)

    assert (words.term_of_key[keys] > 0).unique().tolist() == [count == LEAST_ROWS]
    tokens = model.tokenize(texts)
    np.testing.assert_allclose(
        words(**pad_rows(tokens, pad_id=0)), word_matrix(model, tokens).toarray(), atol=1e-6
    )


def test_fine_tuning_leaves_no_text_in_the_cache_which_is_private(text_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path))
    options = {"preset": "full", "training_args": {"max_steps": 1}}
    TextClusterer(3, encoder=text_encoder, **options).fit(rows_naming(3)[0])

    stored = b"".join(path.read_bytes() for path in tmp_path.glob("*/*"))
    assert stored and not any(word.encode() in stored for word in TOPICS["fruit"] if len(word) > 4)
    assert {folder.stat().st_mode & 0o077 for folder in tmp_path.iterdir()} == {0}


def test_an_unknown_token_counts_in_the_length_of_the_word_features():
    words = WordFeatures(10, 1, unknown_idf=2.0)
    words.term_of_key[1 + 7], words.idf[0] = 1, 3.0
    found = words(torch.tensor([[7, 1, 1, 2, 5, 0]]), torch.tensor([[1, 1, 1, 1, 1, 0]]))

    assert found.tolist() == [[pytest.approx(3 / 5)]]


@pytest.mark.parametrize(
    "url", ["http://me:secret@localhost/v1", "http://localhost/v1?key=secret", "http://localhost/secret/v1"]
)
def test_no_repr_or_pickle_shows_a_key(url):
    clusterer = TextClusterer(namer=url)
    shown = [repr(clusterer), repr(make_pipeline(clusterer)), repr(clusterer.get_params())]

    assert "secret" not in str([*shown, pickle.dumps(clusterer), make_pipeline(clusterer)._repr_html_()])
    assert clone(clusterer).namer == copy.deepcopy(clusterer).namer == url
    with pytest.raises(InputError, match="A pickle leaves out any key"):
        pickle.loads(pickle.dumps(clusterer)).fit(["a", "b"])


def test_an_address_without_a_key_survives_a_pickle():
    url = "http://localhost:11434/v1"

    assert pickle.loads(pickle.dumps(TextClusterer().set_params(namer=url))).namer == url
