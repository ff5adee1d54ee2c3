import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.algorithms.metrics import (
    calibration_error,
    clustering_scores,
    hierarchical_scores,
    load_metric,
    node_scores,
)

TRUTH = [[("A", "Other")], [("B", "Other")], [("A", "x"), ("B",)]]
PREDICTED = [[("A", "Other")], [("A", "Other")], [("A",)]]


@pytest.mark.parametrize(
    "truth", [[1, 1, 2, 2], ["b", "b", "a", "a"], [3, 3, 90, 90], [None, None, ("a",), ("a",)]]
)
def test_clustering_scores_match_hand_values_for_any_labels(truth):
    # Clusters refine the classes, so the mutual information is the classes' entropy, ln 2.
    # Pairs together: 1 in both, 2 in the truth, 1 in the clusters, of 6.
    expected = {"acc": 3 / 4, "nmi": math.log(2) / (1.25 * math.log(2)), "ari": (1 - 2 / 6) / (1.5 - 2 / 6)}

    assert clustering_scores(truth, np.array([5, 5, 7, 9])) == pytest.approx(expected)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=12))
def test_acc_is_the_best_of_all_matchings(pairs):
    best = max(sum(order[c] == t for t, c in pairs) for order in itertools.permutations(range(4)))

    assert clustering_scores(*zip(*pairs, strict=True))["acc"] == pytest.approx(best / len(pairs))


def test_hierarchical_scores_match_hand_values():
    # True, predicted, both: A 2 3 2; B 2 0 0; A>Other 1 2 1; B>Other 1 0 0; A>x 1 0 0.
    assert hierarchical_scores(TRUTH, PREDICTED) == pytest.approx(
        {
            "micro_f1": 6 / 12,
            "macro_f1": (4 / 5 + 2 / 3) / 5,
            "micro_f1_level_1": 4 / 7,
            "macro_f1_level_1": 4 / 5 / 2,
            "micro_f1_level_2": 2 / 5,
            "macro_f1_level_2": 2 / 3 / 3,
            "hierarchical_precision": 3 / 5,
            "hierarchical_recall": 3 / 7,
            "hierarchical_f1": 6 / 12,
            "path_accuracy": 1 / 3,
        }
    )
    assert node_scores(TRUTH, PREDICTED)["A", "Other"] == pytest.approx((1, 1 / 2, 1, 2 / 3))


def test_a_node_that_never_occurs_counts_as_zero():
    assert hierarchical_scores([[("A",)]], [[("A",)]], nodes=[("A",), ("B",)])["macro_f1"] == 0.5


def test_plain_thresholds_get_no_credit_for_ancestors():
    scores = hierarchical_scores([[("A",), ("A", "x")]], [[("A", "x")]], add_ancestors=False)

    assert (scores["micro_f1"], scores["hierarchical_f1"], scores["path_accuracy"]) == (2 / 3, 1, 0)
    assert set(hierarchical_scores([[("A",)]], [[]]).values()) == {0}


def test_calibration_error_matches_hand_values():
    # Two rows at 0.9 with accuracy 0.5, one at 0.2 that is wrong, and one at 1 that is right.
    assert calibration_error([0.9, 0.9, 0.2, 1.0], [True, False, False, True]) == pytest.approx(1 / 4)


def test_malformed_input_is_refused():
    with pytest.raises(ValueError, match="got 1 for 2"):
        clustering_scores([0, 1], [0])
    with pytest.raises(TypeError, match="list of paths"):
        hierarchical_scores([("A", "B")], [("A", "B")])
    with pytest.raises(ValueError, match="between 0 and 1"):
        calibration_error([90], [True])


def test_evaluate_modules_agree_with_the_functions():
    metric = load_metric("clustering")
    metric.add_batch(predictions=np.array([0, 0]), references=["a", "b"])
    metric.add(prediction=1, reference="b")
    assert metric.compute() == clustering_scores("abb", [0, 0, 1])

    options = {"nodes": [("A",), ("C",)], "add_ancestors": False}
    scores = load_metric("hierarchical").compute(predictions=PREDICTED, references=TRUTH, **options)
    assert scores == hierarchical_scores(TRUTH, PREDICTED, **options)
