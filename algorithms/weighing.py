"""Learns from a teacher's noisy labels, with one recipe for good teachers and poor ones.

The *prior* is the model learnt from class names and a person's answers alone. A teacher that agrees with it
about as often as the prior should be right is trusted fully. Otherwise each reply is weighed against the
prior, as in the Dawid-Skene model, with the prior in place of the other raters.

Disagreement alone cannot tell which of the two is wrong. So the required agreement is lower for a teacher
that labels similar rows more consistently than the names do, and higher for a less consistent one.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from contrasort.algorithms.pool import Pool
from contrasort.algorithms.teaching import Lesson, teach

_SHUFFLES = 3
_SLACK = 0.07  # The agreement that sampling error may cost a good teacher.
_UNSEEN_MISSES, _FAIRNESS = 10, 0.9  # Discount accuracy on answers: they are few, and may be easy.
_TELLING_WORTH = 0.4  # Below this, `coherence_of_names` may overstate the names' accuracy.
_LEEWAY = (0.75, 1.25)
_SURELY_POOR = 0.15  # Corrections apply in full once trust is this far below 1.
_STEEPNESS = 3  # The prior's accuracy is a low estimate, so a small shortfall already means many errors.
_PRIOR_ROWS = 0.1  # The weight of the expected confusion, against a class's observed replies.
_ROUNDS = 5
_FARTHEST = 4.0
_LEAST_SHARE = 0.1


class Weighed(NamedTuple):
    """A lesson, the `targets` that it was taught, and the `trust` in the teacher, from 0 to 1."""

    lesson: Lesson
    targets: np.ndarray
    trust: float


def teach_with_teacher(
    pool: Pool,
    rows: np.ndarray,
    targets: np.ndarray,
    names: np.ndarray,
    by_teacher: np.ndarray,
    *,
    none: int | None = None,
) -> Weighed:
    """As `teach`, where a mask tells which of the `targets` are a teacher's replies."""
    trusting = teach(pool, rows, targets, names, none=none)
    if not by_teacher.any():
        return Weighed(trusting, targets, 1.0)
    answers, replied, replies = targets[~by_teacher], rows[by_teacher], targets[by_teacher]
    prior = teach(pool, rows[~by_teacher], answers, names, none=none)
    hits = answers[np.arange(len(answers)), prior.held_out.argmax(axis=1)].sum()
    shown = _FAIRNESS * hits / (len(answers) + _UNSEEN_MISSES)
    coherence, worth = coherence_of_names(pool, names)
    expected = worth * min(1.0, worth / _TELLING_WORTH)
    coherence, worth, expected = (max(own, shown) for own in (coherence, worth, expected))
    judged = _can_be_judged(pool.plain[replied], replies, names, none)
    stood_for = np.bincount((pool.vectors @ pool.vectors[replied].T).argmax(axis=1), minlength=len(replied))

    def agreement(logits: np.ndarray) -> float:
        """Agreement with the replies. They are not random, so each is weighted by the rows nearest to it."""
        agrees = replies[np.arange(len(replies)), logits.argmax(axis=1)]
        return float((agrees * stood_for)[judged].sum() / max(stood_for[judged].sum(), 1))

    needed = expected * np.clip(coherence / max(agreement(trusting.held_out[by_teacher]), 1e-9), *_LEEWAY)
    trust = float((agreement(prior.logits[replied]) + _SLACK) / max(needed, 1e-9))
    if trust >= 1:
        return Weighed(trusting, targets, 1.0)

    weighed = targets.astype(np.float32)
    accuracy = trust**_STEEPNESS
    # Where the prior is weak, the replies on similar rows stand in for it.
    logits = worth * prior.logits[replied] + (1 - worth) ** 2 * trusting.held_out[by_teacher]
    change = _corrected(logits[judged], replies[judged], names, accuracy) - replies[judged]
    weighed[np.flatnonzero(by_teacher)[judged]] += min(1.0, (1 - trust) / _SURELY_POOR) * change
    lesson = teach(pool, rows, weighed, names, none=none)
    share = np.float32(min(1.0, 2 * trust))  # A worthless teacher leaves the prior as it is.
    blend = Lesson(
        share * lesson.logits + (1 - share) * prior.logits,
        lesson.held_out,
        share * lesson.directions + (1 - share) * prior.directions,
    )
    return Weighed(blend, weighed, trust)


