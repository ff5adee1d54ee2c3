"""Propagates a few corrections to similar rows, and distils the result into a linear head's update."""

from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from contrasort.algorithms.geometry import membership, unit
from contrasort.algorithms.pool import Pool
from contrasort.algorithms.teaching import MOST_ANSWERS, kernel_ridge

_PENALTY = 0.25
# A row moves if the propagated correction ("pull") times the gain beats its cluster's lead by the margin.
_GAIN, _MARGIN = 60.0, 0.3
_CENTRE_WEIGHT = 5.0
# A large cluster resists more: the pull is divided by the root of its size, kept within these bounds.
_SIZES = (25, 500)
_NEAREST = 3
_KEEPERS = 3000
_CORRECTED_WEIGHT = 3.0
# The prior deviation of a cluster's score change, as a multiple of the mean lead of a row's best score.
_SPREAD = 0.5
_NEW_SPREAD = 2.0
_ITERATIONS = 60


class Absent(NamedTuple):
    """Stand-ins for absent training rows, whose predictions must not change: inputs, scores and counts."""

    inputs: np.ndarray
    scores: np.ndarray
    sizes: np.ndarray


def learn_answers(
    pool: Pool,
    inputs: np.ndarray,
    scores: np.ndarray,
    given: np.ndarray,
    fresh: np.ndarray,
    absent: Absent | None = None,
    *,
    new: int,
    seed: int,
) -> np.ndarray:
    """The (groups, d + 1) change to a linear head's weights and biases that teaches it some answers.

    Args:
        inputs, scores: The head's inputs and outputs for the pool. The last `new` scores are of new groups.
        given, fresh: Each row's answer or -1, and whether that is yet to be learnt.
    """
    chances = np.pad(special.softmax(scores[:, : scores.shape[1] - new], axis=1), ((0, 0), (0, new)))
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(given >= 0))
    rows = rows[np.argsort(~fresh[rows], kind="stable")][:MOST_ANSWERS]
    wanted = np.where(given < 0, followers(pool, chances, rows, given[rows], fresh=fresh[rows]), given)
    before = np.where((given >= 0) & ~fresh, given, chances.argmax(axis=1))
    return _distil_moves(inputs, scores, before, wanted, given >= 0, new, seed, absent)


def followers(
    pool: Pool, chances: np.ndarray, rows: np.ndarray, answers: np.ndarray, *, fresh: np.ndarray
) -> np.ndarray:
    """Each row's cluster, once the answered `rows` have theirs and similar rows have followed.

    As in `teach`, kernel ridge regression spreads the answers over the pool, and cosines with the class means
    weigh in. Here it fits the residuals of `chances`, so a row that is far from every answer stays.

    Args:
        chances: (rows of the pool, clusters): the probabilities so far, which are 0 for a new cluster.
        fresh: Whether each answer is yet to be learnt. The others only hold their neighbours in place.
    """
    every, clusters = np.arange(len(pool)), chances.argmax(axis=1)
    corrected, likeness = fresh & (clusters[rows] != answers), pool.likeness(every, rows)
    clusters[rows] = answers
    errors = ((answers[:, None] == np.arange(chances.shape[1])) - chances[rows]) * fresh[:, None]
    pull = kernel_ridge(likeness**2, rows, errors, penalty=_PENALTY)[0]
    cosines = pool.plain @ unit(membership(clusters, chances.shape[1]) @ pool.plain).T

    def over_own(values: np.ndarray) -> np.ndarray:
        return values - values[every, clusters][:, None]

    gain = _GAIN / np.sqrt(np.bincount(clusters).clip(*_SIZES))[clusters, None]
    gain *= (1 - _thoroughness(likeness, rows, np.flatnonzero(corrected))) ** 2
    gains = gain * over_own(pull) * np.exp(_CENTRE_WEIGHT * over_own(cosines)) + over_own(chances)
    gains[pull <= 0] = gains[rows] = 0
    return np.where(gains.max(axis=1) > _MARGIN, gains.argmax(axis=1), clusters)


def _thoroughness(likeness: np.ndarray, rows: np.ndarray, corrected: np.ndarray) -> float:
    """The share of the corrected rows' nearest neighbours that have an answer too.

    If it is high, the person has already reviewed the similar rows, so the unanswered ones are likely right.
    """
    if not len(corrected) or len(likeness) <= _NEAREST:
        return 0.0
    others = likeness[:, corrected]
    others[rows[corrected], np.arange(len(corrected))] = 0
    return float(np.isin(np.argpartition(-others, _NEAREST, axis=0)[:_NEAREST], rows).mean())


