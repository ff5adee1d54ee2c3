"""The analysis tables: shares, means by group, and a 0/1 indicator column for each group."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from contrasort.files.facets import Facet
from contrasort.files.ownership import INDICATOR
from contrasort.results.answers import Label
from contrasort.steering.coding import Coding
from contrasort.steering.observations import Observations
from contrasort.steering.share_estimates import Membership, estimate_shares

CHECKED, ANSWERED, UNCHECKED = "checks", "your answers", "model's own count"
_NO_VALUE = "(blank)"


class Share(NamedTuple):
    """A line of `shares.csv`.

    Attributes:
        column, value: The segment, or blank for all rows.
        rows, base: The segment's uncorrected row counts: in this group, and in any group.
        low, high: None where `basis` is the model's own count.
        blank, non_answers, checks: Their counts in the segment.
        level: The group's depth. Only the shares of one level add up.
        weight: The column of survey weights, if any.
    """

    group: str
    column: str
    value: str
    rows: int
    share: float
    low: float | None
    high: float | None
    basis: str
    base: int
    blank: int
    non_answers: int
    checks: int
    level: int
    weight: str

    def describe_base(self, noun: str) -> str:
        apart = [
            f"{count:,} {kind}{'s' * (count != 1)}"
            for count, kind in ((self.blank, "blank"), (self.non_answers, "non-answer"))
            if count
        ]
        weighted = f", weighted by {self.weight}" * bool(self.weight)
        return (
            f"Base: {self.base:,} {noun}s{weighted}"
            + f", leaving out {' and '.join(apart)}" * bool(apart)
            + "."
        )


class Mean(NamedTuple):
    """A line of `means.csv`. `pull` is the overall mean minus the mean without the group's rows."""

    group: str
    column: str
    rows: int
    mean: float
    overall_mean: float
    pull: float
    base: int


def as_columns(lines: Sequence[tuple[Any, ...]], kind: Any) -> dict[str, list[Any]]:
    """Transpose named tuples of type `kind` into columns."""
    return {name: [line[at] for line in lines] for at, name in enumerate(kind._fields)}


def rounded(value: float) -> float:
    return round(float(value), 4) + 0.0


def level_of(name: str, members: Membership) -> int:
    return 1 + name.count(" > ") * members.nested


def ranked(members: Membership, sizes: np.ndarray) -> list[int]:
    """The groups, the largest first, and each category before those beneath it."""
    size = dict(zip(members.names, sizes.tolist(), strict=True))

    def lineage(group: int) -> list[tuple[float, str]]:
        parts = members.names[group].split(" > ") if members.nested else [members.names[group]]
        return [(-size[name := " > ".join(parts[: depth + 1])], name) for depth in range(len(parts))]

    return sorted(range(len(sizes)), key=lineage)


def _segments(facets: Sequence[Facet]) -> Iterator[tuple[str, str, np.ndarray]]:
    without_value = set()
    for facet in facets:
        for code, value in enumerate(facet.values[:1] if facet.is_option else facet.values):
            yield facet.column, value, facet.codes == code
        if facet.column not in without_value:  # A multi-select column has one facet per option.
            without_value.add(facet.column)
            yield facet.column, _NO_VALUE, facet.codes < 0


def share_table(coding: Coding, facets: Sequence[Facet] = ()) -> list[Share]:
    """The shares of every group overall, then of the non-empty groups in each segment."""
    members, lines, order = coding.members, [], None
    for column, value, among in [("", "", None), *_segments(facets)]:
        counts = coding.counts(among)
        if not counts.has_weight:
            continue
        found = estimate_shares(counts, members)
        is_guessed = any(own.guessed for own in counts.totals)
        basis = UNCHECKED if not found.is_supported else CHECKED if is_guessed else ANSWERED
        facts = (basis, counts.base, counts.blank, counts.non_answers, len(counts.checks))
        for group in order or ranked(members, found.share):
            name, share = members.names[group], rounded(found.share[group])
            low, high = (
                rounded(own[group]) if found.is_supported else None for own in (found.low, found.high)
            )
            rows, level = int(found.rows[group]), level_of(name, members)
            lines.append(Share(name, column, value, rows, share, low, high, *facts, level, coding.weight))
        order = order or [group for group in ranked(members, found.share) if found.rows[group]]
    return lines


def mean_table(coding: Coding, facets: Sequence[Facet]) -> list[Mean]:
    """For each column of numbers, the groups by how far they pull its mean, the furthest first."""
    lines = []
    for facet in facets:
        if facet.kind != "number" or facet.positions is None:
            continue
        rows = np.flatnonzero((coding.guessed | coding.answered) & ~np.isnan(facet.positions))
        inside = coding.indicators()[rows]
        if coding.sources is not None:  # A response counts once per group, however many mentions it has.
            seen = Observations.of(inside, units=coding.sources[rows])
            inside, rows = seen.members, rows[seen.rows]
        weights, values = coding.row_weights[rows], facet.positions[rows]
        if not (whole := weights.sum()):
            continue
        overall, sizes, sums = weights @ values / whole, weights @ inside, (weights * values) @ inside
        counts, found = inside.getnnz(axis=0), []
        for group in np.flatnonzero(sizes):
            mean, rest = sums[group] / sizes[group], whole - sizes[group]
            pull = (mean - overall) * sizes[group] / rest if rest > 1e-9 * whole else 0.0
            count, figures = int(counts[group]), (rounded(mean), rounded(overall), rounded(pull))
            found.append(Mean(coding.members.names[group], facet.column, count, *figures, len(rows)))
        lines += sorted(found, key=lambda own: -abs(own.pull))
    return lines


def indicator_columns(labels: Sequence[Label], members: Membership) -> dict[str, list[int | None]]:
    """1 where a row is in a group, and 0 where it is not. A row without a label is missing in all."""
    inside, blank = members(labels).T.tocsr(), [None if not label else 0 for label in labels]
    columns = {INDICATOR + name: list(blank) for name in members.names}
    for group, column in enumerate(columns.values()):
        for row in inside[group].indices.tolist():
            column[row] = 1
    return columns
