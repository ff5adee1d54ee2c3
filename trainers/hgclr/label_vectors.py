"""Copies a fitted model for `full`, and initialises its label vectors and token selector from the data."""

import copy
import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.spelling import spell_out
from contrasort.inference.engine import inference
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.positive_samplers import true_label_share
from contrasort.trainers.hgclr.evidence import copy_into
from contrasort.trainers.hgclr.finetuning import KEEP_SHARE
from contrasort.trainers.hgclr.settings import HGCLRSettings

_CONFIG = {
    "contrastive_weight": 0.3,
    "temperature": 0.1,
    "token_dropout": 0.1,
    "graph_encoder": "none",
    "positives": "none",
    "selector_heads": 1,
    "gumbel_input": "log_probabilities",
}
_NAME_SHARE = 0.3
_SELECTOR_ROWS = 5000
_SELECTOR_PENALTY = 0.3  # As a share of the mean eigenvalue.
_SELECTOR_SPREAD = 2.0  # Of a token's scores over the labels. The Gumbel noise has 1.28.
_SIMULATED_ROWS = 64


def tokenize_paths(model: Model, paths: Sequence[Sequence[str]]) -> list[list[int]]:
    """Each path as a phrase, leaf first: `Billing > LateFee` is "Late Fee, Billing"."""
    return model.tokenize([", ".join(map(spell_out, reversed(path))) for path in paths])


def with_label_vectors(
    fitted: Model,
    token_ids: TokenIds,
    embeddings: np.ndarray,
    targets: sparse.csr_matrix,
    settings: HGCLRSettings,
) -> Model:
    """A copy of `fitted` with a head of `vectors`. Each starts at the sum of its node's rows and its name.

    Args:
        targets: (rows, k): each row's chance of being at or under each node.
    """
    model = copy.deepcopy(fitted, {id(fitted.preprocessor): fitted.preprocessor})
    config = model.config
    config.update({name: value for name, value in _CONFIG.items() if name not in settings.config})
    config.head, config.num_terms, config.hidden_features, config.calibration = "vectors", 0, 0, None
    model.words = None
    torch.manual_seed(settings.seed)
    model.build_heads()
    model.eval()
    head, centre = model.vector_head, embeddings.mean(axis=0)
    assert head is not None
    name_ids = tokenize_paths(model, config.taxonomy)
    names = unit(embed_tokens(model, name_ids) - centre) * (head.names is not None)
    scale = math.sqrt(config.embedding_size)  # Gives entries of about 1, as a layer norm does.
    vectors = scale * unit(targets.T @ unit(embeddings - centre) + names)
    copy_into(head.centre, centre)
    copy_into(head.rivalry, np.ones(1))
    if head.names is not None:
        copy_into(head.names, _NAME_SHARE * scale * names)
    if head.label_encoder.ids is not None:
        copy_into(head.label_encoder.ids.weight, vectors - _NAME_SHARE * scale * names)
    if head.label_encoder.convolution is not None:
        copy_into(head.label_encoder.convolution.lin.weight, np.eye(config.embedding_size))
    some = np.random.default_rng(settings.seed).permutation(len(token_ids))[:_SELECTOR_ROWS]
    rows, labels = [token_ids[row] for row in some], targets[some]
    if model.selector is not None:
        _start_selector(model, [*rows, *name_ids], np.vstack([unit(labels @ vectors), unit(vectors)]))
    if config.positives in ("hierarchy", "random") and "keep_threshold" not in settings.config:
        config.keep_threshold = _keep_threshold(model, rows, labels, settings.keep_share or KEEP_SHARE)
    return model


def _start_selector(model: Model, token_ids: Sequence[Sequence[int]], wanted: np.ndarray) -> None:
    """Solve for queries whose mean over a text's tokens is `wanted`, the vector of its labels.

    A token then attends to the labels whose rows and names have tokens like it.
    """
    selector = model.selector
    assert selector is not None
    table = model.encoder.get_input_embeddings().weight.detach().float().cpu().numpy()
    bags = np.stack([table[list(row[1:-1] or row)].mean(axis=0) for row in token_ids])
    fit = Ridge(_SELECTOR_PENALTY * len(bags) * max(float(bags.var(axis=0).mean()), 1e-12)).fit(bags, wanted)
    queries = fit.predict(table[np.unique(np.concatenate(token_ids))])
    with inference(model):
        spread = (queries @ model.label_vectors().cpu().numpy().T).std(axis=1).mean()
    width = wanted.shape[1]
    gain = math.sqrt(_SELECTOR_SPREAD * math.sqrt(width / selector.heads) / max(float(spread), 1e-6))
    copy_into(selector.query.weight, gain * fit.coef_)
    copy_into(selector.query.bias, gain * fit.intercept_)
    copy_into(selector.key.weight, gain * np.eye(width))


def _keep_threshold(
    model: Model, token_ids: TokenIds, targets: sparse.csr_matrix, keep_share: float
) -> float:
    """The gamma at which the selector, or noise alone, keeps `keep_share` of the tokens."""
    shares = []
    with inference(model):
        vectors = model.label_vectors()
        for ids, row in zip(token_ids[:_SIMULATED_ROWS], targets, strict=False):
            words = model.encoder.get_input_embeddings()(torch.tensor([ids], device=model.device))
            labels = torch.from_numpy(row.toarray()).to(model.device)
            if model.selector is None:
                noise = words.new_zeros(1, len(ids), len(vectors))
                shares.append(true_label_share(noise, labels, temperature=model.config.gumbel_temperature))
            else:
                shares.append(model.selector.share(words, labels, vectors))
    return min(0.99, torch.cat(shares, dim=1).quantile(1 - keep_share).item())
