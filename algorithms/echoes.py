"""Keeps the claims that are significant, and not just a side effect ("echo") of a stronger claim.

Shares sum to one, so when one group rises all others fall, and a group that gathers in one region is
scarce in the rest. A claim is therefore tested again without the rows of the stronger claims that could
explain it. The larger p-value counts, which keeps it valid.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from contrasort.algorithms.claims import Claim
from contrasort.algorithms.differences import LEVEL, q_values


class Tally:
    """Row counts for each bin ("point") of a column, by the combination of groups that a row is in.

    Attributes:
        hits: (groups, points).
        totals: (points,).
    """

    def __init__(self, members: sparse.csr_matrix, points: np.ndarray, count: int) -> None:
        """`members` is (rows, groups), and `points` gives each row's bin, below `count`."""
        hashes = members @ np.random.default_rng(0).integers(2**62, size=members.shape[1])
        _, firsts, sets = np.unique(hashes, return_index=True, return_inverse=True)
        self._sets = members[firsts].tocsc()
        self._table = sparse.csr_matrix((np.ones(len(sets)), (points, sets)), (count, len(firsts)))
        self._sizes = np.bincount(sets)
        self.hits = (self._table @ self._sets).T.toarray()
        self.totals = self._table @ np.ones(len(firsts))

    def sets_with(self, groups: Iterable[int]) -> np.ndarray:
        found = np.zeros(len(self._sizes), bool)
        for group in groups:
            found[self._sets.indices[self._sets.indptr[group] : self._sets.indptr[group + 1]]] = True
        return found

    def count(self, sets: np.ndarray) -> np.ndarray:
        """Row counts per bin, for the group combinations in the mask `sets`."""
        return self._table @ sets


def _pull(claim: Claim, tally: Tally) -> np.ndarray:
    """The centred contrast per bin, positive where `claim` says that its group is commoner."""
    return np.sign(claim.deviance) * (claim.contrast - claim.contrast @ tally.totals / tally.totals.sum())


def _rivals(claim: Claim, groups: list[int], tally: Tally) -> list[int]:
    """The `groups` that move against `claim`: at least the first, and up to half of the other rows."""
    hits = tally.hits[groups]
    opposed = np.flatnonzero(hits @ _pull(claim, tally) < 0)
    fits = hits[opposed].sum(axis=1).cumsum() <= (tally.totals - tally.hits[claim.group]).sum() / 2
    return [groups[index] for index in opposed[: max(fits.sum(), 1)]]


def _p_value_beyond(
    claim: Claim, stronger: dict[int, list[Claim]], tally: Tally, ancestors: Sequence[set[int]]
) -> float:
    """The p-value of `claim` on the rows that the `stronger` claims, listed by group, do not explain."""
    group = claim.group
    kin = {other for other in stronger if other in ancestors[group] or group in ancestors[other]}
    left_out = _rivals(claim, [other for other in stronger if other != group and other not in kin], tally)
    pull = _pull(claim, tally) * tally.totals
    alike = [other for other in kin if any(_pull(own, tally) @ pull > 0 for own in stronger[other])]
    # A parent must differ without its child, and a child must differ from the rest of its parent.
    sets = ~tally.sets_with(left_out + [other for other in alike if other not in ancestors[group]])
    for parent in ancestors[group].intersection(alike):
        sets &= tally.sets_with([parent])
    points = np.ones(len(tally.totals), bool)
    for own in stronger.get(group, []):
        if (
            own.contrast.dtype == claim.contrast.dtype == bool
            and own.shape != "trend"
            and own.deviance * claim.deviance < 0
        ):
            points &= ~own.contrast
    if sets.all() and points.all():
        return claim.p_value
    return claim.retest(tally.count(sets & tally.sets_with([group])) * points, tally.count(sets) * points)


def _survivors(claims: Sequence[Claim]) -> list[tuple[Claim, float]]:
    found = q_values([claim.p_value / claim.weight for claim in claims]).tolist()
    return [
        (claim, q) for claim, q in zip(claims, found, strict=True) if q <= LEVEL and claim.p_value <= LEVEL
    ]


def discoveries(
    claims: Iterable[Claim], tally: Tally, ancestors: Sequence[set[int]], doubt: Callable[[Claim], float]
) -> list[tuple[Claim, float]]:
    """One column's claims that are not echoes and pass false-discovery control, with their q-values.

    Args:
        doubt: Gives a claim's p-value under further tests. A claim that fails them can still explain others.
    """
    passed = [claim for claim, _ in _survivors(list(claims))]
    # With two groups, one's rise is exactly the other's fall. Report the rise.
    passed.sort(key=lambda claim: (-round(abs(claim.deviance), 3), claim.deviance < 0))
    stronger: dict[int, list[Claim]] = {}
    kept: list[Claim] = []
    for claim in passed:
        p_value = max(claim.p_value, _p_value_beyond(claim, stronger, tally, ancestors))
        kept.append(replace(claim, p_value=max(p_value, doubt(claim)) if p_value <= LEVEL else p_value))
        if p_value <= LEVEL * min(claim.weight * (len(stronger) + 1), 1):
            stronger.setdefault(claim.group, []).append(claim)
    return _survivors(kept)
