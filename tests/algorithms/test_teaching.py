import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from contrasort.algorithms import teaching
from contrasort.algorithms.choosing import choose_rows, doubt
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.spelling import spell_out
from contrasort.algorithms.teaching import distil, teach

NONE = np.zeros(0, np.int64)


def blobs(sizes, *, noise=0.12, seed=0):
    centres = unit(np.random.default_rng(0).normal(size=(len(sizes), 48)))
    classes = np.repeat(np.arange(len(sizes)), sizes)
    points = centres[classes] + noise * np.random.default_rng(seed + 1).normal(size=(len(classes), 48))
    return points.astype(np.float32), classes, centres


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("PayBill", "Pay Bill"),
        ("hue_lightoff", "hue lightoff"),
        ("SMSAlerts", "SMS Alerts"),
        ("iPhone", "iPhone"),
        ("DVDs", "DVDs"),
        ("ÜberGröße", "Über Größe"),
        ("__", "__"),
    ],
)
def test_names_are_spelt_as_words(name, spelt):
    assert spell_out(name) == spelt


def test_the_first_rows_are_one_a_group_from_the_largest_down():
    points, classes, _ = blobs([20, 200, 50, 100, 10])
    chosen = choose_rows(Pool(points, None), 5, known=NONE, worth=np.ones(len(points)), seed=0)
    assert classes[chosen].tolist() == [1, 3, 2, 0, 4]


def test_a_group_that_has_an_answer_waits_and_doubt_goes_first():
    points, classes, _ = blobs([100, 50, 40])
    pool, worth = Pool(points, None), np.ones(len(points))
    assert classes[choose_rows(pool, 2, known=np.array([0]), worth=worth, seed=0)].tolist() == [1, 2]
    assert classes[choose_rows(pool, 1, known=NONE, worth=1 + 9 * (classes == 2), seed=0)].tolist() == [2]
    assert doubt(np.array([[0.5, 0.5, 0], [0, 1, 0], [0.1, 0.2, 0.7]])) == pytest.approx([1, 0, 0.5])


@given(st.lists(st.sampled_from([0, 0.01, 1, 5]), min_size=1, max_size=25), st.integers(1, 30), st.booleans())
def test_choices_are_distinct_open_rows_and_as_many_as_there_can_be(worth, count, alike):
    points = np.random.default_rng(len(worth)).normal(size=(len(worth), 8)).astype(np.float32) * (not alike)
    known = np.arange(len(worth))[3::4]
    chosen = choose_rows(Pool(points, None), count, known=known, worth=np.array(worth), seed=0).tolist()
    allowed = set(np.flatnonzero(worth)) - set(known)
    assert set(chosen) <= allowed
    assert len(chosen) == len(set(chosen)) == min(count, len(allowed))


def test_held_out_scores_are_those_of_a_lesson_without_that_row(monkeypatch):
    monkeypatch.setattr(teaching, "_fit_scale", lambda *_: 1.0)
    monkeypatch.setattr(teaching, "_self_trained", lambda lesson, *_: lesson)
    points, classes, centres = blobs([30, 30, 30], noise=0.3)
    pool = Pool(points, sparse.random(90, 20, 0.2, "csr", np.float32, random_state=0))
    rows = np.arange(0, 90, 10)
    targets = np.eye(3)[classes[rows]]
    held_out = teach(pool, rows, targets, centres).held_out
    for at, row in enumerate(rows):
        without = teach(pool, np.delete(rows, at), np.delete(targets, at, 0), centres)
        assert held_out[at] == pytest.approx(without.logits[row], abs=1e-4)


def test_unlabelled_rows_beat_the_nearest_labelled_row_on_new_rows():
    points, _, _ = blobs([80] * 6, noise=0.22)
    new, truth, _ = blobs([80] * 6, noise=0.22, seed=1)
    pool, rows = Pool(points, None), np.arange(0, 480, 80)
    rule = distil(teach(pool, rows, np.eye(6), None), pool.plain, None)
    ours = (rule.scores(new - pool.centre, None).argmax(axis=1) == truth).mean()
    nearest = ((unit(new) @ unit(points[rows]).T).argmax(axis=1) == truth).mean()
    assert ours > max(0.85, nearest + 0.2)


def test_names_alone_beat_the_cosine_with_them_and_serve_a_class_without_rows():
    points, classes, centres = blobs([60] * 5, noise=0.2)
    names = unit(centres + 0.25 * np.random.default_rng(5).normal(size=centres.shape))
    pool = Pool(points, None)
    alone = (teach(pool, NONE, np.zeros((0, 5)), names).logits.argmax(axis=1) == classes).mean()
    assert alone > max(0.9, ((points @ names.T).argmax(axis=1) == classes).mean() + 0.1)
    rows = np.arange(0, 240, 30)
    found = teach(pool, rows, np.eye(5)[classes[rows]], names).logits.argmax(axis=1)
    assert (found[classes == 4] == 4).mean() > 0.8
