import numpy as np
import pytest
import torch
import torch.nn.functional as F
from transformers import AutoConfig

from contrasort import HGCLRConfig, HGCLRForHierarchicalClassification
from support.isolated import run_without_contrasort
from support.tiny_taxonomy import PATHS, labelled_texts

TEXTS = ["apple pear and plum", "my hammer", "rain snow wind storm fog"]
ABLATIONS = [
    {},
    {"graph_encoder": "gcn"},
    {"graph_encoder": "gat"},
    {"graph_encoder": "none"},
    {"graph_layers": 2},
    {"contrastive_weight": 0.0},
    {"name_embedding": "none"},
    {"name_embedding": "word_embeddings", "label_ids": False},
    {"spatial_encoding": False, "edge_encoding": False},
    {"gumbel_input": "log_probabilities"},
    {"positives": "dropout"},
    {"positives": "random"},
    {"positives": "adversarial"},
    {"positives": "none"},
]


def build(text_encoder, **values):
    torch.manual_seed(0)
    values = {"taxonomy": PATHS, "max_length": 32, "keep_threshold": 0.2, **values}
    return HGCLRForHierarchicalClassification.from_backbone(text_encoder, **values)


def batch_for(model):
    tree, labels = model.config.tree(), torch.zeros(3, len(model.config.taxonomy))
    for row, path in enumerate([PATHS[0], PATHS[1], PATHS[3]]):
        labels[row, tree.encode([tuple(path)])] = 1
    return dict(model.preprocessor(TEXTS, padding=True, return_tensors="pt")), labels


@pytest.mark.parametrize("values", ABLATIONS, ids=str)
def test_every_ablation_trains_every_parameter_that_it_builds(text_encoder, values):
    model = build(text_encoder, **values).train()
    inputs, labels = batch_for(model)
    model(**inputs, labels=labels).loss.backward()

    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []
    if model.label_encoder is not None:
        # Softmax ignores what a key's bias adds to every score alike.
        weights = [p for name, p in model.label_encoder.named_parameters() if not name.endswith("key.bias")]
        assert all(parameter.grad.abs().sum() > 0 for parameter in weights)


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_the_loss_is_two_cross_entropies_and_weighted_nt_xent(text_encoder, monkeypatch, reduction):
    model = build(text_encoder, contrastive_weight=0.3, bce_reduction=reduction)
    inputs, labels = batch_for(model)
    mask = inputs["attention_mask"]
    kept = (torch.arange(mask.shape[1]) % 2).float().expand(3, -1)
    monkeypatch.setattr(model, "token_mask", lambda words, labels: kept)
    words = model.encoder.embeddings.word_embeddings(inputs["input_ids"])
    views = [
        model.encoder(inputs_embeds=e, attention_mask=mask).last_hidden_state[:, 0]
        for e in (words, words * kept[..., None])
    ]
    chances = [model.classifier(h).sigmoid() for h in views]
    bce = sum(-(labels * p.log() + (1 - labels) * (1 - p).log()).sum() for p in chances)
    z = F.normalize(model.projector(torch.cat(views)), dim=1)
    contrast = -sum(
        ((z[i] @ z[(i + 3) % 6]).exp() / sum((z[i] @ z[j]).exp() for j in range(6) if j != i)).log()
        for i in range(6)
    )

    output = model(**inputs, labels=labels)

    torch.testing.assert_close(
        output.loss, bce / (labels.numel() if reduction == "mean" else 3) + 0.3 * contrast / 6
    )
    torch.testing.assert_close(output.loss_terms["kept_share"], (kept * mask).sum() / mask.sum())


def test_adversarial_positives_are_harder_than_their_texts(text_encoder):
    model = build(text_encoder, positives="adversarial")
    inputs, labels = batch_for(model)
    terms = model(**inputs, labels=labels).loss_terms

    assert terms["positive_classification"] > terms["classification"]


