import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertConfig, DistilBertConfig, RobertaConfig

from contrasort import HGCLRConfig, HGCLRForHierarchicalClassification, SCCLConfig, SCCLModel
from contrasort.modeling.losses import nt_xent, supervised_contrast
from contrasort.modeling.modeling_text import pack_rows, pad_rows
from contrasort.modeling.vector_head import VectorHead

SIZES = {"vocab_size": 30, "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
TREE = [["a"], ["a", "x"], ["a", "y"], ["b"]]


@given(st.lists(st.integers(0, 2), min_size=1, max_size=9), st.integers(0, 99))
def test_supervised_contrast_equals_a_loop_over_the_pairs(classes, seed):
    rows = torch.randn(len(classes), 4, generator=torch.Generator().manual_seed(seed))
    total = 0.0
    for i, own in enumerate(classes):
        odds = {
            j: math.exp(torch.cosine_similarity(rows[i], row, 0) / 0.5)
            for j, row in enumerate(rows)
            if j != i
        }
        terms = [-math.log(odds[j] / sum(odds.values())) for j in odds if classes[j] == own]
        total += sum(terms) / max(1, len(terms))

    found = supervised_contrast(rows, torch.eye(3)[classes], temperature=0.5)

    assert found.item() == pytest.approx(total / len(classes), abs=1e-4)


def test_with_a_class_for_each_pair_of_views_it_is_nt_xent():
    first, second = torch.randn(2, 5, 4)
    found = supervised_contrast(torch.cat([first, second]), torch.eye(5).repeat(2, 1), temperature=0.2)
    torch.testing.assert_close(found, nt_xent(first, second, temperature=0.2))


def test_a_text_is_shared_among_the_ends_of_its_paths():
    head = VectorHead(
        HGCLRConfig(encoder_config=BertConfig(**SIZES), taxonomy=TREE, inner_ends=[0], graph_heads=2)
    )
    labels = torch.tensor([[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 1], [0.8, 0.5, 0.2, 0.2]])
    wanted = torch.tensor([[0, 1, 0, 0], [1, 0, 0, 0], [0, 1 / 3, 1 / 3, 1 / 3], [0.1, 0.5, 0.2, 0.2]])
    torch.testing.assert_close(head.end_shares(labels), wanted)


def test_the_loss_is_cross_entropy_over_cosines_with_the_label_vectors():
    values = {
        "head": "vectors",
        "positives": "none",
        "graph_encoder": "none",
        "graph_heads": 2,
        "pooling": "mean",
    }
    config = HGCLRConfig(encoder_config=BertConfig(**SIZES), taxonomy=TREE, temperature=0.1, **values)
    model, ids = HGCLRForHierarchicalClassification(config).eval(), torch.randint(1, 30, (1, 5))
    model.vector_head.centre.fill_(0.1)
    text = model.embed(ids, torch.ones_like(ids))[0] - 0.1
    cosines = torch.cosine_similarity(text, model.vector_head.label_encoder.ids.weight[1:], dim=1)

    terms = model(ids, labels=torch.tensor([[1, 0, 1, 0]])).loss_terms

    torch.testing.assert_close(terms["classification"], -(cosines / 0.1).log_softmax(0)[1])
    torch.testing.assert_close(model(ids).logits[0, 1:].sigmoid(), (cosines / 0.1).softmax(0))


@given(st.lists(st.integers(1, 12), min_size=1, max_size=30))
def test_packing_holds_every_token_once_and_leaves_at_most_one_row_half_empty(lengths):
    texts, places = pack_rows(lengths)
    cells = sorted(zip(texts[texts >= 0].tolist(), places[texts >= 0].tolist(), strict=True))
    assert cells == [(text, place) for text, length in enumerate(lengths) for place in range(length)]
    assert ((texts >= 0).sum(1) <= max(lengths) / 2).sum() <= 1


@pytest.mark.parametrize("pooling", ["mean", "cls"])
@pytest.mark.parametrize("kind", [BertConfig, RobertaConfig, DistilBertConfig])
def test_packed_texts_have_the_embeddings_and_gradients_of_padded_ones(kind, pooling):
    torch.manual_seed(0)
    model = SCCLModel(SCCLConfig(encoder_config=kind(**SIZES, initializer_range=0.5), pooling=pooling)).eval()
    batch = pad_rows(
        [torch.randint(2, 30, (size,)).tolist() for size in (9, 2, 4, 3, 9, 5, 1)], pad_id=model.pad_id
    )
    batch["attention_mask"][0, 3] = 0  # A dropped token.
    results = []
    for training in (False, True):
        model.training = training
        embeddings = model.embed(**batch)
        table = model.encoder.get_input_embeddings().weight
        results.append((embeddings, *torch.autograd.grad(embeddings.sin().sum(), table)))

    assert model._takes_ready_masks
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_new_selector_has_the_releases_eight_heads_and_a_saved_one_keeps_the_graphormers():
    encoder = BertConfig(**SIZES | {"hidden_size": 24})
    saved = HGCLRForHierarchicalClassification(HGCLRConfig(encoder_config=encoder, taxonomy=TREE))

    assert saved.selector.heads == 12
    assert saved._fit_backbone(saved.encoder, None, {}) == {"graph_heads": 12, "selector_heads": 8}
