"""Semi-supervised classification from a few labels and the class names, distilled into a linear head."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, sparse, special

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.ridge import Design, Ridge

MOST_ANSWERS = 3000  # Kernel ridge regression inverts a square matrix of this size.
_PENALTY = 0.5
_INTERCEPT = 0.1
_NAME_WEIGHT = 0.6
_NAME_SHARPNESS = 1.6  # In standard deviations of the cosines with the names.
_NAME_WORTH = 5.0  # A name's weight in its class mean, in zero-shot rows.
_USUAL_SCALE = 7.0
_WON_WEIGHT = 1.5
_COUNT_WEIGHT = 0.15
_MATCHED_ROWS = 2000
_SURE_SHARE = 0.9
_STUDENT_PENALTY = 0.2
_STUDENT_WORD_SCALE = 0.7
_NONE_PRIOR = np.array(
    [(0.0, 10.0, -6.0), (0.5, 10.0, 4.0)]
)  # The means and deviations of `_with_none`'s fit.


@dataclass(frozen=True)
class Lesson:
    """Class scores for a pool's rows, learnt from its labels and the class names.

    Attributes:
        logits: (rows of the pool, classes).
        held_out: (labelled rows, classes): leave-one-out logits.
        directions: (classes, d): the part of `logits` that is linear in the embedding.
    """

    logits: np.ndarray
    held_out: np.ndarray
    directions: np.ndarray

    def times(self, factor: float) -> "Lesson":
        return Lesson(factor * self.logits, self.held_out, factor * self.directions)


def teach(
    pool: Pool, rows: np.ndarray, targets: np.ndarray, names: np.ndarray | None, *, none: int | None = None
) -> Lesson:
    """Kernel ridge regression on the labelled `rows`, plus cosines with class means and with names.

    Classes without labels start zero-shot, from the rows most similar to their names. `rows` may be empty.

    Args:
        targets: (len(rows), classes), multi-hot, or soft.
        names: (classes, d) unit embeddings. A class without a name has zeros.
        none: The class, if any, of the rows that belong to no other.
    """
    vectors, targets = pool.vectors, targets.astype(np.float32)
    names = np.zeros((targets.shape[1], vectors.shape[1]), np.float32) if names is None else names
    sums, bare = targets.T @ vectors[rows] + names, ~targets.any(axis=0)
    scores = np.zeros((len(pool), len(names)), np.float32)
    if bare.any():
        claimed, means = _claimed_by_name(vectors, names)
        scores[:, bare], sums[bare] = _NAME_WEIGHT * claimed[:, bare], means[bare]
    held_out = targets
    if len(rows):
        kernel = pool.kernel(rows) + np.float32(_INTERCEPT)
        fitted, errors = kernel_ridge(kernel, rows, targets - scores[rows], penalty=_PENALTY)
        scores, held_out = scores + fitted, targets - errors
    directions = _NAME_WEIGHT * names + unit(sums)
    scores += vectors @ directions.T
    held_out = held_out + vectors[rows] @ directions.T
    row, column = targets.nonzero()
    own = vectors[rows[row]]
    without = unit(sums[column] - targets[row, column, None] * own)
    held_out[row, column] += np.einsum("ij,ij->i", own, without - unit(sums[column]))
    scale = np.float32(_fit_scale(held_out, targets))
    lesson = Lesson(scale * scores, scale * held_out, scale * directions)
    if not len(rows):
        return lesson
    lesson = _self_trained(lesson, pool, rows, targets, float(scale))
    if none is None or targets[:, none].all() or not targets[:, none].any():
        return lesson
    return _with_none(
        lesson, none, targets, *kernel_ridge(kernel, rows, targets[:, [none]], penalty=_PENALTY)
    )


def _with_none(
    lesson: Lesson, none: int, targets: np.ndarray, fitted: np.ndarray, errors: np.ndarray
) -> Lesson:
    """Rescore "none of these", whose rows have no common mean, as a threshold that the best class must pass.

    The threshold rises near rows with that answer, by the `fitted` kernel ridge regression. It is fitted on
    the held-out rows where it matters: those labelled "none", or whose best other class is right.
    """
    others = np.arange(targets.shape[1]) != none
    logits, held_out = (
        own - own[:, others].mean(axis=1, keepdims=True) for own in (lesson.logits, lesson.held_out)
    )
    directions = (lesson.directions - lesson.directions[others].mean(axis=0)) * others[:, None]
    near, best = targets[:, none] - errors[:, 0], np.where(others, held_out, -np.inf).argmax(axis=1)
    decided = np.flatnonzero(targets[:, none] + targets[np.arange(len(best)), best])
    rivals, is_none = held_out[decided, best[decided]], targets[decided, none]
    usual = rivals.mean()

    def cost(values: np.ndarray) -> float:
        log_sharpness, weight, level = values
        odds = np.exp(log_sharpness) * (weight * near[decided] + level + usual - rivals)
        drift = (values - _NONE_PRIOR[0]) / _NONE_PRIOR[1]
        return float((np.logaddexp(0, odds) - is_none * odds).sum() + drift @ drift / 2)

    _, weight, level = optimize.minimize(cost, _NONE_PRIOR[0], bounds=[(-3, 3), (0, None), (None, None)]).x
    logits[:, none], held_out[:, none] = (weight * own + level + usual for own in (fitted[:, 0], near))
    return Lesson(logits, held_out, directions)


def kernel_ridge(
    kernel: np.ndarray, rows: np.ndarray, values: np.ndarray, *, penalty: float
) -> tuple[np.ndarray, np.ndarray]:
    """Spread the `values` of some `rows` over all rows, and give each one's leave-one-out error.

    Args:
        kernel: (all rows, len(rows)).
    """
    inverse = linalg.inv(kernel[rows] + penalty * np.eye(len(rows))).astype(np.float32)
    dual = inverse @ values
    return kernel @ dual, dual / inverse.diagonal()[:, None]


def _self_trained(lesson: Lesson, pool: Pool, rows: np.ndarray, targets: np.ndarray, scale: float) -> Lesson:
    """One self-training round: add whitened cosines with the pseudo-labelled class means, and a log prior.

    This adds no evidence, so the logits are rescaled to keep their calibrated mean confidence.
    """
    shares = special.softmax(lesson.logits, axis=1)
    shares[rows] = targets
    means = unit(shares.T @ pool.vectors)
    added = means @ pool.whitening
    added *= _WON_WEIGHT * scale / np.sqrt(np.maximum(np.einsum("ij,ij->i", added, means), 1e-9))[:, None]
    logits = (
        lesson.logits + pool.vectors @ added.T + _COUNT_WEIGHT * scale * np.log(targets.sum(axis=0) + 0.5)
    )
    factor = as_sure(logits, lesson.logits)
    return Lesson(factor * logits, lesson.held_out, factor * (lesson.directions + added))


def as_sure(logits: np.ndarray, like: np.ndarray) -> float:
    """The factor on `logits` that makes their mean confidence that of `like`."""
    some = slice(None, None, 1 + len(logits) // _MATCHED_ROWS)
    sure = special.softmax(like[some], axis=1).max(axis=1).mean()

    def miss(factor: float) -> float:
        return abs(special.softmax(np.float32(factor) * logits[some], axis=1).max(axis=1).mean() - sure)

    return float(optimize.minimize_scalar(miss, bounds=(0.2, 2), options={"xatol": 0.01}).x)


def _claimed_by_name(vectors: np.ndarray, names: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Zero-shot soft assignments to names, and the class means. More rounds would drift from the names."""
    cosines = vectors @ names.T
    sharpness = _NAME_SHARPNESS / max(float(cosines.std()), 1e-6)
    means = unit(special.softmax(sharpness * cosines, axis=1).T @ vectors + _NAME_WORTH * names)
    return special.softmax(sharpness * (cosines + vectors @ means.T) / 2, axis=1), means


