"""What the model has learnt of a review's steps, and the page as it is after each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Self

from contrasort.files.facets import Facet
from contrasort.report.contents import Contents, contents_of
from contrasort.report.lettering import counted
from contrasort.report.page import render_overview
from contrasort.report.sorting import Sorting
from contrasort.results.answers import Label
from contrasort.results.journal import Entry, answers_in
from contrasort.review.steps import describe, quote
from contrasort.verbs.sorter import Sorter


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A sorter that nothing changes any more, and what the page shows of it.

    Attributes:
        ids: Those of the journal's entries that it has learnt.
        overview: The Overview's HTML.
        checks: How many random checks have an answer.
        moved: The rows that its last step moved, each with its label before that.
        news: What that step did, for the user.
        number: Tells the page whether the Overview that it shows is this one.
    """

    sorter: Sorter
    contents: Contents
    overview: str
    checks: int
    ids: list[str] = field(default_factory=list)
    moved: Mapping[int, Label] = field(default_factory=dict)
    news: str = ""
    number: int = field(default_factory=count().__next__)

    @property
    def sorting(self) -> Sorting:
        return self.contents.sorting

    @classmethod
    def of(cls, sorter: Sorter, facets: Sequence[Facet]) -> Self:
        contents, record = contents_of(sorter.report(facets)), sorter.record
        checks = sum(key in record.answers for key in record.checks.drawn)
        return cls(sorter, contents, render_overview(contents, served=True), checks)

    def after(self, batch: Sequence[Entry], facets: Sequence[Facet]) -> "Snapshot":
        """Learn one of the journal's `batches`. This takes from a moment to several seconds."""
        sorter = self.sorter.copy()
        sorter.apply(batch)
        new = Snapshot.of(sorter, facets)
        moved, ids = new.sorting.moved_since(self.sorting), [*self.ids, *(entry["id"] for entry in batch)]
        return replace(new, ids=ids, moved=moved, news=self._news(batch, new, moved))

    def _news(self, batch: Sequence[Entry], new: "Snapshot", moved: Mapping[int, Label]) -> str:
        noun, last, answers = self.contents.noun, batch[-1], answers_in(batch)
        news = describe(last, noun, past=True)
        if last["do"] == "split":
            half = next(name for name in new.sorting.groups if name not in self.sorting.groups)
            news += f": {counted(len(moved), noun)} went to {quote([half])}"
            news += ". The random checks were of the old clusters, so they start again" * (self.checks > 0)
        elif last["do"] == "remove" and moved:
            news += f": {counted(len(moved), noun)} went to the next best group"
        elif followed := len(moved.keys() - answers.keys()) * bool(answers):
            since = f" your last {len(batch):,} steps" * (len(batch) > 1)
            news += f". {counted(followed, f'other {noun}')} followed{since}"
        return f"{news}."