def test_names_are_the_mean_of_the_embedding_layer_with_special_tokens(text_encoder):
    model = build(text_encoder, graph_encoder="none", label_ids=False)
    node = model.config.label2id["things > food > fruit"]
    ids = model.preprocessor(["fruit"], return_tensors="pt")["input_ids"]

    torch.testing.assert_close(model.label_vectors()[node], model.encoder.embeddings(ids)[0].mean(0))


@pytest.mark.parametrize(
    ("kind", "sizes"),
    [
        ("distilbert", {"dim": 24, "n_layers": 1, "n_heads": 2, "hidden_dim": 16}),
        ("roberta", {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 16}),
        (
            "electra",
            {"hidden_size": 16, "embedding_size": 12, "num_hidden_layers": 1, "intermediate_size": 16},
        ),
    ],
)
def test_other_encoders_train_unmodified_and_see_the_same_text_either_way(kind, sizes):
    config = HGCLRConfig(encoder_config=AutoConfig.for_model(kind, vocab_size=50, **sizes), taxonomy=PATHS)
    model = HGCLRForHierarchicalClassification(config).eval()
    ids, labels = torch.randint(3, 50, (2, 6)), torch.eye(len(config.taxonomy))[:2]
    output = model(ids, labels=labels)
    output.loss.backward()

    torch.testing.assert_close(output.logits, model(ids).logits)
    assert model.label_encoder.ids.weight.grad.abs().sum() > 0


def test_inference_runs_no_label_encoder(text_encoder):
    model = build(text_encoder)
    inputs, _ = batch_for(model)
    before = model(**inputs).logits
    model.label_encoder = model.selector = model.projector = None

    assert torch.equal(model(**inputs).logits, before)


def test_a_reloaded_model_has_the_same_training_loss(text_encoder, tmp_path):
    model = build(text_encoder)
    model.save_pretrained(tmp_path)
    inputs, labels = batch_for(model)
    losses = []
    for each in (model, HGCLRForHierarchicalClassification.from_pretrained(tmp_path)):
        torch.manual_seed(0)
        losses.append(each(**inputs, labels=labels).loss)

    torch.testing.assert_close(*losses)


def test_a_long_text_scores_the_same_however_it_was_cut(fitted_classifier):
    model, text = fitted_classifier.model_, "apple pear " * 50 + "hammer " * 1000
    whole, cut = (
        model.preprocessor([text, "fog"], padding=True, truncation=t, return_tensors="pt")
        for t in (False, True)
    )

    assert whole["input_ids"].shape[1] > cut["input_ids"].shape[1] > model.config.max_length
    torch.testing.assert_close(model(**whole).logits, model(**cut).logits)
    assert model.decode(model(**whole).logits)[0]["label"] == fitted_classifier.predict([text])[0]


def test_saved_models_predict_where_only_torch_and_transformers_are_installed(
    fitted_classifier, text_encoder, tmp_path
):
    models = {"fast": fitted_classifier.model_, "gcn": build(text_encoder, graph_encoder="gcn")}
    for name, model in models.items():
        model.save_pretrained(tmp_path / name)
    code = f"""
import json
from transformers import AutoModel
AutoModel.from_pretrained("gcn", trust_remote_code=True).save_pretrained("again")
models = [AutoModel.from_pretrained(name, trust_remote_code=True) for name in ("fast", "again")]
print(json.dumps([model.predict({TEXTS}) for model in models]))
"""
    for found, model in zip(run_without_contrasort(code, tmp_path), models.values(), strict=True):
        expected = model.predict(TEXTS)
        assert [row["label"] for row in found] == [row["label"] for row in expected]
        assert [row["confidence"] for row in found] == pytest.approx([row["confidence"] for row in expected])


def test_answers_do_not_depend_on_the_other_rows_or_on_the_route(fitted_classifier):
    texts = [*labelled_texts(3, seed=5)[0], "apple hammer rain", "", "zzz"]
    together = fitted_classifier.predict_columns(texts)
    alone = [fitted_classifier.model_.predict([text])[0] for text in texts]

    assert [row["label"] for row in alone] == together["label"]
    np.testing.assert_allclose([row["confidence"] for row in alone], together["confidence"], atol=1e-5)
