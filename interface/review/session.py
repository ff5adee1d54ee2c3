"""One review of a folder: its steps, undo and redo, Save, and learning in the background."""

import logging
import threading
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError, first_line
from contrasort.report.layout import encode_image, lay_out
from contrasort.report.lettering import counted
from contrasort.report.page import render
from contrasort.report.sorting import by_place
from contrasort.results.changes import Changes
from contrasort.results.folder import ResultsFolder, current_digests
from contrasort.results.journal import Entry, Journal, batches
from contrasort.results.writer import Destination
from contrasort.review.learning import Snapshot
from contrasort.review.questions import Questions
from contrasort.review.steps import OutOfStep, Request, describe, quote, read_step, rules_of, with_step
from contrasort.runtime.console import QUIET_THREAD
from contrasort.verbs.analysis import facets_of
from contrasort.verbs.saved import Saved
from contrasort.verbs.sorter import Sorter
from contrasort.verbs.writing import save

logger = logging.getLogger(__name__)

KEPT_FOR_UNDO = 20  # To undo further back, the steps since the last Save are learnt again.
State = dict[str, Any]


class Review:
    """The journal is the truth. The page shows the last snapshot, with any later steps laid over it.

    So no request waits for the model, which one thread keeps up with the journal. `_lock` guards all that a
    request reads. Only learning and saving run without it, and never together.
    """

    def __init__(self, folder: ResultsFolder, sorter: Sorter, check: int = 0) -> None:
        """With `check`, the page begins by asking for so many random checks."""
        self._folder, self._facets = folder, facets_of(folder.rows, folder.settings)
        sorter.is_draft = True
        sorter.learn_sheet(folder)
        start = Snapshot.of(sorter, self._facets)
        self._snapshots, self._questions = [start], Questions(start)
        self._layout, self._rules = lay_out(start.contents, served=True), rules_of(start.contents, sorter)
        self._undone: list[Entry] = []
        self._changed_by: dict[int, tuple[int, object]] = {}  # By row: at which version, and from which tab.
        self._version, self._next_key = 0, 0
        self._lock = threading.Condition()
        self._learner = threading.Thread(target=self._keep_up, name=QUIET_THREAD, daemon=True)
        self._working = self._saving = self._closed = self._stuck = False
        self._news = self._problem = ""
        self._refresh()
        self._asked_checks, self._wanted_checks = check, self._checks() + check if check else 0
        if folder.changes:
            self._news = " ".join(["From the cells changed in assignments.csv:", *sorter.said])
            logger.info("%s", self._news)

    def start(self) -> Self:
        if waiting := len(self._entries):
            logger.info("Taking up %s from the last review.", counted(waiting, "unsaved step"))
            self._catch_up()
            self._news = f"Took up {counted(len(self._entries), 'unsaved step')} from last time."
        self._learner.start()
        return self

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._lock.notify_all()
            if self._working or self._saving:
                logger.info("Stopping, once the model has finished what it is doing.")
            self._lock.wait_for(lambda: not self._saving)
        self._learner.join()
        if waiting := len(self._entries):
            logger.warning(
                "%s not in the model or the sheet yet. Nothing is lost: review %s again, and press Save.",
                counted(waiting, "step is", "steps are"),
                self._folder.path,
            )
        else:
            self._folder.journal.discard_if_empty()

    @property
    def _entries(self) -> list[Entry]:
        return self._folder.journal.entries

    def _refresh(self, undone: Entry | None = None) -> None:
        """Work out what the page shows, after the journal or the snapshots have changed."""
        ids = [entry["id"] for entry in self._entries]
        valid = [own for own in self._snapshots if own.ids == ids[: len(own.ids)]]
        self._learnt = max(valid, key=lambda own: len(own.ids))
        self._waiting = self._entries[len(self._learnt.ids) :]
        self._sorting = self._learnt.sorting
        for entry in self._waiting:
            self._sorting = with_step(self._sorting, entry)
        self._next_key = max(self._next_key, self._sorting.keys.issued)
        self._questions.follow(self._sorting, self._entries, undone)
        self._version += 1

    def _checks(self) -> int:
        return self._learnt.checks + sum(
            own["do"] == "answer" and own.get("check", 0) for own in self._waiting
        )

    def page(self) -> bytes:
        overview = self.overview()
        first = {"overview": overview["of"], "opensAtChecks": self._checks() < self._wanted_checks}
        return render(self._layout, self.sorting() | first, overview["html"], editor=Path(__file__).parent)

    def sorting(self) -> State:
        with self._lock:
            sorting, learnt, waiting, version = self._sorting, self._learnt, self._waiting, self._version
        moved, rows = sorting.moved_since(learnt.sorting) if waiting else learnt.moved, self._layout.rows
        rules = {"refusals": self._rules.refusals, "several": self._rules.several}
        return {**sorting.to_json(rows), **rules, "moved": by_place(moved, rows), "version": version}

    def overview(self) -> State:
        learnt = self._learnt
        return {"html": learnt.overview, "of": learnt.number}

    def image(self, row: int, side: int) -> bytes | None:
        contents = self._learnt.contents
        image = contents.thumbnail(row) if contents.thumbnail and row < len(contents.items) else None
        return None if image is None else encode_image(image, side)

    def state(self, mode: str | None = None) -> State:
        """All that the page needs besides the rows. `mode` is "checks" or "improve", for Teach."""
        with self._lock:
            noun, figures = self._learnt.contents.noun, self._learnt.contents.report.figures
            assert figures is not None
            only_checks = mode == "checks" or (mode is None and self._checks() < self._wanted_checks)
            last = {"undo": self._entries[-1:], "redo": self._undone[-1:]}
            return {
                **{
                    key: {"id": own[0]["id"], "words": describe(own[0], noun)} if own else None
                    for key, own in last.items()
                },
                "version": self._version,
                "overview": self._learnt.number,
                "steps": len(self._entries),
                "unsaved": bool(self._entries or self._folder.changes or self._folder.is_upgraded),
                "learning": bool(self._waiting) and not self._stuck,
                "busy": self._working or self._has_work(),
                "saving": self._saving,
                "splitting": [
                    name for own in self._waiting if own["do"] == "split" for name in own["groups"]
                ],
                "news": self._news,
                "problem": self._problem,
                "mode": "checks" if only_checks else "improve",
                "questions": self._questions.upcoming(self._sorting, only_checks=only_checks),
                "recent": self._questions.recent(),
                "checks": self._checks(),
                "goal": self._asked_checks and [self._wanted_checks - self._checks(), self._asked_checks],
                "estimate": {
                    name: getattr(figures.estimate, name) for name in ("accuracy", "low", "high", "needed")
                },
            }

    def step(self, request: Request) -> None:
        """Take one step. A request for a row that was asked about has `asked`: "check" or "chosen"."""
        with self._lock:
            self._wait_for_save()
            entry = read_step(request, self._sorting, self._rules)
            self._require_seen(entry, request)
            if entry["do"] == "split" and any(
                own.get("groups") == entry["groups"] and own["do"] == "split" for own in self._waiting
            ):
                raise OutOfStep(f"{quote(entry['groups'])} is already being split.")
            if request.get("asked") or entry["do"] == "skip":
                if len(entry.get("rows", ())) != 1:
                    raise InputError("A question is about one row.")
                # Only the next row of the random order keeps the sample random.
                entry["check"] = request.get("asked") == "check" and entry["rows"] == [
                    self._questions.next_check()
                ]
            self._folder.journal.add(entry | {"first_key": self._next_key})
            self._next_key += entry["do"] == "split"  # The new half's, which nothing else may take.
            self._undone.clear()
            self._changed(entry, request, f"{describe(entry, self._learnt.contents.noun, past=True)}.")

    def _require_seen(self, entry: Entry, request: Request) -> None:
        """Refuse to overwrite an answer from another tab that this one had not yet shown."""
        seen = request.get("seen")
        for row in entry.get("rows", ()) if isinstance(seen, int) else ():
            version, tab = self._changed_by.get(row, (0, None))
            if version > seen and tab != request.get("tab") and self._sorting.answered[row]:  # type: ignore[operator]
                raise OutOfStep(
                    f"Another tab has just put {self._learnt.contents.noun} {row + 1:,} in "
                    f"{quote(self._sorting.label(row))}, so your answer here was not taken. You can "
                    "change it under Rows."
                )

    def undo(self, request: Request) -> None:
        """The request names the step, so that no tab undoes one that it has not seen."""
        with self._lock:
            self._wait_for_save()
            entry = _last(self._entries, request, "undo")
            self._folder.journal.withdraw(entry["id"])
            self._undone.append(entry)
            self._changed(
                entry, request, f"Undone: {describe(entry, self._learnt.contents.noun)}.", undone=True
            )

    def redo(self, request: Request) -> None:
        with self._lock:
            self._wait_for_save()
            entry = _last(self._undone, request, "redo")
            self._folder.journal.add(entry)
            self._undone.pop()
            self._changed(entry, request, f"Redone: {describe(entry, self._learnt.contents.noun)}.")

    def _changed(self, entry: Entry, request: Request, news: str, *, undone: bool = False) -> None:
        self._news, self._problem, self._stuck = news, "", False
        self._refresh(entry if undone else None)
        self._changed_by |= dict.fromkeys(entry.get("rows", ()), (self._version, request.get("tab")))
        self._lock.notify_all()

    def _wait_for_save(self) -> None:
        self._lock.wait_for(lambda: not self._saving)
        if self._closed:
            raise OutOfStep("The review is stopping, so that was not taken.")

    def save(self, _: Request) -> None:
        """Replace the folder's results, and go on from them. Steps that arrive meanwhile wait."""
        with self._lock:
            self._wait_for_save()
            self._saving, self._problem = True, ""
            self._lock.wait_for(lambda: not self._working)
        try:
            self._catch_up()
            self._write()
            logger.info("Saved %s.", self._folder.path)
        finally:
            with self._lock:
                self._saving = False
                self._lock.notify_all()

    def _write(self) -> None:
        folder, shown, sorter = self._folder, self._learnt, self._learnt.sorter.copy()
        sorter.finish()
        out = folder.destination(
            Destination(folder.path, overwrite=True, identity="review", under_review=True)
        )
        sorter.record, sorter.parent = save(sorter, out).record, Saved.find(folder.path).as_parent
        sorter.is_draft = True
        saved = Snapshot.of(sorter, self._facets)
        moved = saved.sorting.moved_since(shown.sorting)
        with self._lock:
            journal = Journal(folder.path, folder.rows, sorter.record.answers, {})
            fresh: State = {"changes": Changes(), "is_upgraded": False, "read": current_digests(folder.path)}
            self._folder = replace(folder, record=sorter.record, journal=journal, **fresh)
            self._snapshots, self._undone = [replace(saved, moved=moved)], []
            self._questions.mark_saved()
            self._refresh()
            self._news = "Saved the model, assignments.csv, shares.csv and report.html."
            self._news += f" The final training moved {counted(len(moved), shown.contents.noun)}." * bool(
                moved
            )

    def _has_work(self) -> bool:
        return not self._stuck and (bool(self._waiting) or self._questions.is_behind(self._learnt))

    def _keep_up(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._closed or (not self._saving and self._has_work()))
                if self._closed:
                    return
                self._working = True
            try:
                self._learn_next()
                self._prepare_questions()
            except Exception as error:  # The steps are safe in the journal, and the next one is another try.
                with self._lock:
                    self._stuck = True
                    self._problem = f"Could not learn ({first_line(error)}). Your answers are kept."
                    logger.error("%s", self._problem)
            finally:
                with self._lock:
                    self._working = False
                    self._lock.notify_all()

    def _catch_up(self) -> None:
        while self._waiting:
            self._learn_next()

    def _learn_next(self) -> None:
        """Learn the first waiting batch. A step that the model refuses is withdrawn, with the reason."""
        with self._lock:
            before, batch = self._learnt, next(batches(self._waiting), [])
        while batch:
            try:
                learnt = before.after(batch, self._facets)
            except InputError as error:
                if len(batch) == 1:
                    return self._withdraw(batch[0], error)
                batch = batch[: len(batch) // 2]  # This finds the step at fault, and keeps the others.
                continue
            with self._lock:
                self._snapshots = [self._snapshots[0], *self._snapshots[1:][1 - KEPT_FOR_UNDO :], learnt]
                self._refresh()
                if self._learnt is learnt and not self._waiting and not self._undone:
                    self._news = learnt.news
            break
        return None

    def _withdraw(self, entry: Entry, error: InputError) -> None:
        with self._lock:
            self._folder.journal.withdraw(entry["id"])
            self._news = ""
            self._problem = f"Could not {describe(entry, self._learnt.contents.noun)}. {error}"
            self._refresh()
        logger.error("%s", self._problem)

    def _prepare_questions(self) -> None:
        with self._lock:
            is_due = self._questions.is_behind(learnt := self._learnt) and not (self._saving or self._closed)
            # Changes of the groups come first. Answers do not, or a fast reader would empty the queue.
            if not is_due or any("groups" in entry for entry in self._waiting):
                return
            closed, checks, asked = self._questions.plan()
        prepared = self._questions.prepare(learnt, closed, checks)
        with self._lock:
            self._questions.adopt(learnt, asked, *prepared)


def _last(entries: list[Entry], request: Request, verb: str) -> Entry:
    if not isinstance(request.get("id"), str):
        raise InputError(f"`id` must name the step to {verb}.")
    if not entries:
        raise OutOfStep(f"There is nothing to {verb} since the last Save.")
    if entries[-1]["id"] != request["id"]:
        raise OutOfStep(
            f"Another tab has taken a step since, so there is something else to {verb}. Look again."
        )
    return entries[-1]
