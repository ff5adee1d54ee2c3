"""Which row the Teach view asks about next, and the groups that it offers."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

from contrasort.report.sorting import Sorting
from contrasort.results.checks import ONE_IN
from contrasort.results.journal import Entry
from contrasort.review.learning import Snapshot
from contrasort.verbs.sorter import Chooser

QUEUED = 40  # Of each kind of question, so that a fast reader need not wait for the model.
UPCOMING = 4
LIKELIEST = 5
RECENT = 50
Choices = dict[int, list[tuple[int, float]]]
"""By row, its likeliest groups' keys and their chances."""


class Questions:
    """Random checks come in one fixed order. Other rows come from a queue that `prepare` renews.

    Attributes:
        prepared: What `prepare` was last called for, and how many of the review's questions were done then.
    """

    def __init__(self, start: Snapshot) -> None:
        assert start.contents.report.coding is not None
        self._items = start.contents.report.coding.items
        # A check whose answer is cleared, or goes with a removed group, is the first to be asked again.
        ids, drawn = start.sorter.rows.ids, start.sorter.record.checks.drawn
        answered = {ids[row]: row for row in start.sorting.answered.nonzero()[0].tolist()}
        self._random_order = [answered[key] for key in drawn if key in answered] + start.sorter.random_order()
        self._chooser: Chooser | None = None
        self._queue: list[int] = []
        self._choices: Choices = {}
        self._saved: list[Entry] = []
        self._again: Entry | None = None
        self._asked: list[Entry] = []
        self._closed: set[object] = set()
        self.prepared: tuple[Snapshot | None, int] = (None, 0)

    def follow(self, sorting: Sorting, entries: Sequence[Entry], undone: Entry | None = None) -> None:
        """Take in the answers so far. The row of a question that was just `undone` is asked about again."""
        self._asked = [*self._saved, *(entry for entry in entries if "check" in entry)]
        skipped = (entry["rows"][0] for entry in self._asked if entry["do"] == "skip")
        self._closed = {self._items[row] for row in (*sorting.answered.nonzero()[0].tolist(), *skipped)}
        if undone is not None:
            self._again = undone if "check" in undone else None

    def mark_saved(self) -> None:
        """The journal is about to start anew. What it skipped stays skipped until the review ends."""
        self._saved = self._asked

    def _open(self, rows: Iterable[int]) -> Iterable[int]:
        return (row for row in rows if self._items[row] not in self._closed)

    def _first_open(self, rows: Iterable[int]) -> int | None:
        return next(iter(self._open(rows)), None)

    def next_check(self) -> int | None:
        return self._first_open(self._random_order)

    def upcoming(self, sorting: Sorting, *, only_checks: bool) -> list[dict[str, Any]]:
        """The next few questions, so that the page need not wait for a reply before it shows another.

        While the queue is empty, random checks fill the gap.
        """
        found: dict[object, tuple[int, bool]] = {}

        def first(rows: Iterable[int]) -> int | None:
            return self._first_open(row for row in rows if self._items[row] not in found)

        if self._again and (row := first(self._again["rows"])) is not None:
            found[self._items[row]] = (row, self._again["check"])
        while len(found) < UPCOMING:
            is_due = only_checks or (len(self._asked) + len(found)) % ONE_IN == ONE_IN - 1
            row, is_check = first(() if is_due else self._queue), False
            if row is None:
                row, is_check = first(self._random_order), True
            if row is None:
                break
            found[self._items[row]] = (row, is_check)
        known = set(sorting.keys.of_name.values())
        return [
            {
                "row": row,
                "check": is_check,
                "choices": [own for own in self._choices.get(row, ()) if own[0] in known],
            }
            for row, is_check in found.values()
        ]

    def recent(self) -> list[int]:
        """The rows last answered here, the latest first."""
        rows = (entry["rows"][0] for entry in reversed(self._asked) if entry["do"] == "answer")
        return list(islice(dict.fromkeys(rows), RECENT))

    def is_behind(self, snapshot: Snapshot) -> bool:
        ran_out = self._first_open(self._queue) is None and self.prepared[1] != len(self._asked)
        return self.prepared[0] is not snapshot or ran_out

    def plan(self) -> tuple[list[int], list[int], int]:
        """What `prepare` needs: the rows to pass over, the next checks, and how many questions are done."""
        closed = [row for row, item in enumerate(self._items) if item in self._closed]
        return closed, list(islice(self._open(self._random_order), QUEUED)), len(self._asked)

    def prepare(
        self, snapshot: Snapshot, closed: Collection[int], checks: list[int]
    ) -> tuple[list[int], Choices]:
        """The slow part, which changes nothing that a request reads. A teacher's disputes come first."""
        sorter, keys, passed = snapshot.sorter, snapshot.sorting.keys.of_name, set(closed)
        self._chooser = self._chooser or sorter.chooser()
        queue = [row for row in sorter.disputed() if row not in passed][:QUEUED]
        queue += self._chooser(sorter, QUEUED, closed)
        rows = list(dict.fromkeys([*queue, *checks]))
        found = zip(rows, sorter.estimator.likeliest(rows, LIKELIEST), strict=True)
        return queue, {row: [(keys[name], round(chance, 3)) for name, chance in own] for row, own in found}

    def adopt(self, snapshot: Snapshot, asked: int, queue: list[int], choices: Choices) -> None:
        """An answered row keeps the choices from before its answer, which an undo shows again."""
        self._queue, self.prepared = queue, (snapshot, asked)
        self._choices |= choices
