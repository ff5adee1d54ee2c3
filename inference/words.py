"""Chooses a text model's terms, and gives its word features for many texts as a sparse matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

from contrasort.algorithms.privacy import LEAST_ROWS
from contrasort.inference.text_embedding import TokenIds
from contrasort.modeling.modeling_text import TextModel, batches_by_length, pad_rows
from contrasort.modeling.word_features import WordFeatures, term_keys


def _count_keys(token_ids: TokenIds, *, vocab_size: int, pair_buckets: int) -> sparse.csr_matrix:
    blocks, order = [], []
    for indices in batches_by_length([len(row) for row in token_ids], tokens=1 << 18):
        batch = pad_rows([token_ids[index] for index in indices], pad_id=0)
        keys = term_keys(**batch, vocab_size=vocab_size, pair_buckets=pair_buckets).numpy()
        row, place = keys.nonzero()
        shape = (len(indices), 1 + vocab_size + pair_buckets)
        blocks.append(sparse.csr_matrix((np.ones(len(row), np.float32), (row, keys[row, place])), shape))
        order += indices
    return sparse.vstack(blocks, format="csr")[np.argsort(order)]


def fit_words(
    model: TextModel,
    token_ids: TokenIds,
    *,
    max_terms: int,
    pair_buckets: int = 0,
    ignore: Sequence[int] = (),
    wanted: TokenIds = (),
    counts_unknown: bool = False,
) -> sparse.csr_matrix | None:
    """Give `model` word features over the commonest terms that are in `LEAST_ROWS` distinct `token_ids`.

    Special tokens, the prompt's and the token ids in `ignore` are no terms. Without any, `model.words` is
    None. The terms of `wanted` come first however rare they are, up to half of `max_terms`. With
    `counts_unknown`, other tokens count in the features' length as the rarest term does.

    Returns:
        The rows' features, including terms in as few as two rows. Those rare terms are not saved.
    """
    if model.config.takes_vectors:
        return None
    vocab_size = model.config.encoder_config.vocab_size
    counts = _count_keys(token_ids, vocab_size=vocab_size, pair_buckets=pair_buckets)
    distinct = list({tuple(own): row for row, own in enumerate(token_ids)}.values())
    frequency = counts[distinct].getnnz(axis=0)
    rank, idf = frequency.copy(), (1 + np.log((1 + len(distinct)) / (1 + frequency))).astype(np.float32)
    if wanted:
        own = np.unique(_count_keys(wanted, vocab_size=vocab_size, pair_buckets=pair_buckets).indices)
        rank[own[np.argsort(-frequency[own], kind="stable")[: max_terms // 2]]] += len(token_ids) + LEAST_ROWS
    rank[
        [1 + token for token in (*model.preprocessor.all_special_ids, *model.tokenize([""])[0], *ignore)]
    ] = 0
    recurring = np.argsort(-rank, kind="stable")[: min(max_terms, int((rank >= 2).sum()))]
    keys = recurring[rank[recurring] >= LEAST_ROWS]
    model.config.num_terms, model.config.pair_buckets = len(keys), pair_buckets
    model.words, model.config.term_rows = None, LEAST_ROWS
    model.config.unknown_idf = unknown = float(idf[keys].max(initial=0)) * counts_unknown
    if len(keys):
        words = WordFeatures(vocab_size, len(keys), pair_buckets=pair_buckets, unknown_idf=unknown)
        words.term_of_key[torch.from_numpy(keys)] = torch.arange(1, len(keys) + 1, dtype=torch.int32)
        words.idf.copy_(torch.from_numpy(idf[keys]))
        model.words = words.to(model.device)
    return _weighted(counts[:, recurring], idf[recurring]) if len(recurring) else None


def word_matrix(model: TextModel, token_ids: TokenIds) -> sparse.csr_matrix | None:
    """What `model.words` computes for `token_ids`, without the zeros. None if the model has no words."""
    words = model.words
    if words is None:
        return None
    term_of_key = words.term_of_key.cpu().numpy()
    keys = np.flatnonzero(term_of_key)
    counts = _count_keys(token_ids, vocab_size=words.vocab_size, pair_buckets=words.pair_buckets)
    is_unknown = (term_of_key == 0) & (np.arange(len(term_of_key)) <= words.vocab_size)
    unknown = words.unknown_idf * np.sqrt(counts @ is_unknown.astype(np.float32))
    return _weighted(counts[:, keys[np.argsort(term_of_key[keys])]], words.idf.float().cpu().numpy(), unknown)


def _weighted(
    counts: sparse.csr_matrix, idf: np.ndarray, unknown: np.ndarray | None = None
) -> sparse.csr_matrix:
    counts.data = (1 + np.log(counts.data)) * idf[counts.indices]
    if unknown is None or not unknown.any():
        return normalize(counts)
    return normalize(sparse.hstack([counts, unknown[:, None]], "csr", np.float32))[:, :-1]


def saved_part(words: sparse.csr_matrix | None, model: Any) -> sparse.csr_matrix | None:
    """Cut the features from `fit_words` down to the model's saved terms, which are the first columns."""
    return None if words is None or model.words is None else normalize(words[:, : model.config.num_terms])