def _distil_moves(
    inputs: np.ndarray,
    scores: np.ndarray,
    before: np.ndarray,
    wanted: np.ndarray,
    corrected: np.ndarray,
    new: int,
    seed: int,
    absent: Absent | None,
) -> np.ndarray:
    """The change to each cluster's weights and bias that moves items as `wanted`, and leaves the rest."""
    count, moving = scores.shape[1] - new, wanted != before
    if not moving.any():
        return np.zeros((scores.shape[1], inputs.shape[1] + 1), np.float32)
    old = scores[:, :count]
    lead = max(float((old.max(axis=1) - old.mean(axis=1)).mean()), 1e-6)
    spread = np.zeros(scores.shape[1])
    spread[before[moving]] = spread[wanted[moving]] = _SPREAD * lead
    spread[count:] = _NEW_SPREAD * lead

    # When subsampling, favour the items of clusters that change.
    chance = np.where(spread[before] > 0, 4.0, 1.0)
    chance = np.minimum(1, chance * _KEEPERS / chance.sum())
    chance[moving] = min(1, _KEEPERS / moving.sum())
    chance[corrected] = 1
    rows = np.flatnonzero(np.random.default_rng(seed).random(len(chance)) < chance)
    targets = np.zeros((len(rows), scores.shape[1]), np.float32)
    targets[:, :count] = special.softmax(old[rows], axis=1)
    sure = np.flatnonzero(moving[rows])
    targets[sure] = wanted[rows[sure], None] == np.arange(scores.shape[1])
    weights = np.where(corrected & moving, _CORRECTED_WEIGHT, 1 / chance)[rows]
    inputs, scores = inputs[rows], scores[rows]
    if absent is not None:
        staying = np.pad(special.softmax(absent.scores[:, :count], axis=1), ((0, 0), (0, new)))
        inputs, scores = np.concatenate([inputs, absent.inputs]), np.concatenate([scores, absent.scores])
        targets, weights = np.concatenate([targets, staying]), np.concatenate([weights, absent.sizes])
    return fit_change(inputs, scores, targets, weights, spread)


def fit_change(
    features: np.ndarray,
    logits: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    spread: np.ndarray,
) -> np.ndarray:
    """The linear change to `logits` whose softmax best explains the `targets`, by cross-entropy.

    Args:
        targets: (rows, classes) probabilities.
        weights: How much each row counts.
        spread: For each class, the standard deviation of a normal prior on its change in score. A class
            with 0 stays as it is.
    Returns:
        (classes, d + 1): each class's weights, then its bias.
    """
    free, mean = np.flatnonzero(spread), features.mean(axis=0)
    scale = max(float(np.linalg.norm(features - mean, axis=1).mean()), 1e-12)
    inputs = np.column_stack([(features - mean) / scale, np.ones(len(features))]).astype(np.float32)
    prior, weights = spread[free].astype(np.float32), weights.astype(np.float32)[:, None]
    start, goal = logits[:, free], targets[:, free]
    rest = special.logsumexp(np.where(spread == 0, logits, -np.inf), axis=1, keepdims=True)

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        values = flat.reshape(-1, len(free)).astype(np.float32)
        change = inputs @ (values * prior)
        scores = start + change
        top = np.maximum(scores.max(axis=1, keepdims=True), rest)
        odds = np.exp(np.maximum(scores - top, -40))  # Denormal numbers are slow.
        total = odds.sum(axis=1, keepdims=True) + np.exp(rest - top)
        losses = top + np.log(total) - (goal * change).sum(axis=1, keepdims=True)
        slope = inputs.T @ (weights * (odds / total - goal)) * prior + values
        return float((weights * losses).sum(dtype=np.float64) + flat @ flat / 2), slope.ravel().astype(float)

    zero, options = np.zeros(inputs.shape[1] * len(free)), {"maxiter": _ITERATIONS, "maxcor": 5}
    with threadpool_limits(1, "blas"):  # NumPy's and SciPy's thread pools would compete by spinning.
        found = optimize.minimize(cost, zero, jac=True, method="L-BFGS-B", options=options).x
    change = np.zeros((len(spread), inputs.shape[1]), np.float32)
    change[free] = (found.reshape(-1, len(free)) * prior).T
    change[:, :-1] /= scale
    change[:, -1] -= change[:, :-1] @ mean
    return change
