"""The review of a clustering: rows are moved, and clusters renamed, merged and split, all by name."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.files.tables.text import fold
from contrasort.report import ClusterReport
from contrasort.report.clusters import fixed_data, laid_out, regrouped_page
from contrasort.report.page import Page, counted, render
from contrasort.report.selection import encode_thumbnail
from contrasort.results.answers import written
from contrasort.results.folder import ResultsFolder
from contrasort.results.journal import Entry
from contrasort.review import fields
from contrasort.review.base import EDITOR, Review, State
from contrasort.review.fields import OutOfStep, Request
from contrasort.steering.requests import check_reshapable
from contrasort.verbs.cluster_sorter import ClusterSorter

logger = logging.getLogger(__name__)

KEPT_FOR_UNDO = 20  # Further back, the answers are learnt again from the last Save.


@dataclass(frozen=True)
class _Step:
    """An answer that was learnt, the sorter that it gave, and how many other rows it moved."""

    entry: Entry
    sorter: ClusterSorter | None
    news: str
    followed: int = 0


@dataclass(frozen=True)
class _Shown:
    """The clusters as the page has them.

    Attributes:
        keys: The ids of the answers that led here.
        naming: Changes whenever a name may have come to mean another cluster.
    """

    keys: list[str]
    version: int
    naming: int
    report: ClusterReport
    page: Page
    moved: list[int]
    followed: int


class ClusterReview(Review):
    def __init__(self, folder: ResultsFolder, sorter: ClusterSorter, check: int = 0) -> None:
        """With `check`, the page begins by asking for so many random checks."""
        super().__init__(folder)
        self._start, self._wanted_checks = sorter, check
        sorter.learn_sheet(folder)
        self._random_order, self._disputed = sorter.random_order(), sorter.disputed()
        report = sorter.report(self._facets)
        page, self._layout = laid_out(report)
        self._data = fixed_data(report, self._layout)
        self._steps: list[_Step] = []
        self._shown = _Shown([], 0, 0, report, page, [], 0)
        self._from_sheet = bool(folder.changes)
        if self._from_sheet:
            self._news = " ".join(["From the cells changed in assignments.csv:", *sorter.said])
            logger.info("%s", self._news)

    def page(self) -> bytes:
        shown = self._shown
        return render(replace(shown.page, data={**self._data, **_live_data(shown)}), editor=EDITOR)

    def changes(self) -> State:
        shown = self._shown
        return {**_live_data(shown), "html": render(replace(shown.page, data={}), editor=EDITOR).decode()}

    def thumbnail(self, row: int) -> bytes | None:
        report = self._shown.report
        image = report.thumbnail(row) if report.thumbnail and row < len(report.items) else None
        return None if image is None else encode_thumbnail(image)

    def _entry(self, request: Request) -> Entry:
        shown = self._shown
        entry: Entry = {"do": fields.action(request, "move", "rename", "merge", "split")}
        if entry["do"] == "move":
            entry["rows"] = fields.rows(request, len(shown.report.items))
            entry["new"] = request.get("new") is True
            if (shown.report.clusters[entry["rows"]] < 0).any():
                raise InputError("A blank or unreadable row can be in no cluster. Leave it out.")
            if request.get("check") is True:
                if entry["rows"] != [self._first_unanswered(self._random_order)]:
                    raise OutOfStep("That row is no longer the one to check. Look again.")
                entry["check"] = True
        else:
            entry["cluster"] = fields.text(request, "cluster")
        if entry["do"] != "split":
            entry["to"] = fields.text(request, "to")
        if entry["do"] == "rename" or entry.get("new"):
            entry["to"] = fields.new_name(entry["to"])
        if entry["do"] != "rename":
            check_reshapable(vars(self._start.estimator.model_.config))
        waiting = [own for own in self._journal.entries if own["id"] not in shown.keys]
        if request.get("naming", shown.naming) != shown.naming or any(
            own["do"] == "merge" for own in waiting
        ):
            raise OutOfStep("The clusters have just changed, so that was not taken. Look again.")
        if not waiting:  # Otherwise the names are checked when its turn comes.
            _check(entry, list(shown.report.names), shown.report.clusters)
        return entry

    def _first_unanswered(self, rows: list[int]) -> int | None:
        moved = {row for entry in self._journal.entries for row in entry.get("rows", ())}
        return next((row for row in rows if row not in moved), None)

    def _question(self, rows: list[int]) -> State | None:
        if (row := self._first_unanswered(rows)) is None:
            return None
        report = self._shown.report
        return {
            "row": row,
            "text": report.items[row][: fields.TEXT_LENGTH],
            "group": report.names[report.clusters[row]],
        }

    def _describe(self, entry: Entry) -> str:
        if entry["do"] == "move":
            return f"move {counted(len(entry['rows']), self._noun)} to “{entry['to']}”"
        ending = {"rename": " to “{}”", "merge": " into “{}”", "split": ""}[entry["do"]]
        return f"{entry['do']} “{entry['cluster']}”{ending.format(entry.get('to'))}"

    @property
    def _noun(self) -> str:
        return str(self._shown.page.context["noun"])

    def _noticed(self, entry: Entry, *, undone: bool) -> None:
        if not undone:
            self._news = f"Taken: {self._describe(entry)}. Learning…"

    def _behind(self) -> bool:
        return [entry["id"] for entry in self._journal.entries] != self._shown.keys

    def _learn(self) -> None:
        with self._lock:
            entries = list(self._journal.entries)
        same = 0
        while same < min(len(entries), len(self._steps)) and self._steps[same].entry is entries[same]:
            same += 1
        steps = self._steps[:same] if same and self._steps[same - 1].sorter else []
        refused: list[tuple[Entry, InputError]] = []
        for entry in entries[len(steps) :]:
            try:
                steps.append(self._apply(self._latest(steps), entry))
            except InputError as error:
                refused.append((entry, error))
            if len(steps) > KEPT_FOR_UNDO:
                steps[-KEPT_FOR_UNDO - 1] = replace(steps[-KEPT_FOR_UNDO - 1], sorter=None)
        shown = self._show(steps)
        with self._lock:
            for entry, cause in refused:
                self._journal.withdraw(entry["id"])
                self._news, self._problem = "", f"Could not {self._describe(entry)}. {cause}"
                logger.warning("%s", self._problem)
            self._steps, self._shown = steps, shown
            if len(steps) > same and not self._behind():
                self._news = steps[-1].news

    def _latest(self, steps: list[_Step]) -> ClusterSorter:
        sorter = steps[-1].sorter if steps else self._start
        assert sorter is not None
        return sorter

    def _apply(self, before: ClusterSorter, entry: Entry) -> _Step:
        _check(entry, before.names, before.estimator.labels_)
        after = before.copy()
        after.apply(entry)
        if entry["do"] == "split":
            halves = (after.names[cluster] for cluster in (before.find(entry["cluster"]), -1))
            return _Step(entry, after, "Split “{}” into “{}” and “{}”.".format(entry["cluster"], *halves))
        if entry.get("check") and entry["to"] == before.names[before.estimator.labels_[entry["rows"][0]]]:
            return _Step(entry, after, f"Confirmed “{entry['to']}”.")
        verb, rest = self._describe(entry).split(" ", 1)
        done = f"{verb.capitalize()}d {rest}"
        if entry["do"] != "move":
            return _Step(entry, after, f"{done}.")
        old = np.array([*(after.estimator.renamed_.get(name, name) for name in before.names), ""])
        moved = old[before.estimator.labels_] != np.array([*after.names, ""])[after.estimator.labels_]
        followed = int(np.delete(moved, entry["rows"]).sum())
        others = counted(followed, f"similar {self._noun}") if followed else "no others"
        return _Step(entry, after, f"{done}, and {others} followed.", followed)

    def _show(self, steps: list[_Step]) -> _Shown:
        old, keys = self._shown, [step.entry["id"] for step in steps]
        if keys == old.keys:
            return old
        report = self._latest(steps).report(self._facets)
        naming = old.naming + (list(report.names[: len(old.report.names)]) != list(old.report.names))
        moved = sorted({row for step in steps for row in step.entry.get("rows", ())})
        page, followed = regrouped_page(report, self._layout), sum(step.followed for step in steps)
        return _Shown(keys, old.version + 1, naming, report, page, moved, followed)

    def _save(self) -> None:
        self._learn()
        sorter, checks = self._latest(self._steps), self._journal.answered_checks
        self._write(sorter)
        with self._lock:
            self._random_order, self._wanted_checks = (
                sorter.random_order(),
                max(0, self._wanted_checks - checks),
            )
            self._start, self._steps, self._from_sheet, self._disputed = sorter, [], False, sorter.disputed()
            self._shown = replace(self._shown, keys=[], version=self._shown.version + 1, moved=[], followed=0)

    def _progress(self) -> State:
        shown, answers = self._shown, len(self._journal.entries)
        if disputed := self._question(self._disputed):
            reply = self._latest(self._steps).record.replies.get(self._start.rows.ids[disputed["row"]])
            disputed["teacher"] = written(reply.label) if reply else ""
        return {
            "question": self._question(self._random_order),
            "disputed": disputed,
            "checks": self._journal.answered_checks,
            "wantedChecks": self._wanted_checks,
            "answers": answers,
            "unsaved": bool(answers) or self._from_sheet,
            "version": shown.version,
            "moved": len(shown.moved),
            "followed": shown.followed,
        }


def _live_data(shown: _Shown) -> State:
    return {**shown.page.data, "version": shown.version, "naming": shown.naming, "moved": shown.moved}


def _find(name: str, names: list[str]) -> int:
    for spelling in (str, fold):
        if spelling(name) in (spelt := list(map(spelling, names))):
            return spelt.index(spelling(name))
    raise OutOfStep(f"No cluster is called “{name[:200]}”. It may have been renamed or merged.")


def _check(entry: Entry, names: list[str], labels: np.ndarray) -> None:
    """What `edit` would refuse by id is refused here by name."""
    if entry["do"] == "move":
        if not entry["new"]:
            _find(entry["to"], names)
        return
    cluster = _find(entry["cluster"], names)
    if entry["do"] == "split" and (labels == cluster).sum() < 2:
        raise InputError(f"“{names[cluster]}” is too small to split.")
    others = [fold(name) for key, name in enumerate(names) if key != cluster]
    if entry["do"] == "rename" and fold(entry["to"]) in others:
        raise InputError(f"Another cluster is called “{entry['to']}”. Choose another name, or merge them.")
    if entry["do"] == "merge" and (_find(entry["to"], names) == cluster or len(names) <= 2):
        raise InputError("A merge needs two different clusters, and must leave at least two.")
