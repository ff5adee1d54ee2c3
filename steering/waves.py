"""Compares a wave's shares with the previous wave's, and tests which changes are significant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from contrasort.algorithms.differences import LEVEL, q_values
from contrasort.results.counts import Counts, LastWave, Pair
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership, Shares, estimate_shares, mean_error
from contrasort.steering.shares import rounded

ROSE, FELL, NEW = "rose", "fell", "new group"
CORRECTED, COUNTED = "checked shares", "counts"
# The assumed relative error of the model's count of a group, when there are no scored rows to measure it.
_UNKNOWN_ERROR = 0.5
_LEAST_ROWS = 10  # A smaller group can hardly show a change, and testing it would cost the others power.
_CUMULATIVE = 0.9  # A sheet that repeats this share of the previous sheet's rows is cumulative.


class Change(NamedTuple):
    """A line of `changes.csv`. `verdict` is blank where the change may be chance."""

    group: str
    last_share: float | None
    share: float
    change: float | None
    verdict: str
    q_value: float | None
    last_rows: int | None
    last_base: int
    rows: int
    base: int
    basis: str

    def describe(self) -> str:
        if self.verdict == NEW:
            return f"{self.group} is a new group, with {self.rows:,} of {self.base:,} rows."
        return (
            f"{self.group} {self.verdict} from {self.last_share:.1%} to {self.share:.1%}: in the sheets, "
            f"{self.last_rows:,} of {self.last_base:,} rows, and now {self.rows:,} of {self.base:,}."
        )


@dataclass(frozen=True)
class Comparison:
    """The `changes` since the folder called `last`, significant ones first."""

    last: str
    changes: list[Change]

    @property
    def notable(self) -> list[Change]:
        return [own for own in self.changes if own.verdict]

    def describe(self) -> str:
        count = sum(own.verdict in (ROSE, FELL) for own in self.changes)
        changes = "No change is" if not count else "1 change is" if count == 1 else f"{count:,} changes are"
        return f"{changes} more than chance."


def _z_scores(
    before: np.ndarray, after: np.ndarray, last: Shares, now: Shares, extra: np.ndarray
) -> np.ndarray:
    """Two-proportion z-scores, with pooled plus `extra` variance and a continuity correction."""
    pooled = (before * last.size + after * now.size) / (last.size + now.size)
    spacing, change = 1 / last.size + 1 / now.size, after - before
    error = np.sqrt(np.maximum(pooled * (1 - pooled) * spacing + extra, 1e-30))
    return np.sign(change) * np.maximum(np.abs(change) - spacing / 2, 0) / error


def _weaker(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Of two z-scores the one nearer to 0, or 0 if they disagree."""
    return np.sign(first) * np.minimum(np.abs(first), np.abs(second)) * (first * second > 0)


def _by_counts(wave: LastWave, last: Shares, now: Shares, members: Membership) -> np.ndarray:
    """Z-scores from raw counts. Model errors cancel, unless a person answered more of one wave."""
    if wave.scored:
        error, variance = mean_error(wave.scored, members)
    else:
        error, variance = np.zeros(len(last.count)), (_UNKNOWN_ERROR * last.count) ** 2
    gap = last.answered - now.answered
    alike = (last.count - gap * error).clip(0, 1)
    return _weaker(*(_z_scores(own, now.count, last, now, gap**2 * variance) for own in (last.count, alike)))


def _new_rows(coding: Coding, repeated: Iterable[str]) -> Counts:
    known = set(repeated)
    return coding.counts(np.array([key not in known for key in coding.ids]))


def last_wave(
    name: str, counts: Counts, ids: Sequence[str], groups: list[str], held_out: list[Pair], now: Coding
) -> LastWave | None:
    """Summarise the previous wave, after its model has labelled this one. None if no row is new."""
    again = set(ids) & set(now.ids)
    repeated = sorted(again) if len(again) >= _CUMULATIVE * len(ids) else []
    first = _new_rows(now, repeated)
    if not (counts.has_weight and first.has_weight):
        return None
    return LastWave(name, groups, counts, counts.checks or held_out, first, repeated)


def compare_waves(wave: LastWave, coding: Coding) -> Comparison | None:
    """Compare corrected shares if both waves support them, and raw counts otherwise."""
    counts, members = _new_rows(coding, wave.repeated), coding.members
    if not counts.has_weight:
        return None
    last, first, now = (estimate_shares(own, members) for own in (wave.counts, wave.first, counts))
    if is_corrected := last.is_supported and now.is_supported:
        before, after = last.share, now.share
        scores = _z_scores(before, after, last, now, last.coding_variance + now.coding_variance)
    else:  # Retraining can shift counts too, so a change must also show under the previous wave's model.
        before, after = last.count, now.count
        scores = _weaker(*(_by_counts(wave, last, own, members) for own in (first, now)))
    known = set(members([tuple(wave.groups)]).indices.tolist())
    shown = np.flatnonzero(last.rows + now.rows).tolist()
    tested = [
        group for group in shown if group in known and last.rows[group] + now.rows[group] >= _LEAST_ROWS
    ]
    q_value = dict(
        zip(tested, q_values(2 * special.ndtr(-np.abs(scores[tested])) * len(tested)), strict=True)
    )
    changes = []
    for group in shown:
        line = Change(
            members.names[group],
            *(None, rounded(after[group]), None, NEW, None, None),
            *(wave.counts.base, int(now.rows[group]), counts.base, CORRECTED if is_corrected else COUNTED),
        )
        if group in known:
            line = line._replace(
                last_share=rounded(before[group]),
                change=rounded(after[group] - before[group]),
                verdict="" if q_value.get(group, 1) > LEVEL else ROSE if scores[group] > 0 else FELL,
                q_value=float(f"{q_value.get(group, 1):.2g}"),
                last_rows=int(last.rows[group]),
            )
        changes.append(line)
    changes.sort(key=lambda own: (not own.verdict, -abs(own.share if own.change is None else own.change)))
    return Comparison(wave.name, changes)
