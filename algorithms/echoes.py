"""Keeps the claims that are more than chance, and more than the echo of a stronger one.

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
    """The rows at each point of a column, by the set of groups that they are in.

    Attributes:
        hits: (groups, points).
        totals: (points,).
    """

    def __init__(self, members: sparse.csr_matrix, points: np.ndarray, count: int) -> None:
        """`members` is (rows, groups), and `points` gives each row one of `count`."""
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
        """The rows of some sets at each point."""
        return self._table @ sets


def _pull(claim: Claim, tally: Tally) -> np.ndarray:
    """(points,); positive where `claim` says that its group is commoner, and 0 on average."""
    return np.sign(claim.deviance) * (claim.contrast - claim.contrast @ tally.totals / tally.totals.sum())


def _rivals(claim: Claim, groups: list[int], tally: Tally) -> list[int]:
    """Those of `groups` that move against `claim`: the first, and more up to half of the other rows."""
    hits = tally.hits[groups]
    opposed = np.flatnonzero(hits @ _pull(claim, tally) < 0)
    fits = hits[opposed].sum(axis=1).cumsum() <= (tally.totals - tally.hits[claim.group]).sum() / 2
    return [groups[index] for index in opposed[: max(fits.sum(), 1)]]


def _beyond(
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
    """One column's claims that are no echoes and survive within the column, with their q-values there.

    Args:
        doubt: A claim's p-value under further tests. One that fails those can still explain its echoes.
    """
    passed = [claim for claim, _ in _survivors(list(claims))]
    # Of two groups, one's rise is exactly the other's fall. The rise is said.
    passed.sort(key=lambda claim: (-round(abs(claim.deviance), 3), claim.deviance < 0))
    stronger: dict[int, list[Claim]] = {}
    kept: list[Claim] = []
    for claim in passed:
        p_value = max(claim.p_value, _beyond(claim, stronger, tally, ancestors))
        kept.append(replace(claim, p_value=max(p_value, doubt(claim)) if p_value <= LEVEL else p_value))
        if p_value <= LEVEL * min(claim.weight * (len(stronger) + 1), 1):
            stronger.setdefault(claim.group, []).append(claim)
    return _survivors(kept)
