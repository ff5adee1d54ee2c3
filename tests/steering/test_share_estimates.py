"""The accuracy, the shares and the comparison of waves, on simulated sheets whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from contrasort.algorithms.accuracy import Estimate
from contrasort.files.facets import read_facets
from contrasort.results.checks import Checks, Guess
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership, estimate_shares
from contrasort.steering.shares import mean_table, share_table
from contrasort.steering.waves import compare_waves, last_wave

NAMES = ["a", "b", "c", "d"]


def coded(truth, guesses, checks=(), *, answered=(), names=NAMES, then=None, **fields):
    """A sheet of the model's `guesses`, in which the checks and the `answered` rows have the `truth`."""
    truth, guesses = ([tuple(filter(None, own.split("|"))) for own in some] for some in (truth, guesses))
    known = {*checks, *answered}
    labels = [(truth if row in known else guesses)[row] for row in range(len(truth))]
    members = Membership(names, nested=any(">" in name for name in names))
    coding = Coding.of(
        members, [""] * len(labels), range(len(labels)), labels, np.full(len(labels), 0.8), known
    )
    said = guesses if then is None else [(own,) for own in then]
    scored = {str(row): Guess(said[row], 0.8) for row in checks}
    drawn = Checks(list(coding.ids), list(scored)).with_guesses(
        scored, dict(zip(coding.ids, said, strict=True))
    )
    return replace(coding, checks=drawn, **fields)


def sheet(generator, size=2000, shares=(0.5, 0.3, 0.15, 0.05)):
    """The model takes a third of `b` for `a`."""
    truth = generator.choice(NAMES, size, p=shares)
    return truth, np.where((truth == "b") & (generator.random(size) < 1 / 3), "a", truth)


def shares_of(coding):
    return estimate_shares(coding.counts(), coding.members)


def test_the_accuracy_has_clopper_and_pearsons_interval_and_skipped_checks_may_go_either_way():
    exact = stats.binomtest(14, 20).proportion_ci(0.9)
    found, skipping = (Estimate.of(np.arange(20) < 14, skipped=count) for count in (0, 2))

    assert (found.accuracy, found.low, found.high) == pytest.approx((0.7, exact.low, exact.high))
    assert skipping.low == pytest.approx(stats.binomtest(14, 22).proportion_ci(0.9).low)
    assert skipping.high == pytest.approx(stats.binomtest(16, 22).proportion_ci(0.9).high)


def test_too_few_checks_give_no_figure_and_say_how_many_more():
    coding = coded("ab" * 20, "ab" * 20, range(7))

    assert coding.estimate().accuracy is None and "3 more random checks" in coding.estimate().describe()
    assert {(own.low, own.basis) for own in share_table(coding)} == {(None, "model's own count")}


def test_the_accuracy_holds_for_the_rows_that_are_left_once_the_doubtful_ones_are_answered():
    generator, plain, carried = np.random.default_rng(0), [], []
    for _ in range(100):
        odds = generator.normal(1, 2, 1000)
        right, confidence = generator.random(1000) < special.expit(odds - 0.5), special.expit(odds)
        left = 80 + np.argsort(odds[80:])[300:]
        found = Estimate.of(right[:80])
        for held, own in ((plain, found), (carried, found.carried_over(confidence[:80], confidence[left]))):
            held.append(own.low <= right[left].mean() <= own.high)
    assert np.mean(plain) < 0.3 and np.mean(carried) >= 0.9


def test_copies_of_an_answered_text_are_not_corrected_and_may_be_right():
    coding = coded("b" * 5 + "a" * 195, "a" * 200, range(20), answered=[100])
    copied = replace(coding, items=[*range(100), *[100] * 100])

    plain, found = coding.estimate(), copied.estimate()
    assert (found.low, found.high) == pytest.approx((plain.low, (99 + 80 * plain.high) / 179))
    assert shares_of(copied).share[1] < shares_of(coding).share[1] and "99 copies" in found.describe()


def test_a_share_is_the_count_plus_half_of_the_mean_error_of_100_checks():
    guesses = ["a"] * 600 + ["b"] * 400
    truth = ["b"] * 2 + guesses[2:]

    found = shares_of(coded(truth, guesses, [*range(60), *range(600, 640)]))

    assert found.rows[:2].tolist() == [598, 402]
    assert found.share[1] == pytest.approx(0.402 + 0.9 * 0.02 / 2)


def test_an_interval_does_not_reach_below_what_the_answers_alone_show():
    found = shares_of(coded("d" * 10 + "a" * 990, "a" * 1000, range(10, 20), answered=range(10)))
    assert found.low[3] == pytest.approx(stats.binomtest(10, 1000).proportion_ci(method="wilson").low)


