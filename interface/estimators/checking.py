"""What every estimator does with random checks: draws them beside the chosen rows, and counts with them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from contrasort.algorithms.accuracy import Estimate
from contrasort.configuration.errors import InputError
from contrasort.estimators.comparing import By, facets_of, numbered_sources
from contrasort.files.facets import Facet
from contrasort.files.labelled import CHECK
from contrasort.files.weights import read_weights
from contrasort.report.data import Figures
from contrasort.results.answers import Label
from contrasort.results.checks import FOLDS, Checks, Guess, Pending, numbered_checks
from contrasort.steering.coding import Coding
from contrasort.steering.share_estimates import Membership
from contrasort.steering.shares import Share, as_columns, indicator_columns, mean_table, share_table

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, list[Any]]
Advise = Callable[[int, list[int]], Columns]
"""From how many rows to choose, and the checks beside them, to `ask` and `suggestion`."""


def positions(count: int) -> list[str]:
    """The ids of rows that have no others."""
    return list(map(str, range(count)))


def checks_in(column: Iterable[object] | None, count: int) -> Checks:
    """From the `check` that `ask` gave for so many rows."""
    if column is None:
        return Checks()
    if len(cells := list(column)) != count:
        raise InputError(f"checks has {len(cells):,} entries for {count:,} items. Give the `check` of ask.")
    return Checks(positions(count), list(map(str, numbered_checks(cells))))


def ask_with_checks(
    advise: Advise, checks: Checks, rows: Pending, counts: tuple[int, int], seed: int
) -> tuple[Columns, Checks]:
    """`ask`, `suggestion` and `check`, for the `counts` of `how_many`; and `checks` with the new ones."""
    drawn = checks.next(rows, counts[1], seed)
    checks = checks.with_drawn(rows.ids, (rows.ids[row] for row in drawn))
    return advise(counts[0] - len(drawn), drawn) | {CHECK: checks.numbers(rows.ids)}, checks


def pending_of(items: Sequence[Hashable], labels: Sequence[object]) -> Pending:
    return Pending(positions(len(items)), items, (row for row, label in enumerate(labels) if label))


def folds_of(checks: Sequence[int], items: Sequence[Hashable]) -> Iterator[tuple[Sequence[int], set[int]]]:
    """For cross-validation: some of the `checks`, and the rows to hide, which are those and their copies."""
    for fold in (checks[start::FOLDS] for start in range(min(FOLDS, len(checks)))):
        hidden = {items[row] for row in fold}
        yield fold, {row for row, item in enumerate(items) if item in hidden}


class Counting:
    """The accuracy and shares of the items that an estimator last sorted.

    Attributes:
        guesses_: For each check of the last fit, by position, what a model without it says.
    """

    guesses_: dict[int, Guess]
    _checks = Checks()

    def membership(self) -> Membership:
        """The groups that shares are of: the clusters, or the categories at every level."""
        raise NotImplementedError

    def _coded_rows(self) -> Coding:
        raise NotImplementedError

    def coding(self) -> Coding:
        """Their labels, who gave each, and any checks."""
        return replace(self._coded_rows(), checks=self._checks)

    def _adopt_guesses(self, checks: Checks, guesses: dict[int, Guess]) -> None:
        coding = self._coded_rows()
        by_id = {coding.ids[row]: guess for row, guess in guesses.items()}
        self._checks = checks.with_guesses(by_id, dict(zip(coding.ids, coding.labels, strict=True)))
        self.guesses_ = guesses

    def _estimate(self, coding: Coding) -> Estimate:
        return coding.estimate()

    @property
    def estimate_(self) -> Estimate | None:
        """How many of the unlabelled rows are right. None without both labelled and unlabelled rows."""
        try:
            coding = self.coding()
        except ValueError:  # Nothing has been sorted.
            return None
        return self._estimate(coding) if coding.answered.any() and coding.guessed.any() else None

    def _figures(self, coding: Coding, facets: Sequence[Facet]) -> Figures:
        return Figures(self._estimate(coding), share_table(coding), mean_table(coding, facets))

    def indicators(self, columns: Mapping[str, Sequence[Any]]) -> Columns:
        """A column of 0 and 1 for each group, from what `fitted_columns` or `predict_columns` gave."""
        if "cluster_name" in columns:
            labels: list[Label] = [(name,) if name else () for name in columns["cluster_name"]]
        else:
            labels = [tuple(filter(None, label.split(" | "))) for label in columns["label"]]
        return indicator_columns(labels, self.membership())

    def shares(
        self,
        by: "By | None" = None,
        *,
        weights: Iterable[object] | None = None,
        date_format: str | None = None,
        sources: Iterable[object] | None = None,
    ) -> "pd.DataFrame":
        """Each group's share, overall and in each segment of `by`, as in `shares.csv`.

        Args:
            weights: A survey weight for each item. The other arguments are those of `findings`.
        """
        import pandas as pd

        coding = self.coding()
        size = len(coding.labels)
        coding = replace(coding, sources=numbered_sources(sources, size))
        if weights is not None:
            if len(cells := list(weights)) != size:
                raise InputError(f"weights has {len(cells):,} entries for {size:,} items. Give one an item.")
            found = read_weights(cells, list(map(bool, coding.labels)), place=lambda row: f"item {row}")
            coding = replace(
                coding, weights=np.array(found), weight=str(getattr(weights, "name", "") or "weights")
            )
        return pd.DataFrame(as_columns(share_table(coding, facets_of(by, size, date_format)), Share))
