"""What both kinds of review share: the journal, undo, Save, and learning in the background."""

import logging
import threading
from abc import ABC, abstractmethod
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError, first_line
from contrasort.report.page import counted
from contrasort.results.changes import Changes
from contrasort.results.folder import ResultsFolder, current_digests
from contrasort.results.journal import Entry, Journal
from contrasort.results.writer import Destination
from contrasort.review.fields import OutOfStep, Request
from contrasort.verbs.analysis import facets_of
from contrasort.verbs.saved import Saved
from contrasort.verbs.sorter import Sorter
from contrasort.verbs.writing import save

logger = logging.getLogger(__name__)

EDITOR = Path(__file__).parent
State = dict[str, Any]


class Review(ABC):
    """The journal is the truth, and one thread keeps the model up with it, so an answer waits for no model.

    `_lock` guards whatever a request reads. Only `_learn` and `_save` run without it, and never together.
    """

    def __init__(self, folder: ResultsFolder) -> None:
        self._folder, self._journal = folder, folder.journal
        self._facets = facets_of(folder.rows, folder.settings)
        self._lock, self._ticks = threading.Condition(), count()
        self._learning = self._saving = self._closed = self._stuck = False
        self._saves, self._news, self._problem = 0, "", ""
        self._learner = threading.Thread(target=self._keep_learning, daemon=True)

    @abstractmethod
    def page(self) -> bytes:
        """The report, with editing turned on."""

    @abstractmethod
    def _entry(self, request: Request) -> Entry:
        """Check an answer, and give it in the form that the journal keeps."""

    @abstractmethod
    def _describe(self, entry: Entry) -> str:
        """What the answer does, as in "move 3 rows to Billing"."""

    @abstractmethod
    def _noticed(self, entry: Entry, *, undone: bool) -> None:
        """Take in, quickly, that the journal has gained or lost `entry`."""

    @abstractmethod
    def _behind(self) -> bool:
        """Whether there is something to learn."""

    @abstractmethod
    def _learn(self) -> None: ...

    @abstractmethod
    def _save(self) -> None:
        """Write the results, and take them as the new starting point."""

    @abstractmethod
    def _progress(self) -> State:
        """This kind's part of the state, with `unsaved`."""

    def _write(self, sorter: Sorter) -> None:
        """Replace the folder's results with those of `sorter`, which then goes on from them."""
        folder = self._folder
        out = folder.destination(
            Destination(folder.path, overwrite=True, identity="review", under_review=True)
        )
        sorter.record, sorter.parent = save(sorter, out).record, Saved.find(folder.path).as_parent
        with self._lock:
            self._journal = Journal(folder.path, folder.rows, sorter.record.answers, {})
            fresh: dict[str, Any] = {
                "changes": Changes(),
                "is_upgraded": False,
                "read": current_digests(folder.path),
            }
            self._folder = replace(folder, record=sorter.record, journal=self._journal, **fresh)

    def changes(self) -> State:
        """The parts of the page that learning alters."""
        return {}

    def thumbnail(self, row: int) -> bytes | None:
        return None

    def start(self) -> Self:
        if waiting := len(self._journal.entries):
            logger.info("Taking up %s from the last review.", counted(waiting, "unsaved answer"))
        self._learn()
        if waiting:
            self._news = f"Took up {counted(len(self._journal.entries), 'unsaved answer')} from last time."
        self._learner.start()
        return self

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify_all()
            self._lock.wait_for(lambda: not self._saving)
        self._learner.join()
        if waiting := len(self._journal.entries):
            logger.warning(
                "%s not in the model or the sheet yet. Nothing is lost: review %s again, and press Save.",
                counted(waiting, "answer is", "answers are"),
                self._folder.path,
            )
        else:
            self._journal.discard_if_empty()

    def state(self) -> State:
        """What the page shows. `tick` lets it drop a state that a later one has overtaken."""
        with self._lock:
            last = self._journal.entries[-1] if self._journal.entries else None
            return {
                "tick": next(self._ticks),
                "undo": last and {"id": last["id"], "words": self._describe(last)},
                "learning": self._learning or self._wants_to_learn(),
                "saving": self._saving,
                "saves": self._saves,
                "news": self._news,
                "problem": self._problem,
                **self._progress(),
            }

    def answer(self, request: Request) -> State:
        with self._lock:
            self._require_open()
            self._journal.add(self._entry(request))
            return self._changed(self._journal.entries[-1], undone=False)

    def undo(self, request: Request) -> State:
        """Take back the last answer. The request names it, so that no tab undoes one that it has not seen."""
        with self._lock:
            self._require_open()
            if not isinstance(request.get("id"), str):
                raise InputError("`id` must name the answer to undo.")
            if not self._journal.entries:
                raise OutOfStep("There is nothing to undo since the last Save.")
            last = self._journal.entries[-1]
            if last["id"] != request["id"]:
                raise OutOfStep("That is no longer the last answer, so nothing was undone. Look again.")
            self._journal.withdraw(last["id"])
            return self._changed(last, undone=True)

    def save(self) -> State:
        with self._lock:
            self._require_open()
            self._saving, self._problem = True, ""
            self._lock.wait_for(lambda: not self._learning)
        try:
            self._save()
            with self._lock:
                self._saves += 1
                self._news = "Saved the model, assignments.csv and report.html."
            logger.info("Saved %s.", self._folder.path)
        finally:
            with self._lock:
                self._saving = False
                self._lock.notify_all()
        return self.state()

    def _require_open(self) -> None:
        if self._saving or self._closed:
            raise OutOfStep("The review is being saved or stopped, so that was not taken. Try again shortly.")

    def _changed(self, entry: Entry, *, undone: bool) -> State:
        self._news = f"Undone: {self._describe(entry)}." if undone else ""
        self._problem, self._stuck = "", False
        self._noticed(entry, undone=undone)
        self._lock.notify_all()
        return self.state()

    def _wants_to_learn(self) -> bool:
        return not self._stuck and self._behind()

    def _keep_learning(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._closed or (not self._saving and self._wants_to_learn()))
                if self._closed:
                    return
                self._learning = True
            try:
                self._learn()
            except Exception as error:  # The answers are safe, and the next one is another try.
                with self._lock:
                    self._stuck = True
                    self._problem = f"Could not learn ({first_line(error)}). Your answers are kept."
                    logger.warning("%s", self._problem)
            finally:
                with self._lock:
                    self._learning = False
                    self._lock.notify_all()
