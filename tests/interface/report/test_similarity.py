import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from contrasort.report import similarity


@pytest.mark.parametrize(("room", "least"), [(96, 0.99), (15, 0.9)])
def test_codes_keep_to_their_budget_and_find_true_neighbours(monkeypatch, room, least):
    monkeypatch.setattr(similarity, "BUDGET", 600 * room)
    rng = np.random.default_rng(0)
    # As in real embeddings, a few directions vary most, and all rows share one.
    embeddings = (rng.normal(size=(600, 256)) / np.arange(1, 257) ** 0.7) @ rng.normal(size=(256, 256)) + 1
    codes = similarity.encode(embeddings * rng.uniform(1, 9, size=(600, 1)))

    true, found = (np.argsort(-cosine_similarity(rows), axis=1) for rows in (embeddings, codes.unpacked()))
    assert codes.packed.nbytes == 600 * room
    assert (true[:, 1:6, None] == found[:, None, :50]).any(axis=2).mean() > least


@pytest.mark.parametrize("embeddings", [np.zeros((0, 4)), np.ones((3, 1)), np.full((2, 5), np.nan)])
def test_rows_without_direction_still_get_codes(embeddings):
    assert len(similarity.encode(embeddings).packed) == len(embeddings)
