import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contrasort.algorithms.calibration import calibrated, with_mean
from contrasort.trainers.teaching.holding_out import Comparison, hold_out


@given(st.lists(st.integers(0, 30), min_size=1, max_size=150), st.integers(0, 9))
def test_a_third_at_most_is_held_out_and_every_class_keeps_an_answer(labels, seed):
    labels = np.array(labels)
    held = hold_out(labels[:, None] == np.arange(31), seed)

    possible = min(len(labels) // 3, len(labels) - len(set(labels)))
    assert set(labels[~held]) == set(labels) and held.sum() == possible * (possible >= 10)


@pytest.mark.parametrize(
    ("won", "lost", "gains", "does_no_harm"),
    [(16, 8, True, True), (8, 6, False, True), (0, 0, False, True), (3, 9, False, False)],
)
def test_a_change_counts_if_it_is_more_than_its_standard_error(won, lost, gains, does_no_harm):
    before = np.array([False] * won + [True] * lost + [True] * 50)
    found = Comparison.of(before, np.array([True] * won + [False] * lost + [True] * 50))

    assert (found.keeps(must_gain=True), found.keeps(must_gain=False)) == (gains, does_no_harm)
    assert found.log_odds == pytest.approx(math.log((51 + won) / (lost + 1) / ((51 + lost) / (won + 1))))


def test_a_large_groups_rows_outweigh_a_small_ones():
    before = np.array([False] * 3 + [True] * 3)
    found = Comparison.of(before, ~before, np.array([4, 4, 4, 1, 1, 1]))

    assert (found.gain, found.error) == (9, pytest.approx(math.sqrt(51))) and found.keeps(must_gain=True)


def test_a_calibration_can_be_given_its_mean():
    assert with_mean([0.5], 2, 0.75) == pytest.approx([2, math.log(3)])
    assert calibrated([0.2, 0.9], with_mean([0.2, 0.9], 0.7, 0.8)).mean() == pytest.approx(0.8)
