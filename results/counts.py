"""Per-label totals: enough to estimate shares, or to compare two waves of data, without the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from contrasort.results.answers import Label, Renamed, follow


class Total(NamedTuple):
    """Totals over the rows that share a label.

    Attributes:
        answered, guessed: The total weight of rows labelled by a person, and by the model.
        copied: The part of `answered` whose label comes from an answered copy of the same text.
        squares: The sum of the rows' squared weights.
        drift: The label's predicted weight when the checks were scored, minus its predicted weight now.
    """

    label: Label
    rows: int
    answered: float
    guessed: float
    copied: float
    squares: float
    drift: float


class Pair(NamedTuple):
    """A person's answer, and the prediction of a model that was not trained on it."""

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
        checks: The checks among these rows. Empty if the whole sheet has too few.
        blank, non_answers: Counts of unlabelled rows, which `totals` leaves out.
        pieces: The mean number of rows per response, if responses were split into sentences or clauses.
        weight: The name of the survey weight column, if any.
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
    """A summary of the previous wave: the rows of the folder that `update` started from.

    Attributes:
        name: That folder's name.
        groups: The groups that existed then.
        scored: Its checks or held-out rows, which measure the bias in the model's counts.
        first: The current wave's counts before it had any answers, so from the previous wave's model.
        repeated: Ids of its rows that a cumulative sheet contains again. The comparison leaves them out.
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
