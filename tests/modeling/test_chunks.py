import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel

from contrasort import HierarchicalClassifier, SCCLModel, TextClusterer
from contrasort.inference.encoders import load_text_model
from contrasort.modeling.modeling_text import pad_rows
from contrasort.modeling.pooling import split_into_chunks
from support.tiny_taxonomy import labelled_texts


@given(
    st.lists(st.integers(1, 30), min_size=1, max_size=4),
    st.integers(0, 3),
    st.integers(0, 2),
    st.integers(1, 9),
)
def test_chunks_hold_each_token_once_inside_the_frame(lengths, opening, closing, step):
    before, after = [900 + n for n in range(opening)], [800 + n for n in range(closing)]
    bodies = [list(range(1, 1 + length)) for length in lengths]
    batch = pad_rows([before + body + after for body in bodies], pad_id=0)
    ids, mask = split_into_chunks(*batch.values(), width=opening + step + closing, frame=(opening, closing))
    for body, rows, marks in zip(bodies, ids, mask.bool(), strict=True):
        expected = [before + body[start : start + step] + after for start in range(0, max(lengths), step)]
        assert [row[marked].tolist() for row, marked in zip(rows, marks, strict=True)] == expected


def test_a_long_text_is_the_weighted_mean_of_its_chunks_each_after_the_prompt(text_encoder):
    model = load_text_model(SCCLModel, text_encoder, prompt="about ", whole=True)
    words, plain = ["apple"] * 50 + ["saw"] * 50 + ["fog"] * 30, AutoModel.from_pretrained(text_encoder)
    parts = [words[:61], words[61:122], words[122:]]  # 64 positions, less [CLS], the prompt and [SEP].
    tokens = [model.preprocessor(" ".join(["about", *part]), return_tensors="pt") for part in parts]
    vectors = torch.cat([plain(**part).last_hidden_state.mean(1) for part in tokens]).detach()
    found = model.encode([" ".join(words), "apple"])
    np.testing.assert_allclose(found[0], np.average(vectors, axis=0, weights=[61, 61, 8]), atol=1e-5)
    np.testing.assert_allclose(found[1], model.encode(["apple"])[0], atol=1e-5)


@pytest.mark.parametrize("estimator", [TextClusterer, HierarchicalClassifier])
def test_what_follows_the_first_chunk_counts(text_encoder, estimator, caplog):
    texts, labels = labelled_texts(8)
    texts = ["the " * 70 + f"{text} " * 8 for text in texts]
    fitted = estimator(encoder=text_encoder, keep_boilerplate=True).fit(texts, labels)
    written = next(iter(fitted.fitted_columns().values()))
    assert len(set(zip(written, labels, strict=True))) == len(set(written)) >= 4
    assert [next(iter(answer.values())) for answer in fitted.model_.predict(texts)] == written
    assert "truncated" not in caplog.text
    assert fitted.model_.count_truncated(["a " * 1022, "a " * 1023]) == 1
