"""Chooses a text model's terms, and gives its word features for many texts as a sparse matrix."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse
from sklearn.preprocessing import normalize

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
) -> None:
    """Give `model` word features over the commonest terms that occur in at least two of `token_ids`.

    Special tokens, the prompt's and the token ids in `ignore` are no terms. Without any, `model.words` is
    None. The terms of `wanted` come first however rare they are, up to half of `max_terms`.
    """
    if model.config.takes_vectors:
        return
    vocab_size = model.config.encoder_config.vocab_size
    frequency = _count_keys(token_ids, vocab_size=vocab_size, pair_buckets=pair_buckets).getnnz(axis=0)
    rank = frequency.copy()
    if wanted:
        own = np.unique(_count_keys(wanted, vocab_size=vocab_size, pair_buckets=pair_buckets).indices)
        rank[own[np.argsort(-frequency[own], kind="stable")[: max_terms // 2]]] += len(token_ids) + 2
    rank[
        [1 + token for token in (*model.preprocessor.all_special_ids, *model.tokenize([""])[0], *ignore)]
    ] = 0
    keys = np.argsort(-rank, kind="stable")[: min(max_terms, int((rank >= 2).sum()))]
    model.config.num_terms, model.config.pair_buckets = len(keys), pair_buckets
    model.words = None
    if len(keys):
        words = WordFeatures(vocab_size, len(keys), pair_buckets=pair_buckets)
        words.term_of_key[torch.from_numpy(keys)] = torch.arange(1, len(keys) + 1, dtype=torch.int32)
        words.idf.copy_(torch.from_numpy(1 + np.log((1 + len(token_ids)) / (1 + frequency[keys]))))
        model.words = words.to(model.device)


def word_matrix(model: TextModel, token_ids: TokenIds) -> sparse.csr_matrix | None:
    """What `model.words` computes for `token_ids`, without the zeros. None if the model has no words."""
    words = model.words
    if words is None:
        return None
    term_of_key = words.term_of_key.cpu().numpy()
    keys = np.flatnonzero(term_of_key)
    counts = _count_keys(token_ids, vocab_size=words.vocab_size, pair_buckets=words.pair_buckets)
    matrix = counts[:, keys[np.argsort(term_of_key[keys])]]
    matrix.data = (1 + np.log(matrix.data)) * words.idf.float().cpu().numpy()[matrix.indices]
    return normalize(matrix)
