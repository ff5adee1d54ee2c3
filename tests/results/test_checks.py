from collections import Counter

import numpy as np
import pytest

from contrasort.configuration.errors import InputError
from contrasort.files.weights import read_weights
from contrasort.results.checks import Checks, Pending, how_many, interleaved, numbered_checks

IDS = [f"r{row}" for row in range(100)]


def test_every_waiting_row_is_as_likely_to_be_drawn():
    rows = Pending(IDS[:23], [0, 0, None, *range(3, 23)], answered=[0])
    counts = Counter(row for seed in range(2000) for row in Checks().next(rows, 5, seed))
    assert set(counts) == set(range(3, 23)) and all(420 < count < 580 for count in counts.values())


def test_a_text_is_drawn_by_its_rows_but_only_once():
    draws = [Checks().next(Pending(IDS, ["same"] * 50 + IDS[50:], []), 20, seed) for seed in range(400)]
    assert {sum(row < 50 for row in own) for own in draws} == {1} and 160 < sum(
        own[0] < 50 for own in draws
    ) < 240


def test_unanswered_checks_are_asked_again_first_unless_they_were_passed_over():
    drawn = Checks(IDS, IDS[:25]).next(Pending(IDS, IDS, set(range(20)) - {3}), 7, seed=0)
    assert drawn[:5] == [20, 21, 22, 23, 24] and min(drawn[5:]) >= 25


@pytest.mark.parametrize(
    ("answered", "size"), [(IDS[:30], 30), (IDS[1:30], 30), (IDS[1:50:2], 0), ([*IDS[:12], "r40"], 12)]
)
def test_only_a_start_of_the_draw_that_is_nearly_all_answered_is_a_sample(answered, size):
    assert Checks(IDS, IDS[:50]).sample(answered, set(IDS) - set(answered)) == IDS[:size]


def test_added_rows_join_the_draw_as_often_as_the_others_did():
    checks = Checks(IDS, IDS[:20]).with_rows([*IDS, *(f"new{row}" for row in range(2000))])
    assert [key for key in checks.drawn if key in IDS] == IDS[:20] and 350 < len(checks.drawn) - 20 < 450


def test_a_fifth_are_checks_evenly_spread_and_more_checks_add_rows():
    assert [how_many(*given) for given in ((50, None), (50, 0), (50, 80), (0, 9))] == [
        (50, 10),
        (50, 0),
        (80, 80),
        (9, 9),
    ]
    assert interleaved(range(8), [100, 101]) == [0, 1, 2, 3, 100, 4, 5, 6, 7, 101]
    with pytest.raises(InputError, match="asks about nothing"):
        how_many(0, None)


def test_the_column_of_checks_may_hold_numbers_or_marks():
    assert numbered_checks([2.0, np.nan, "1", None, ""]) == [2, 0]
    assert numbered_checks(np.array([False, True, True])) == [1, 2]


def test_weights_may_have_decimal_commas_and_a_blank_row_needs_none():
    assert read_weights(["0,5", "2", "0", ""], [True, True, True, False], place=str) == [0.25, 1, 0, 0]


@pytest.mark.parametrize(
    ("cells", "message"), [(["1", ""], "in 1 is blank"), (["-1", "1"], "is '-1'"), (["0", "0"], "Every")]
)
def test_a_weight_that_is_missing_or_negative_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        read_weights(cells, [True, True], place=str)
