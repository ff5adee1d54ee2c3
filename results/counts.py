"""What it takes to work out a sheet's shares, or to compare the next wave with it, without its rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from contrasort.results.answers import Label, Renamed, follow


class Total(NamedTuple):
    """The rows that have one label.

    Attributes:
        answered, guessed: The weight of those that have it from a person, and from the model.
        copied: The part of `answered` that has it from a copy of its text.
        squares: The sum of all their squared weights.
        drift: How much more weight the model gave it when the checks were scored.
    """

    label: Label
    rows: int
    answered: float
    guessed: float
    copied: float
    squares: float
    drift: float


class Pair(NamedTuple):
    """A person's answer, and the guess of a model that had not learnt it."""

    truth: Label
    guess: Label
    weight: float = 1.0


def _followed(pairs: list[Pair], renamed: Renamed) -> list[Pair]:
    return [Pair(follow(truth, renamed), follow(guess, renamed), weight) for truth, guess, weight in pairs]


def _pairs(values: list[Any]) -> list[Pair]:
    return [Pair(tuple(truth), tuple(guess), weight) for truth, guess, weight in values]


@dataclass(frozen=True)
class Counts:
    """Some rows of a sheet, summed by label.

    Attributes:
        checks: Those among them. There are none if the sheet has too few.
        blank, non_answers: The rows without a label. They are in no total.
        pieces: How many rows there are for each answer, where those were cut into sentences or clauses.
        weight: Any column of survey weights.
    """

    totals: list[Total]
    checks: list[Pair] = field(default_factory=list)
    blank: int = 0
    non_answers: int = 0
    pieces: float = 1.0
    weight: str = ""

    @property
    def base(self) -> int:
        return sum(own.rows for own in self.totals)

    @property
    def has_weight(self) -> bool:
        return any(own.squares for own in self.totals)

    def after(self, renamed: Renamed) -> Self:
        totals = [own._replace(label=follow(own.label, renamed)) for own in self.totals]
        return replace(self, totals=totals, checks=_followed(self.checks, renamed))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        totals = [Total(tuple(label), *figures) for label, *figures in values["totals"]]
        return cls(**{**values, "totals": totals, "checks": _pairs(values["checks"])})


@dataclass(frozen=True)
class LastWave:
    """The rows that a folder was updated from.

    Attributes:
        name: That of their folder.
        groups: Those that they could be in.
        scored: Their checks or held-out rows, which show how the model's counts differ from a person's.
        first: This wave's counts before it had any answers of its own, and so by the same model.
        repeated: Their ids, if this wave's sheet holds them again. It is then compared without them.
    """

    name: str
    groups: list[str]
    counts: Counts
    scored: list[Pair]
    first: Counts
    repeated: list[str]

    def after(self, renamed: Renamed) -> Self:
        return replace(
            self,
            groups=list(follow(tuple(self.groups), renamed)),
            counts=self.counts.after(renamed),
            scored=_followed(self.scored, renamed),
            first=self.first.after(renamed),
        )

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        counts = {name: Counts.from_json(values[name]) for name in ("counts", "first")}
        return cls(**{**values, **counts, "scored": _pairs(values["scored"])})