def coherence_of_names(pool: Pool, names: np.ndarray) -> tuple[float, float]:
    """How often neighbouring rows share their nearest name: raw, and corrected for chance.

    The second, the names' *worth*, is a low estimate of zero-shot accuracy that needs no labels.
    """
    graph, generator = pool.graph.tocoo(), np.random.default_rng(0)

    def agreement(directions: np.ndarray) -> float:
        nearest = (pool.plain @ directions.T).argmax(axis=1)
        return float(graph.data[nearest[graph.row] == nearest[graph.col]].sum() / max(graph.data.sum(), 1e-9))

    chance = np.mean([agreement(generator.permutation(names, axis=1)) for _ in range(_SHUFFLES)])
    found = agreement(names)
    return found, max(0.0, float((found - chance) / max(1 - chance, 1e-9)))


def _can_be_judged(
    vectors: np.ndarray, replies: np.ndarray, names: np.ndarray, none: int | None
) -> np.ndarray:
    """Replies that the prior can judge. "None of these" has no name, so only on rows close to some name."""
    is_none = np.zeros(len(replies), bool) if none is None else replies[:, none] > 0
    if is_none.all():
        return is_none
    nearness = (vectors @ names.T).max(axis=1)
    return ~is_none | (nearness > np.median(nearness[~is_none]))


def _corrected(logits: np.ndarray, replies: np.ndarray, names: np.ndarray, accuracy: float) -> np.ndarray:
    """Soft targets for the replied rows. A multi-label reply is judged by its most likely label."""
    every, said = np.arange(len(replies)), np.where(replies > 0, logits, -np.inf).argmax(axis=1)
    chances = posterior(
        special.softmax(logits.astype(float), axis=1),
        said,
        _expected_confusion(said, names, accuracy),
        strength=_PRIOR_ROWS / (1 - accuracy) ** 2,
    )
    chances[chances < _LEAST_SHARE * chances.max(axis=1, keepdims=True)] = 0
    chances /= chances.sum(axis=1, keepdims=True)
    return np.maximum(chances, chances[every, said][:, None] * replies)


def _expected_confusion(said: np.ndarray, names: np.ndarray, accuracy: float) -> np.ndarray:
    """(rows, classes): the likelihood of each row's reply, given each true class.

    A wrong reply tends to be one that the teacher often gives, and whose name is like the right one.
    """
    given, place = np.unique(said, return_inverse=True)
    likeness, is_right = names[given] @ names.T, given[:, None] == np.arange(len(names))
    others = likeness[~is_right]
    standard = np.clip((likeness - others.mean()) / max(others.std(), 1e-6), -_FARTHEST, _FARTHEST)
    errors = np.exp(standard) * np.bincount(place)[:, None] * ~is_right
    return (accuracy * is_right + (1 - accuracy) * errors / np.maximum(errors.sum(axis=0), 1e-9))[place]


def posterior(prior: np.ndarray, said: np.ndarray, expected: np.ndarray, *, strength: float) -> np.ndarray:
    """(rows, classes): each row's class given its reply, by EM over the teacher's confusion matrix.

    A row's own reply is left out of the counts that judge it.

    Args:
        expected: As from `_expected_confusion`. It counts as `strength` rows of each class.
    """
    chances = prior * expected + 1e-300
    chances /= chances.sum(axis=1, keepdims=True)
    given, place = np.unique(said, return_inverse=True)
    for _ in range(_ROUNDS):
        counts = np.zeros((len(given), prior.shape[1]))
        np.add.at(counts, place, chances)
        alike, whole = (np.maximum(own - chances, 0) for own in (counts[place], counts.sum(axis=0)))
        chances = prior * (alike + strength * expected) / (whole + strength) + 1e-300
        chances /= chances.sum(axis=1, keepdims=True)
    return chances