def surest(chances: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The most confident `rows` of each predicted class. A global threshold would starve hard classes."""
    rows = rows[np.argsort(-chances[rows].max(axis=1), kind="stable")]
    classes = chances[rows].argmax(axis=1)
    won = [rows[classes == label] for label in np.unique(classes)]
    return np.concatenate([rows[:0], *(own[: int(np.ceil(_SURE_SHARE * len(own)))] for own in won)])


def lone_rows(targets: np.ndarray) -> np.ndarray:
    """Whether each labelled row is the only example of some class."""
    return targets[:, targets.sum(axis=0) == 1].sum(axis=1) > 0


def _fit_scale(held_out: np.ndarray, targets: np.ndarray) -> float:
    """Temperature scaling, on the rows whose classes have other examples."""
    kept = ~lone_rows(targets)
    scores, truth = held_out[kept], targets[kept] / targets[kept].sum(axis=1, keepdims=True)

    def cost(change: float) -> float:
        log_probabilities = special.log_softmax(scores * np.float32(_USUAL_SCALE * np.exp(change)), axis=1)
        return 2 * change**2 - float((truth * log_probabilities).sum())

    best = optimize.minimize_scalar(cost, bounds=(-2, 2), method="bounded", options={"xatol": 0.01})
    return _USUAL_SCALE * float(np.exp(best.x))


def distil(lesson: Lesson, features: np.ndarray, words: sparse.csr_matrix | None) -> LinearRule:
    """The rule, linear in the pool's unit `features` and `words`, whose scores are nearest the lesson's.

    It needs no neighbours, so it serves new rows too. Rescaling restores the confidence that ridge shrinks.
    """
    size, width = features.shape
    rest = lesson.logits - features @ lesson.directions.T
    rest -= rest.mean(axis=1, keepdims=True)
    mean = rest.mean(axis=0)
    terms = sparse.csr_matrix((size, 0), dtype=np.float32) if words is None else words
    design = Design(np.hstack([features, np.ones((size, 1), np.float32)]), _STUDENT_WORD_SCALE * terms)
    weights = Ridge(design, sparse.csr_matrix(rest - mean), penalty=_STUDENT_PENALTY).weights.T
    word_weight = None if words is None else _STUDENT_WORD_SCALE * weights[:, width + 1 :]
    rule = LinearRule(lesson.directions + weights[:, :width], mean + weights[:, width], word_weight)
    factor = as_sure(rule.scores(features, words), lesson.logits)
    return LinearRule(
        factor * rule.weight, factor * rule.bias, None if word_weight is None else factor * word_weight
    )
