import tracemalloc

import numpy as np
import pytest
from scipy.spatial import KDTree

from contrasort.report import projection
from contrasort.report.projection import neighbour_weights, project
from support.reports import blobs


def test_weights_have_the_perplexity_asked_for():
    weights = neighbour_weights(np.random.default_rng(0).random((4, 30), dtype=np.float32), perplexity=7)
    assert np.prod(weights**-weights, axis=1) == pytest.approx(7, rel=0.01)


@pytest.mark.parametrize(("rows", "groups"), [(60, 3), (3000, 40)])
def test_neighbours_on_the_map_are_neighbours_in_the_embedding(rows, groups):
    embeddings, labels = blobs(rows, groups, noise=0.3)
    positions = project(embeddings)

    neighbours = KDTree(positions).query(positions, 6)[1]
    assert (labels[neighbours] == labels[:, None]).mean() > 0.97
    assert positions.min() >= 0 and positions.max() <= 1


def test_a_seed_fixes_the_map_and_equal_rows_share_a_place(monkeypatch):
    monkeypatch.setattr(projection, "LANDMARKS", 50)
    embeddings, _ = blobs(200, 5)
    embeddings[-1] = 3 * embeddings[0]
    positions = project(embeddings, seed=1)

    assert np.array_equal(positions, project(embeddings, seed=1))
    assert positions[-1] == pytest.approx(positions[0], abs=1e-3)


def test_the_map_before_training_is_aligned_with_the_map_after():
    after, _ = blobs(120, 8)
    before = blobs(120, 8, noise=0.4)[0] @ np.random.default_rng(1).normal(size=(16, 40))
    first = project(after)

    assert np.linalg.norm(project(before, like=first) - first, axis=1).mean() < 0.2  # Chance is about 0.5.


@pytest.mark.parametrize(
    "embeddings",
    [
        *(np.eye(8)[:rows] for rows in (0, 1, 2, 3, 4, 5)),
        np.ones((900, 8)),
        np.eye(8)[np.arange(900) % 5],
        np.zeros((9, 8)),
        np.arange(-4.0, 5)[:, None],
        np.vstack([np.eye(8), np.full(8, np.nan)]),
        np.eye(8, dtype=np.float16),
    ],
    ids=lambda embeddings: str(embeddings.shape),
)
def test_degenerate_embeddings_still_get_places(embeddings):
    with np.errstate(divide="raise", invalid="raise"):
        positions = project(embeddings)
        again = project(embeddings, like=positions)
    assert positions.shape == again.shape == (len(embeddings), 2)
    assert np.isfinite([positions, again]).all()


def test_no_step_holds_all_pairs(monkeypatch):
    monkeypatch.setattr(projection, "LANDMARKS", 50)
    embeddings, _ = blobs(30_000, 10)
    tracemalloc.start()
    project(embeddings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000**2 / 5  # All pairs would take at least a byte each.