def test_with_every_row_answered_the_interval_is_wilsons():
    found = shares_of(coded("a" * 30 + "b" * 70, "a" * 100, answered=range(100)))
    assert (found.low[0], found.high[0]) == pytest.approx(
        tuple(stats.binomtest(30, 100).proportion_ci(method="wilson"))
    )


@pytest.mark.parametrize("case", ["plain", "weighted", "learnt since"])
def test_the_intervals_hold_the_populations_shares_where_the_count_is_far_off(case):
    generator, held, errors = np.random.default_rng(0), [], []
    for _ in range(100):
        truth, guesses = sheet(generator)
        wanted, fields = np.array([0.5, 0.3, 0.15, 0.05]), {}
        if case == "weighted":
            fields, wanted = {"weights": np.where(truth == "b", 3.0, 1.0)}, wanted * [1, 3, 1, 1] / 1.6
        if case == "learnt since":  # Correcting this model for the earlier one's errors would overshoot.
            fields, guesses = {"then": guesses}, truth
        found = shares_of(coded(truth, guesses, range(100), **fields))
        held.append((found.low <= wanted) & (wanted <= found.high))
        errors.append(found.share[1] - wanted[1])
    assert np.mean(held, axis=0).min() >= 0.92 and abs(np.mean(errors)) < 0.025


def test_a_segment_is_corrected_by_its_own_checks():
    generator = np.random.default_rng(1)
    region, (truth, guesses) = generator.choice(["x", "y"], 4000), sheet(generator, 4000)
    coding = coded(truth, np.where(region == "x", guesses, truth), range(600))

    lines = {
        own.value: own for own in share_table(coding, read_facets({"region": region})) if own.group == "b"
    }

    assert lines["x"].rows / lines["x"].base < 0.24 and lines["x"].low < 0.3 < lines["x"].high
    assert lines["y"].share == pytest.approx(lines["y"].rows / lines["y"].base, abs=1e-4)
    assert lines["x"].checks == (region[:600] == "x").sum()


LEAVES = st.sampled_from(["p > x", "p > y", "q"])


@given(st.lists(st.tuples(LEAVES, LEAVES, st.floats(0.1, 5)), min_size=12, max_size=40), st.integers(10, 12))
def test_shares_add_up_and_lie_inside_their_intervals(rows, checks):
    truth, guesses, weights = zip(*rows, strict=True)
    names = ["p", "p > x", "p > y", "q"]

    found = shares_of(coded(truth, guesses, range(checks), names=names, weights=np.array(weights)))

    assert found.share[1:].sum() == pytest.approx(1) and found.share[0] == pytest.approx(
        found.share[1:3].sum()
    )
    assert (
        (found.low >= 0) & (found.low <= found.share) & (found.share <= found.high) & (found.high <= 1)
    ).all()


def test_a_groups_pull_is_the_mean_less_the_mean_without_it():
    coding = coded(labels := ["a", "a|b", "b", "c", "c", ""], labels, weights=np.array([1, 1, 2, 1, 1, 9.0]))

    lines = mean_table(coding, read_facets({"rating": ["1", "2", "5", "5", "", "1"]}))

    assert [(own.group, own.rows, own.mean, own.overall_mean, own.base) for own in lines] == [
        ("a", 2, 1.5, 3.6, 4),
        ("b", 2, 4.0, 3.6, 4),
        ("c", 1, 5.0, 3.6, 4),
    ]
    assert [own.pull for own in lines] == pytest.approx([3.6 - 5, 3.6 - 3, 3.6 - 13 / 4])


def verdicts(last, now, later=None):
    now, later = (
        replace(own, ids=[f"new {key}" for key in own.ids], checks=Checks()) for own in (now, later or now)
    )
    comparison = compare_waves(last_wave("last", last.counts(), last.ids, NAMES, [], now), later)
    return {own.group: own.verdict for own in comparison.notable}


def test_a_wave_shows_a_real_change_and_not_the_difference_between_a_person_and_the_model():
    generator, false, found = np.random.default_rng(0), [], []
    for _ in range(40):
        last = coded(*sheet(generator), range(100), answered=range(1500))
        false.append(verdicts(last, coded(*sheet(generator))))
        found.append(verdicts(last, coded(*sheet(generator, shares=(0.45, 0.3, 0.15, 0.1)))).get("d"))
    assert sum(map(bool, false)) <= 3 and found.count("rose") >= 36


def test_what_the_model_learns_in_a_wave_is_no_change():
    generator = np.random.default_rng(0)
    last, (truth, guesses) = coded(*sheet(generator)), sheet(generator)
    assert verdicts(last, coded(truth, guesses), later=coded(truth, truth)) == {}
    assert verdicts(last, coded(truth, truth)) == {"a": "fell", "b": "rose"}
