"""Checks: randomly drawn rows for a person to label, which give an unbiased estimate of accuracy."""

import random
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, NamedTuple, Self

from contrasort.configuration.errors import InputError
from contrasort.files.labelled import as_id
from contrasort.files.tables.text import clean_text, fold
from contrasort.results.answers import Label, Renamed, follow

ONE_IN = 5  # By default, one in this many of the rows asked about is a check.
FOLDS = 5  # Checks are scored by cross-validation.
_MOST_SKIPPED = 0.1
_SLIGHT = 0.002  # Two models that disagree on at most this share of rows count as the same.
_UNMARKED = ("", "0", "0.0", "false", "na", "nan")


class Guess(NamedTuple):
    """The prediction for a check by a model that was not trained on it."""

    label: Label
    confidence: float


@dataclass(frozen=True)
class Scoring:
    """Held-out predictions for some checks, with a snapshot of that model's label for every row.

    Attributes:
        guesses: By row id.
        labels, places: The distinct labels, and for each of `Checks.ids` an index into them.
    """

    guesses: dict[str, Guess]
    labels: list[Label]
    places: list[int]

    def is_like(self, other: "Scoring") -> bool:
        pairs = zip(self.places, other.places, strict=False)
        return sum(self.labels[own] != other.labels[at] for own, at in pairs) <= _SLIGHT * len(self.places)

    def after(self, renamed: Renamed) -> Self:
        guesses = {key: Guess(follow(label, renamed), sure) for key, (label, sure) in self.guesses.items()}
        return replace(self, guesses=guesses, labels=[follow(label, renamed) for label in self.labels])


@dataclass(frozen=True)
class Checks:
    """The random sample of one sheet.

    Attributes:
        ids: The population: all row ids. Empty until something is asked.
        drawn: Row ids in draw order, answered or not. Any prefix is a random sample too.
    """

    ids: list[str] = field(default_factory=list)
    drawn: list[str] = field(default_factory=list)
    scorings: list[Scoring] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        scorings = [
            Scoring(
                {key: Guess(tuple(label), sure) for key, (label, sure) in own["guesses"].items()},
                list(map(tuple, own["labels"])),
                own["places"],
            )
            for own in values["scorings"]
        ]
        return cls(values["ids"], values["drawn"], scorings)

    def after(self, renamed: Renamed) -> Self:
        return replace(self, scorings=[own.after(renamed) for own in self.scorings])

    def with_drawn(self, ids: Sequence[str], drawn: Iterable[str]) -> Self:
        """Append the newly `drawn` checks. `ids` are all the sheet's rows."""
        return replace(self, ids=self.ids or list(ids), drawn=list(dict.fromkeys([*self.drawn, *drawn])))

    def with_rows(self, ids: Sequence[str]) -> Self:
        """Add new rows to the population, drawing each at the same rate as the earlier rows."""
        known = set(self.ids)
        if not known or not (added := [key for key in ids if key not in known]):
            return self
        drawn, chance = list(self.drawn), len(self.drawn) / len(known)
        for key in added:
            if (generator := random.Random(key)).random() < chance:
                drawn.insert(generator.randint(0, len(drawn)), key)
        return replace(self, ids=[*self.ids, *added], drawn=drawn)

    def with_guesses(self, guesses: Mapping[str, Guess], labels: Mapping[str, Label]) -> Self:
        """Record `guesses` for some checks, with the `labels` that the same model gives all rows."""
        if not guesses:
            return self
        distinct: dict[Label, int] = {}
        places = [distinct.setdefault(labels.get(key, ()), len(distinct)) for key in self.ids]
        new, earlier = Scoring(dict(guesses), list(distinct), places), self.scorings
        if earlier and new.is_like(earlier[-1]):  # The model barely changed, as after most single answers.
            new, earlier = replace(earlier[-1], guesses=earlier[-1].guesses | new.guesses), earlier[:-1]
        return replace(self, scorings=[*earlier, new])

    def numbers(self, ids: Sequence[str]) -> list[int | None]:
        """The column `check`: each row's place in the draw, from 1."""
        return list(map({key: place for place, key in enumerate(self.drawn, 1)}.get, ids))

    @property
    def scored(self) -> set[str]:
        return {key for own in self.scorings for key in own.guesses}

    def sample(self, answered: Container[str], waiting: Container[str]) -> list[str]:
        """The longest prefix of the draw that ends in an answer and is at least 90% answered.

        Skipping more would bias the sample, as when someone answers only the wrong or the easy rows.

        Args:
            waiting: Rows that could still be answered. Others, such as deleted ones, are ignored.
        """
        drawn, skipped, end = [key for key in self.drawn if key in answered or key in waiting], 0, 0
        for count, key in enumerate(drawn, 1):
            skipped += key not in answered
            if key in answered and skipped <= _MOST_SKIPPED * count:
                end = count
        return drawn[:end]

    def next(self, rows: "Pending", count: int, seed: int) -> list[int]:
        """Up to `count` rows to check: first those already drawn that the sample still lacks.

        Rows are drawn uniformly, so items are weighted by their copies. The first copy stands for all.
        """
        known, passed = set(self.drawn), set(self.sample(rows.answered, rows.waiting))
        order = [key for key in rows.waiting if key not in known]
        random.Random(f"{seed} {len(self.drawn)}").shuffle(order)
        again = [key for key in self.drawn if key in rows.waiting and key not in passed]
        first_copy = {rows.items[row]: row for row in reversed(rows.waiting.values())}
        first_copy |= {rows.items[rows.waiting[key]]: rows.waiting[key] for key in again}
        items = dict.fromkeys(rows.items[rows.waiting[key]] for key in (*again, *order))
        return [first_copy[item] for item in items][:count]


class Pending:
    """Splits a sheet's rows into answered and waiting. Copies of an answered item are in neither.

    Args:
        items: For each row, a value that only its copies share; None if it is blank.
        answered: The positions of the answered rows.

    Attributes:
        answered, waiting: Row ids. `waiting` maps each id to its position.
    """

    def __init__(self, ids: Sequence[str], items: Sequence[Hashable], answered: Iterable[int]) -> None:
        rows = list(answered)
        done = {None, *(items[row] for row in rows)}
        self.ids, self.items, self.answered = ids, items, {ids[row] for row in rows}
        self.waiting = {key: row for row, key in enumerate(ids) if items[row] not in done}


def numbered_checks(cells: Iterable[object]) -> list[int]:
    """Rows whose `check` is filled, in draw order. Non-numeric marks come last, in sheet order."""
    marks = {row: text for row, cell in enumerate(cells) if fold(text := clean_text(cell)) not in _UNMARKED}
    return sorted(marks, key=lambda row: as_id(marks[row]) or float("inf"))


def how_many(rows: int, check: int | None) -> tuple[int, int]:
    """How many rows to ask about, and how many of them are checks (by default a fifth)."""
    for name, value in (("rows", rows), ("check", 0 if check is None else check)):
        if not (isinstance(value, Integral) and int(value) >= 0):
            raise InputError(f"{name} must be a whole number, 0 or more; got {value!r}.")
    checks = rows // ONE_IN if check is None else check
    if not rows + checks:
        raise InputError("That asks about nothing. Give at least 1 for rows, or for check.")
    return max(rows, checks), checks


def interleaved(chosen: Sequence[int], checks: Sequence[int]) -> list[int]:
    """Interleave both lists evenly, so that someone who stops early has answered the same share of each."""
    places = {row: at / len(own) for own in (chosen, checks) for at, row in enumerate(own, 1)}
    return sorted(places, key=places.__getitem__)
