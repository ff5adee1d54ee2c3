import tracemalloc

import numpy as np
import pytest
from scipy.spatial import KDTree

from contrasort.report.palette import PALETTE, anchors, colours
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


def test_a_seed_fixes_the_map_and_equal_rows_share_a_place():
    embeddings, _ = blobs(1000, 5)
    embeddings[-1] = 3 * embeddings[0]
    positions = project(embeddings, seed=1)

    assert np.array_equal(positions, project(embeddings, seed=1))
    assert positions[-1] == pytest.approx(positions[0], abs=1e-3)


def test_the_map_before_training_is_aligned_with_the_map_after():
    after, _ = blobs(300, 8)
    before = blobs(300, 8, noise=0.4)[0] @ np.random.default_rng(1).normal(size=(16, 40))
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


def test_no_step_holds_all_pairs():
    embeddings, _ = blobs(30_000, 10)
    tracemalloc.start()
    project(embeddings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000**2 / 5  # All pairs would take at least a byte each.


def test_a_group_in_two_parts_is_labelled_on_the_larger():
    positions = np.array([[0.1, 0.1]] * 3 + [[0.9, 0.9]] * 2)
    places = anchors(positions, np.zeros(5, dtype=int), 2)
    assert places[0] == pytest.approx([0.1, 0.1])
    assert np.isnan(places[1]).all()


def test_a_reused_colour_is_the_one_furthest_away():
    places = np.array([[x, 0.0] for x in [*range(len(PALETTE)), -1]])
    assert colours(places) == [*PALETTE, PALETTE[-1]]
