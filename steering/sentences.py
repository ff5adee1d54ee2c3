"""Findings as sentences. Every figure is a count that a reader can check, or its percentage."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Count:
    """A group's `rows` among the `total` of some bins."""

    rows: int
    total: int

    @property
    def share(self) -> float:
        return self.rows / self.total

    def words(self, other: "Count", noun: str = "") -> str:
        """Format as "3 of 10 rows (30%)", with a decimal if the share is close to `other`'s."""
        digits = int(abs(self.share - other.share) < 0.05)
        counted = f" {noun}{'s' * (self.total != 1)}" * bool(noun)
        return f"{self.rows:,} of {self.total:,}{counted} ({_percent(self.share, digits)})"


def _percent(share: float, digits: int) -> str:
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.{digits if 0.01 <= share <= 0.99 else int(0 < share < 1)}%}"


@dataclass(frozen=True)
class Wording:
    """The sentences for the count of a `group` in some bins of a `column`, beside a `baseline`."""

    group: str
    noun: str
    column: str
    count: Count
    baseline: Count

    def _figures(self) -> tuple[str, str]:
        return self.count.words(self.baseline, self.noun), self.baseline.words(self.count)

    def trend(self, last: str, first: str) -> str:
        """`last` and `first` are stretches of time, such as "in Oct to Dec 2024"."""
        (now, before), verb = self._figures(), "rose" if self.count.share > self.baseline.share else "fell"
        return f"{self.group} {verb}: {now} {last}, against {before} {first} (by {self.column})."

    def peak(self, stretch: str) -> str:
        then, otherwise = self._figures()
        return (
            f"{self.group} peaked: {then} {stretch}, against {otherwise} at other times (by {self.column})."
        )

    def difference(self, value: str, *, is_option: bool, lean: int) -> str:
        """`lean` is the sign of a trend along the column's numbers, or 0."""
        there, elsewhere = self._figures()
        only = "only " * (0 < self.count.share < min(self.baseline.share, 0.5))
        where = f"{self.column} {'includes' if is_option else 'is'} {value}"
        overall = f" Overall it goes with {'higher' if lean > 0 else 'lower'} {self.column}." * bool(lean)
        return f"{self.group} is {only}{there} where {where}, against {elsewhere} of the rest.{overall}"
