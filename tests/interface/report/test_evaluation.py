"""What the page says of held-out rows: scores with intervals, confusions and cut-offs."""

import numpy as np
import pytest
from scipy import sparse, stats

from contrasort.algorithms.metrics import hierarchical_scores
from contrasort.report.evaluation import category_scores
from contrasort.report.intervals import f1_of, overall_scores, share_of
from contrasort.report.outcomes import Confusion, CutOff, confusions, coverage, end_points
from support.reports import HOME_OTHER, KETTLES, PANS, TOYS_OTHER, five_times, taxonomy_report


def test_each_category_has_its_f1():
    scores = category_scores(five_times(taxonomy_report()))

    # F1 = 2·right / (labelled + predicted). The two categories called "Other" are scored apart.
    assert {name: own["f1"][0] for name, own in scores.items()} == {
        "Home": round(8 / 9, 3),
        "Home > Kitchen": 1,
        "Home > Kitchen > Kettles": 2 / 4,
        "Home > Kitchen > Pans": 2 / 4,
        "Home > Other": 0,
        "Toys": round(2 / 3, 3),
        "Toys > Other": round(2 / 3, 3),
    }
    kettles = scores["Home > Kitchen > Kettles"]
    assert (kettles["precision"][0], kettles["recall"][0]) == (1, 0.333)


def test_a_score_needs_five_rows():
    scores = category_scores(taxonomy_report())
    assert {name: set(own) for name, own in scores.items() if own} == {"Home": {"f1", "precision"}}


def test_listing_an_ancestor_does_not_change_an_answer():
    assert end_points([TOYS_OTHER, ("Home",), KETTLES, KETTLES]) == [KETTLES, TOYS_OTHER]


def test_confusions_pair_only_the_wrong_paths_of_a_row():
    truth = [[TOYS_OTHER], [KETTLES, TOYS_OTHER], [KETTLES], [KETTLES], [PANS]]
    predicted = [[HOME_OTHER], [PANS, TOYS_OTHER], [PANS], [], [PANS]]
    assert confusions(truth, predicted) == [
        Confusion(KETTLES, PANS, [1, 2]),
        Confusion(TOYS_OTHER, HOME_OTHER, [0]),
    ]


def test_rows_of_equal_confidence_enter_the_coverage_together():
    curve = coverage(np.array([0.5, 0.9, 0.5, 0.1]), np.array([1.0, 1, 0, 0]))
    assert (curve.rows.tolist(), curve.right.tolist()) == ([1, 3, 4], [1, 2, 2])


def test_a_cut_off_needs_enough_rows_and_has_few_digits():
    curve = coverage(np.array([0.8372] * 19 + [0.8366, 0.8351, 0.2]), np.array([1.0] * 19 + [0, 0, 0]))
    assert [curve.cut_off(percent) for percent in (80, 90, 95, 99)] == [
        CutOff(0, 22, 19),
        CutOff(0.83, 21, 19),
        CutOff(0.836, 20, 19),
        None,  # Nineteen rows without a mistake do not show 99%.
    ]


@pytest.mark.parametrize("seed", range(10))
def test_a_printed_cut_off_takes_the_most_rows_that_reach_the_target(seed):
    rng = np.random.default_rng(seed)
    confidence = (rng.random(300) ** 0.1).round(2 + seed)
    correct = rng.random(300) < confidence
    cut = coverage(confidence, correct).cut_off(95)

    taken = correct[confidence >= float(str(cut.confidence))]
    assert (len(taken), taken.sum()) == (cut.rows, cut.right) and taken.mean() >= 0.95
    assert all(
        correct[confidence >= lower].mean() < 0.95 for lower in confidence[confidence < cut.confidence]
    )


@pytest.mark.parametrize(("hits", "trials"), [(12, 15), (0, 3), (40, 40)])
def test_a_share_has_wilsons_interval(hits, trials):
    expected = stats.binomtest(hits, trials).proportion_ci(method="wilson")
    assert share_of(hits, trials) == pytest.approx((hits / trials, *expected), abs=1e-6)


def test_an_f1_interval_holds_the_true_f1_about_95_times_in_100():
    draws = np.random.default_rng(0).multinomial(200, [0.06, 0.02, 0.03, 0.89], size=1000)
    scores = [f1_of(both, both + missed, both + extra) for both, missed, extra, _ in draws]
    assert 930 <= sum(score.low <= 0.12 / 0.17 <= score.high for score in scores) <= 975


def test_the_overall_intervals_hold_the_true_scores():
    """Five equal categories, and a calibrated model that is right on 80% of the rows of each."""
    rng, held, widths = np.random.default_rng(0), [], []
    truths = {"micro_f1": 0.8, "macro_f1": 0.8, "path_accuracy": 0.8, "calibration_error": 0}
    for _ in range(60):
        truth, confidence = rng.integers(5, size=200), rng.uniform(0.6, 1, 200)
        given = (truth + (rng.random(200) > confidence)) % 5
        matrices = [sparse.csr_matrix(np.eye(5)[column]) for column in (truth, given)]
        scores = overall_scores(*matrices, confidence, seed=0)
        held.append([scores[name].low <= value <= scores[name].high for name, value in truths.items()])
        widths.append(scores["macro_f1"].high - scores["macro_f1"].low)

    assert min(np.mean(held, axis=0)) >= 0.88
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.sqrt(0.8 * 0.2 / 200), rel=0.1)
    expected = hierarchical_scores(*([[(str(label),)] for label in column] for column in (truth, given)))
    assert all(scores[name].value == pytest.approx(expected[name]) for name in ("micro_f1", "macro_f1"))


def test_a_perfect_score_on_few_rows_still_has_an_interval():
    rows = sparse.identity(6, format="csr")
    scores = overall_scores(rows, rows, np.ones(6), seed=0)
    assert scores["micro_f1"] == scores["macro_f1"] == pytest.approx((1, 6 / (6 + 1.96**2), 1), abs=1e-4)
