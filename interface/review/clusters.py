"""The review of a clustering: rows are moved, and clusters renamed, merged and split, all by name."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from contrasort.configuration.errors import InputError
from contrasort.estimators.clustering import Clusterer
from contrasort.files.tables.text import fold
from contrasort.report import ClusterReport
from contrasort.report.clusters import fixed_data, laid_out, regrouped_page
from contrasort.report.page import Page, counted, render
from contrasort.report.selection import encode_thumbnail
from contrasort.review import fields
from contrasort.review.base import EDITOR, Review, State
from contrasort.review.fields import OutOfStep, Request
from contrasort.review.folder import Folder
from contrasort.review.journal import Entry
from contrasort.review.serving import Clustered
from contrasort.steering.requests import check_reshapable

logger = logging.getLogger(__name__)

KEPT_FOR_UNDO = 20  # Further back, the answers are learnt again from the last Save.


@dataclass(frozen=True)
class _Step:
    """An answer that was learnt, the clusterer that it gave, and how many other rows it moved."""

    entry: Entry
    clusterer: Clusterer[Any] | None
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
    def __init__(self, folder: Folder, clustered: Clustered) -> None:
        self._clustered, self._start = clustered, clustered.clusterer
        report = self._report(self._start)
        super().__init__(folder, report.items)
        page, self._layout = laid_out(report)
        self._data = fixed_data(report, self._layout)
        self._steps: list[_Step] = []
        self._shown = _Shown([], 0, 0, report, page, [], 0)
        self._from_sheet = bool(clustered.changes)
        if self._from_sheet:
            self._news = " ".join(["From the cells changed in assignments.csv:", *clustered.changes])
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
        else:
            entry["cluster"] = fields.text(request, "cluster")
        if entry["do"] != "split":
            entry["to"] = fields.text(request, "to")
        if entry["do"] == "rename" or entry.get("new"):
            entry["to"] = fields.new_name(entry["to"])
        if entry["do"] != "rename":
            check_reshapable(vars(self._start.model_.config))
        waiting = [own for own in self._journal.entries if own["id"] not in shown.keys]
        if request.get("naming", shown.naming) != shown.naming or any(
            own["do"] == "merge" for own in waiting
        ):
            raise OutOfStep("The clusters have just changed, so that was not taken. Look again.")
        if not waiting:  # Otherwise the names are checked when its turn comes.
            _changes(entry, list(shown.report.names), shown.report.clusters)
        return entry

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
        steps = self._steps[:same] if same and self._steps[same - 1].clusterer else []
        refused: list[tuple[Entry, InputError]] = []
        for entry in entries[len(steps) :]:
            try:
                steps.append(self._apply(self._latest(steps), entry))
            except InputError as error:
                refused.append((entry, error))
            if len(steps) > KEPT_FOR_UNDO:
                steps[-KEPT_FOR_UNDO - 1] = replace(steps[-KEPT_FOR_UNDO - 1], clusterer=None)
        shown = self._show(steps)
        with self._lock:
            for entry, cause in refused:
                self._journal.withdraw(entry["id"])
                self._news, self._problem = "", f"Could not {self._describe(entry)}. {cause}"
                logger.warning("%s", self._problem)
            self._steps, self._shown = steps, shown
            if len(steps) > same and not self._behind():
                self._news = steps[-1].news

    def _latest(self, steps: list[_Step]) -> Clusterer[Any]:
        clusterer = steps[-1].clusterer if steps else self._start
        assert clusterer is not None
        return clusterer

    def _apply(self, before: Clusterer[Any], entry: Entry) -> _Step:
        names = before.cluster_names_
        after = before.copy().edit(**_changes(entry, names, before.labels_))
        if entry["do"] == "split":
            halves = (after.cluster_names_[cluster] for cluster in (_find(entry["cluster"], names), -1))
            return _Step(entry, after, "Split “{}” into “{}” and “{}”.".format(entry["cluster"], *halves))
        verb, rest = self._describe(entry).split(" ", 1)
        done = f"{verb.capitalize()}d {rest}"
        if entry["do"] != "move":
            return _Step(entry, after, f"{done}.")
        followed = int(np.delete(after.labels_ != before.labels_, entry["rows"]).sum())
        others = counted(followed, f"similar {self._noun}") if followed else "no others"
        return _Step(entry, after, f"{done}, and {others} followed.", followed)

    def _report(self, clusterer: Clusterer[Any]) -> ClusterReport:
        return clusterer.report(title=self._clustered.title, **self._clustered.report_options)

    def _show(self, steps: list[_Step]) -> _Shown:
        old, keys = self._shown, [step.entry["id"] for step in steps]
        if keys == old.keys:
            return old
        report = self._report(self._latest(steps))
        naming = old.naming + (list(report.names[: len(old.report.names)]) != list(old.report.names))
        moved = sorted({row for step in steps for row in step.entry.get("rows", ())})
        page, followed = regrouped_page(report, self._layout), sum(step.followed for step in steps)
        return _Shown(keys, old.version + 1, naming, report, page, moved, followed)

    def _save(self) -> None:
        self._learn()
        clusterer = self._latest(self._steps)
        with self._folder.saving(self._clustered.outputs) as results:
            self._clustered.write(clusterer, results)
        with self._lock:
            self._journal.clear()
            self._start, self._steps, self._from_sheet = clusterer, [], False
            self._shown = replace(self._shown, keys=[], version=self._shown.version + 1, moved=[], followed=0)

    def _progress(self) -> State:
        shown, answers = self._shown, len(self._journal.entries)
        return {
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


def _changes(entry: Entry, names: list[str], labels: np.ndarray) -> dict[str, Any]:
    """The arguments of `edit`. What it would refuse by id is refused here by name."""
    if entry["do"] == "move":
        return {
            "move": dict.fromkeys(entry["rows"], entry["to"] if entry["new"] else _find(entry["to"], names))
        }
    cluster = _find(entry["cluster"], names)
    if entry["do"] == "split":
        if (labels == cluster).sum() < 2:
            raise InputError(f"“{names[cluster]}” is too small to split.")
        return {"split": [cluster]}
    if entry["do"] == "rename":
        if any(fold(name) == fold(entry["to"]) for key, name in enumerate(names) if key != cluster):
            raise InputError(
                f"Another cluster is called “{entry['to']}”. Choose another name, or merge them."
            )
        return {"rename": {cluster: entry["to"]}}
    other = _find(entry["to"], names)
    if other == cluster or len(names) <= 2:
        raise InputError("A merge needs two different clusters, and must leave at least two.")
    return {"merge": [[cluster, other]], "rename": {other: names[other]}}
