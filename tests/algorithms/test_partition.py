from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import cut_tree, linkage
from sklearn.metrics import silhouette_score

from contrasort.algorithms import geometry, graph
from contrasort.algorithms.linkage import agglomerate
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import Partition, evenness_of, find_partition
from contrasort.algorithms.self_training import _PENALTY, _LeaveOneOutRidge, _votes, self_train
from contrasort.trainers.clustering.stages import improves


def blobs(sizes, *, noise=0.6, width=32, seed=0):
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    rows = rng.normal(size=(len(sizes), width))[truth] + noise * rng.normal(size=(len(truth), width))
    return geometry.unit(rows), truth


def answers(rows, count):
    partition = find_partition(rows, None, count, seed=0)
    return self_train(rows, None, partition, balance=True).scores(rows, None).argmax(axis=1)


def test_silhouette_equals_scikit_learns():
    rows, truth = blobs([20, 7, 1, 12], noise=1.5)
    assert geometry.silhouette(rows, truth) == pytest.approx(
        silhouette_score(rows, truth, metric="cosine"), abs=1e-5
    )


def test_modularity_of_two_pairs_by_hand():
    neighbours = np.array([[1], [0], [3], [2]])
    assert geometry.modularity(neighbours, np.array([0, 0, 1, 1])) == 0.5
    assert geometry.modularity(neighbours, np.array([0, 1, 0, 1])) == -0.5


def test_the_silhouette_of_many_rows_is_close_and_ignores_unused_ids(monkeypatch):
    rows, truth = blobs([400, 300, 100], noise=1.5)
    monkeypatch.setattr(geometry, "_SILHOUETTE_ROWS", 300)
    exact = silhouette_score(rows, truth, metric="cosine")
    assert geometry.silhouette(rows, 2 * truth + 1) == pytest.approx(exact, abs=0.01)


@given(st.integers(2, 700), st.integers(1, 45))
def test_neighbours_found_in_blocks_and_groups_are_the_nearest(size, count):
    rows, _ = blobs([size], noise=3, width=8)
    similarity = rows @ rows.T - 9 * np.eye(size)
    found = np.take_along_axis(similarity, geometry.nearest_neighbours(rows, count), axis=1)
    np.testing.assert_allclose(found, -np.sort(-similarity, axis=1)[:, : min(count, size - 1)], atol=1e-6)


def test_links_weigh_the_jaccard_index_of_their_neighbourhoods(monkeypatch):
    monkeypatch.setattr(graph, "BLOCK", 7)
    neighbours = geometry.nearest_neighbours(blobs([15, 15], noise=2)[0], 4)
    circles = [{row, *near} for row, near in enumerate(neighbours)]
    expected = [
        [len(a & b) / len(a | b) * (i != j and (i in b or j in a)) for j, b in enumerate(circles)]
        for i, a in enumerate(circles)
    ]
    np.testing.assert_allclose(graph.shared_neighbours(neighbours).toarray(), expected, atol=1e-6)


def test_diffusion_moves_a_row_to_the_weighted_mean_of_its_neighbours():
    links = sparse.csr_matrix([[0, 3, 1], [3, 0, 0], [1, 0, 0]])
    moved = graph.diffuse(np.eye(3, dtype=np.float32), links, rounds=1)
    np.testing.assert_allclose(moved[0], np.array([0.1, 0.75, 0.25]) / np.sqrt(0.635), atol=1e-6)


def test_a_shared_word_outranks_a_slightly_nearer_embedding():
    rows = np.array([[1, 0], [0.8, 0.6], [0.6, 0.8]])
    words, candidates = sparse.csr_matrix([[1, 0], [0, 1], [1, 0]]), np.array([[1, 2], [2, 0], [1, 0]])
    assert graph.rerank_by_words(rows, words, candidates, weight=0.1)[0].tolist() == [1, 2]
    assert graph.rerank_by_words(rows, words, candidates, weight=0.5)[0].tolist() == [2, 1]


