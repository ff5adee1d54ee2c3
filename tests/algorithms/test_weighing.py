import numpy as np
import pytest

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.teaching import teach
from contrasort.algorithms.weighing import coherence_of_names, posterior, teach_with_teacher

CLASSES, EACH, WIDTH = 12, 50, 64
TRUTH = np.arange(CLASSES * EACH) % CLASSES
ROWS = np.arange(10 * CLASSES)
ALL = np.ones(len(ROWS), bool)


def accuracy(lesson):
    return (lesson.logits.argmax(axis=1) == TRUTH).mean()


def hot(labels, width=CLASSES):
    return np.eye(width, dtype=np.float32)[labels]


@pytest.fixture(scope="module")
def planted():
    """Classes, and names that lie near ten of them. The last two have each other's."""
    generator = np.random.default_rng(0)
    centres = unit(generator.normal(size=(CLASSES, WIDTH)))
    points = centres[TRUTH] + 0.13 * generator.normal(size=(len(TRUTH), WIDTH))
    names = unit(centres + 0.15 * generator.normal(size=centres.shape))[[*range(10), 11, 10]]
    return Pool(points.astype(np.float32), None), names.astype(np.float32)


def test_with_a_fixed_confusion_the_posterior_is_bayes_rule():
    prior, expected = np.array([[0.8, 0.2], [0.5, 0.5]]), np.array([[0.1, 0.6], [0.9, 0.3]])
    found = posterior(prior, np.array([1, 0]), expected, strength=1e9)
    assert found == pytest.approx(np.array([[0.4, 0.6], [0.75, 0.25]]))


def test_a_reply_is_judged_by_what_the_teacher_said_of_the_other_rows():
    """Three sure rows of class 0 were all called 1, and three of class 1 were called 0."""
    prior = np.array([[1.0, 0.0]] * 3 + [[0.0, 1.0]] * 3 + [[0.5, 0.5]])
    said = np.array([1, 1, 1, 0, 0, 0, 1])
    found = posterior(prior, said, np.where(hot(said, 2), 0.9, 0.1), strength=1)
    # (3 + 0.1) / (3 + 1) against (0 + 0.9) / (3 + 1).
    assert found[-1] == pytest.approx([0.775, 0.225])


@pytest.mark.parametrize("are_meaningless", [False, True])
def test_a_good_teacher_is_trusted_in_full(planted, are_meaningless):
    pool, names = planted
    names = np.random.default_rng(1).permutation(names, axis=1) if are_meaningless else names
    found = teach_with_teacher(pool, ROWS, hot(TRUTH[ROWS]), names, ALL)
    assert accuracy(found.lesson) > 0.98
    assert (coherence_of_names(pool, names)[1] < 0.2) == are_meaningless
    if not are_meaningless:
        assert found.trust == 1
        assert np.array_equal(found.lesson.logits, teach(pool, ROWS, hot(TRUTH[ROWS]), names).logits)


@pytest.mark.parametrize(
    "replies",
    [
        np.random.default_rng(0).integers(CLASSES, size=len(ROWS)),
        np.zeros(len(ROWS), int),
        TRUTH[ROWS] // 2 * 2,
    ],
    ids=["random", "constant", "confuses pairs"],
)
def test_a_poor_teacher_leaves_the_result_no_worse_than_the_names(planted, replies):
    pool, names = planted
    alone = accuracy(teach(pool, ROWS[:0], hot(ROWS[:0]), names))
    assert accuracy(teach(pool, ROWS, hot(replies), names)) < alone - 0.1
    assert accuracy(teach_with_teacher(pool, ROWS, hot(replies), names, ALL).lesson) >= alone - 0.01


def test_a_persons_answers_are_never_weighed_and_expose_a_teacher_where_names_cannot(planted):
    pool, names = planted
    by_teacher = ROWS >= 5 * CLASSES
    targets = hot(np.where(by_teacher, (TRUTH[ROWS] + 1) % CLASSES, TRUTH[ROWS]))
    found = teach_with_teacher(pool, ROWS, targets, 0 * names, by_teacher)
    assert np.array_equal(found.targets[~by_teacher], targets[~by_teacher])
    assert found.trust < 0.2 and accuracy(found.lesson) > 0.95


def test_none_of_these_on_rows_that_no_name_fits_costs_no_trust(planted):
    pool, names = planted
    replies, listed = np.minimum(TRUTH[ROWS], 6), np.vstack([names[:6], 0 * names[:1]])
    found = teach_with_teacher(pool, ROWS, hot(replies, 7), listed, ALL, none=6)
    assert found.trust == 1 and (found.lesson.logits.argmax(axis=1) == np.minimum(TRUTH, 6)).mean() > 0.95
