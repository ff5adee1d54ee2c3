import numpy as np
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModel

from contrasort import SCCLModel
from contrasort.inference.encoders import load_text_model
from contrasort.inference.text_embedding import embed_tokens
from contrasort.inference.words import fit_words, word_matrix
from contrasort.modeling.modeling_text import pad_rows


def test_a_new_model_holds_the_pretrained_weights_and_ignores_padding(text_encoder):
    model = load_text_model(SCCLModel, text_encoder)
    rows = model.tokenize(["apple", "saw drill wrench and the clamp"])
    plain = AutoModel.from_pretrained(text_encoder)
    expected = torch.cat([plain(torch.tensor([row])).last_hidden_state.mean(1) for row in rows])
    np.testing.assert_allclose(embed_tokens(model, rows), expected.detach(), atol=1e-5)


def test_the_cache_serves_only_the_same_weights(text_encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CONTRASORT_CACHE", str(tmp_path))
    model = load_text_model(SCCLModel, text_encoder)
    rows, calls = model.tokenize(["apple", "saw", "apple"]), []
    model.encoder.register_forward_hook(lambda _, __, output: calls.append(len(output[0])))
    first = embed_tokens(model, rows, cache=True)
    assert (embed_tokens(model, rows, cache=True) == first).all()
    assert calls == [2]
    next(tmp_path.rglob("*.sqlite")).write_bytes(b"damaged" * 100)
    assert (embed_tokens(model, rows, cache=True) == first).all()
    assert "without the embedding cache" in caplog.text
    model.encoder.embeddings.LayerNorm.bias.data += 1
    assert not np.allclose(embed_tokens(model, rows, cache=True), first)


def test_quantizing_is_close_and_leaves_the_model_as_it_was(fitted):
    model, rows = fitted[0].model_, fitted[0].model_.tokenize(fitted[1])
    exact, quick = embed_tokens(model, rows), embed_tokens(model, rows, quantize=True)
    assert 0 < np.abs(exact - quick).max() < 0.05
    assert (embed_tokens(model, rows) == exact).all()


def test_word_features_equal_scikit_learns_tf_idf(text_encoder, monkeypatch):
    monkeypatch.setattr("contrasort.inference.words.LEAST_ROWS", 2)
    model = load_text_model(SCCLModel, text_encoder)
    texts = ["apple apple pear", "pear saw", "saw apple saw saw", "golf"]
    rows = model.tokenize(texts)
    fit_words(model, rows, max_terms=10)
    expected = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts).toarray()
    in_torch = model.words(**pad_rows(rows, pad_id=0)).numpy()
    np.testing.assert_allclose(in_torch @ in_torch.T, expected @ expected.T, atol=1e-6)
    np.testing.assert_allclose(word_matrix(model, rows).toarray(), in_torch, atol=1e-6)