def test_the_index_finds_most_true_neighbours_and_the_same_ones_each_time(monkeypatch):
    rows, _ = blobs([50] * 20)
    exact = geometry.nearest_neighbours(rows, 5)
    monkeypatch.setattr(geometry, "_EXACT_ROWS", 0)
    found = geometry.nearest_neighbours(rows, 5)
    assert (found[:, :, None] == exact[:, None]).any(axis=2).mean() > 0.9
    assert (found != np.arange(1000)[:, None]).all()
    assert (found == geometry.nearest_neighbours(rows, 5)).all()


def test_left_out_scores_equal_taking_each_row_out_of_its_cluster():
    rows, truth = blobs([6, 5, 4], width=5)
    words = sparse.random(15, 4, density=0.4, random_state=0, format="csr", dtype=np.float32)
    features = np.hstack([rows - rows.mean(axis=0), words.toarray()])
    metric = np.linalg.inv(features.T @ features + _PENALTY * np.eye(9))
    sums = [[features[(truth == k) & (np.arange(15) != i)].sum(axis=0) for k in range(3)] for i in range(15)]
    expected = [[features[i] @ metric @ s / np.sqrt(s @ metric @ s) for s in sums[i]] for i in range(15)]
    found = _LeaveOneOutRidge(rows, words).left_out_scores(np.eye(3, dtype=np.float32)[truth])
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_left_out_scores_are_the_same_in_blocks(monkeypatch):
    rows, truth = blobs([9, 14, 8], width=5)
    words = sparse.random(31, 11, 0.3, "csr", np.float32, random_state=0)
    members = np.eye(3, dtype=np.float32)[truth]
    whole = _LeaveOneOutRidge(rows, words).left_out_scores(members)
    monkeypatch.setattr("contrasort.algorithms.self_training.BLOCK", 4)
    np.testing.assert_allclose(_LeaveOneOutRidge(rows, words).left_out_scores(members), whole, atol=1e-5)


def test_a_row_counts_as_much_as_all_that_are_linked_with_it():
    votes = _votes(np.array([[1], [0], [0]])).toarray()
    np.testing.assert_allclose(votes, [[1, 2 / 3, 1 / 3], [1, 1, 0], [1, 0, 1]], atol=1e-6)
    assert (_votes(np.empty((2, 0), np.int64)).toarray() == np.eye(2)).all()


def test_wards_tree_equals_scipys_own(monkeypatch):
    rows = blobs([9, 14, 8])[0]
    monkeypatch.setattr(geometry, "BLOCK", 7)
    # Between unit rows, the squared distance is twice the cosine distance.
    np.testing.assert_allclose(geometry.ward_tree(rows) * [1, 1, 2**0.5, 1], linkage(rows, "ward"), atol=1e-4)


def test_self_training_mends_wrong_labels():
    rows, truth = blobs([60] * 4)
    noisy = np.where(np.arange(240) % 4 == 0, (truth + 1) % 4, truth)
    partition = Partition(clusters=noisy, count=4, neighbours=geometry.nearest_neighbours(rows, 5))
    assert (self_train(rows, None, partition).scores(rows, None).argmax(axis=1) == truth).all()


@pytest.mark.parametrize("sizes", [[400] + [100] * 6, [400] + [30] * 20, [300, 150, 80, 40, 20, 10, 10, 6]])
def test_a_large_class_is_not_split_to_even_out_sizes(sizes):
    rows, truth = blobs(sizes)
    assert clustering_scores(truth, answers(rows, len(sizes)))["acc"] > 0.99


@pytest.mark.parametrize("sizes", [[250, 200, 150, 150], [120, 80], [40, 30, 30, 25] * 5])
def test_evening_out_sizes_moves_no_row_across_a_clear_gap(sizes):
    rows, truth = blobs(sizes)
    assert find_partition(rows, None, len(sizes), seed=0).evenness == 1
    assert clustering_scores(truth, answers(rows, len(sizes)))["acc"] == 1


