"""Finds the number of clusters, by scoring the cuts of a few trees."""

import numpy as np

from contrasort.algorithms.forest import Leaves
from contrasort.algorithms.geometry import modularity, silhouettes
from contrasort.algorithms.smoothing import SmoothedEmbeddings

_MOST_FOUND = 500
# A count is scored by the kind of tree that suits it best, as the mean over a few draws of leaves.
_EVENNESS = (0.0, 0.3, 0.6)
_DRAWS, _LEAVES = 2, 1500
# A count's score is its modularity plus this many silhouettes, less a cost for each doubling.
_SILHOUETTE_WEIGHT = 5.0
_DOUBLING_COST = 0.0375
# So few groups are no start for an analysis, unless they are plainly all there is. Each halving below
# "few" costs, and twice over below this least value of it.
_FEW, _HALVING_COST = 4, 0.25
# Where no count reaches these modularities, topics shade into each other and any count scores much the
# same. "Few" then rises, to a readable number of groups that are still large enough to name.
_VAGUE, _CLEAR = 0.68, 0.75
_READABLE, _ROWS_A_GROUP = 30, 120
# Of the nearby counts that score within this of the best, take the finest: merging is the easier correction.
_NEAR_TIE = 0.02
_NEARBY = 1.5


def find_count(space: SmoothedEmbeddings, generator: np.random.Generator) -> int:
    """The silhouette favours tight clusters, and the modularity broad ones."""
    size = len(space.vectors)
    counts = np.unique(np.geomspace(2, np.clip(size // 4, 2, _MOST_FOUND), 40).round().astype(int))
    drawn = [Leaves.draw(space.smoothed, min(_LEAVES, 1 + 2 * size // 3), generator) for _ in range(_DRAWS)]
    measures = [[_measure(space, own.cuts(even, counts.tolist())) for own in drawn] for even in _EVENNESS]
    modular, tight = np.mean(measures, axis=1).swapaxes(0, 1)
    most = np.clip(size / _ROWS_A_GROUP, _FEW, _READABLE)
    few = np.interp(modular.max(), (_VAGUE, _CLEAR), np.log2([most, _FEW]))
    doublings = np.log2(counts)
    halvings = np.maximum(0, few - doublings) + np.maximum(0, np.log2(_FEW) - doublings)
    costs = _DOUBLING_COST * doublings + _HALVING_COST * halvings
    scores = (modular + _SILHOUETTE_WEIGHT * tight).max(axis=0) - costs
    nearby = counts <= _NEARBY * counts[scores.argmax()]
    return int(counts[nearby & (scores >= scores.max() - _NEAR_TIE)].max())


def _measure(space: SmoothedEmbeddings, cuts: list[np.ndarray]) -> list[list[float]]:
    return [[modularity(space.neighbours, cut) for cut in cuts], silhouettes(space.vectors, cuts)]
