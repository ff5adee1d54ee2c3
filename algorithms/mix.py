"""Tests whether another column confounds a difference, as when a new region changes the mix of rows."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from contrasort.algorithms.claims import LEAST_CHANGE, Claim


def beyond_the_mix(
    claim: Claim, member: np.ndarray, codes: np.ndarray, others: Sequence[np.ndarray]
) -> float:
    """The largest p-value of `claim`, stratified by each column that predicts its group more strongly.

    A weaker column cannot be the whole explanation, and may well be an effect instead of a cause.

    Args:
        member, codes: (rows,): whether each is in the group, and its bin in the claim's column, or -1.
        others: Each row's bin in other columns. Their blanks are a value of their own.
    """
    rows = (codes >= 0) & claim.used[codes]
    member, contrast = member[rows].astype(float), claim.contrast[codes[rows]].astype(float)
    columns = [own[rows] + 1 for own in others]
    stronger = [own for own in columns if _evidence(member, own) > abs(claim.deviance)]
    if len(stronger) > 1:
        stronger.append(np.unique(stronger, axis=1, return_inverse=True)[1].ravel())
    return max((_within(claim, member, contrast, strata) for strata in stronger), default=0.0)


def _evidence(member: np.ndarray, strata: np.ndarray) -> float:
    """The G statistic of the group against a column, minus its degrees of freedom beyond the first."""
    hits, totals = np.bincount(strata, member), np.bincount(strata)
    expected = totals * member.mean()
    gain = special.rel_entr(hits, expected) + special.rel_entr(totals - hits, totals - expected)
    return float(2 * gain.sum() - (np.count_nonzero(totals) - 2) - 1e-6)


def _within(claim: Claim, member: np.ndarray, contrast: np.ndarray, strata: np.ndarray) -> float:
    """Cochran, Mantel and Haenszel's test, corrected for continuity. The change is Peto's estimate."""
    totals = np.maximum(np.bincount(strata), 1)
    centred = contrast - (np.bincount(strata, contrast) / totals)[strata]
    shares, score = np.bincount(strata, member) / totals, np.sign(claim.deviance) * (member @ centred)
    variance = (shares * (1 - shares) * totals / np.maximum(totals - 1, 1)) @ np.bincount(strata, centred**2)
    if score <= 0.5 or score * np.ptp(contrast) < LEAST_CHANGE * variance:
        return 1.0
    return claim.wobble.p_value((score - 0.5) ** 2 / variance, claim.dispersion)