def test_evening_out_sizes_is_undone_where_it_cuts_up_a_class(monkeypatch):
    rows, truth = blobs([400] + [40] * 9, noise=1.5)
    partition = Partition(
        clusters=truth, count=10, neighbours=geometry.nearest_neighbours(rows, 10), evenness=1
    )

    def acc():
        rule = self_train(rows, None, partition, balance=True)
        return clustering_scores(truth, rule.scores(rows, None).argmax(axis=1))["acc"]

    assert acc() > 0.9
    monkeypatch.setattr("contrasort.algorithms.self_training._MOST_NEW_CUTS", np.inf)
    assert acc() < 0.8


def test_evenness_rises_with_no_jump():
    values = [evenness_of([np.repeat([0, 1], [small, 1000 - small])], 2) for small in range(200, 501)]
    assert (values[0], values[-1]) == (0, 1) and 0 <= np.diff(values).min() <= np.diff(values).max() < 0.03


def same_partition(first, second):
    return (np.equal.outer(first, first) == np.equal.outer(second, second)).all()


def test_an_evenness_of_0_is_scipys_average_linkage():
    rows = blobs([9, 14, 8], noise=1.5)[0]
    tree, wanted = agglomerate(rows @ rows.T, np.ones(31), 0), cut_tree(linkage(rows, "average", "cosine"))
    assert all(same_partition(tree.cut(count), wanted[:, 31 - count]) for count in range(1, 32))


@given(st.lists(st.integers(1, 6), min_size=1, max_size=9), st.floats(0, 1), st.integers(0, 99))
def test_the_tree_merges_the_cheapest_pair_of_clusters_each_time(sizes, evenness, seed):
    rows, groups = blobs(sizes, width=6, seed=seed)
    means = np.stack([rows[groups == group].mean(axis=0) for group in range(len(sizes))])
    tree = agglomerate(means @ means.T, np.array(sizes), evenness)

    def cost(pair):
        a, b = (rows[groups == group] for group in pair)
        return (1 - a @ b.T).mean() * (len(a) * len(b) / (len(a) + len(b))) ** evenness

    for count in range(len(sizes) - 1, 0, -1):
        kept, joined = min(combinations(set(groups), 2), key=cost)
        groups[groups == joined] = kept
        assert same_partition(np.repeat(tree.cut(count), sizes), groups)


def test_nested_cuts_get_the_silhouettes_that_they_have_alone():
    rows, truth = blobs([20, 7, 1, 12], noise=1.5)
    cuts = [truth // 2, truth.clip(1), truth]
    wanted = [silhouette_score(rows, cut, metric="cosine") for cut in cuts]
    assert geometry.silhouettes(rows, cuts) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(("sizes", "count"), [([2], 2), ([3], None), ([6], 5), ([30], 3), ([20, 20], None)])
def test_rows_that_coincide_still_fill_every_cluster(sizes, count):
    partition = find_partition(blobs(sizes, noise=0)[0], None, count, seed=0)
    assert set(partition.clusters) == set(range(count or 2))


@pytest.mark.parametrize("count", [3, 12, 40])
def test_the_number_of_clusters_is_found(count):
    rows, _ = blobs([25] * count)
    partition = find_partition(rows, None, None, seed=0)
    assert abs(partition.count - count) <= count // 15


def test_a_collapsed_encoder_loses_the_check_however_well_it_agrees_with_itself():
    rows, truth = blobs([30] * 6)
    start = Partition(clusters=truth, count=6, neighbours=geometry.nearest_neighbours(rows, 5))
    shuffle = np.random.default_rng(0).permutation(len(rows))
    collapsed = Partition(
        clusters=truth[shuffle], count=6, neighbours=geometry.nearest_neighbours(rows[shuffle], 5)
    )
    mistaken = Partition(clusters=np.roll(truth, 4), count=6, neighbours=start.neighbours)
    assert not improves(start, collapsed)
    assert improves(mistaken, start)
