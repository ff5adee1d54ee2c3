"""The review of a taxonomy: one row at a time is asked about, from a queue that learning renews."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, Path, Taxonomy, end_points, with_ancestors, write_paths
from contrasort.files.tables import parse_paths
from contrasort.files.tables.text import label_key
from contrasort.report.page import Page, render
from contrasort.report.taxonomy import taxonomy_page
from contrasort.results.checks import ONE_IN
from contrasort.results.folder import ResultsFolder
from contrasort.results.journal import Entry
from contrasort.review import fields
from contrasort.review.base import EDITOR, Review, State
from contrasort.review.fields import Request
from contrasort.steering.teacher.rounds import reply_paths
from contrasort.verbs.category_sorter import CategorySorter

if TYPE_CHECKING:
    from contrasort.trainers.teaching.tutor import Advice

ANSWERS_A_LESSON = 5
QUEUED = 25
LIKELIEST = 5
MAX_PATHS = MAX_DEPTH = 20


class TaxonomyReview(Review):
    def __init__(self, folder: ResultsFolder, sorter: CategorySorter, check: int = 0) -> None:
        """The first `check` rows are drawn at random, and then every fifth."""
        super().__init__(folder)
        self._sorter, self._texts, self._tutor = sorter, folder.rows.names, sorter.tutor()
        examples = sorter.examples()
        self._earlier = examples.paths[len(self._texts) :]
        self._replies = reply_paths(examples.texts, sorter.replies())
        sorter.assign()
        self._advice: Advice | None = None
        self._row: int | None = None
        self._is_check, self._first_checks, self._asked_before = False, check, -len(self._journal.entries)
        self._unlearnt, self._exhausted = 0, False
        self._skipped_before: set[int] = set()
        self._rest()

    def _rest(self) -> None:
        """Take what the folder holds as the state before any answer."""
        labels, taxonomy = self._sorter.sheet().paths, self._sorter.categories()
        self._given, self._tree = labels, taxonomy
        self._labelled = sum(map(bool, labels))
        self._spellings = {tuple(map(label_key, node)): node for node in taxonomy.nodes}
        page = taxonomy_page(self._sorter.report(self._facets))
        descriptions = {write_paths([node]): words for node, words in taxonomy.descriptions.items()}
        self._random_order, self._disputed = self._sorter.random_order(), self._sorter.disputed()
        self._page: Page = replace(
            page,
            data={**page.data, "categories": taxonomy.nodes, "descriptions": descriptions},
            context={**page.context, "several": any(len(end_points(paths)) > 1 for paths in labels)},
        )
        self._read_journal()

    def _read_journal(self) -> None:
        self._answers: dict[int, list[Path]] = {}
        self._skipped = set(self._skipped_before)
        for entry in self._journal.entries:
            if entry["do"] == "skip":
                self._skipped.update(entry["rows"])
            else:
                self._answers |= {row: list(map(tuple, entry["paths"])) for row in entry["rows"]}
        self._answered_texts = {self._texts[row] for row in self._answers}
        used = with_ancestors(path for paths in self._answers.values() for path in paths)
        self._added = sorted(node for node in used if node not in self._tree.index)

    def page(self) -> bytes:
        with self._lock:
            page = replace(self._page, data={**self._page.data, "saves": self._saves})
        return render(page, editor=EDITOR)

    def _entry(self, request: Request) -> Entry:
        action, rows = fields.action(request, "label", "skip"), fields.rows(request, len(self._given))
        if not all(self._texts[row] for row in rows):
            raise InputError("A blank row can have no category. Leave it out.")
        entry = {"do": action, "rows": rows, "check": self._is_check and rows == [self._row]}
        if action == "skip":
            return entry
        paths: Any = request.get("paths")
        if not (_is_list(paths, list, MAX_PATHS) and all(_is_list(path, str, MAX_DEPTH) for path in paths)):
            raise InputError('`paths` must be a list of categories, as in [["Home", "Kitchen"]].')
        paths = end_points(map(self._category, paths))
        if (NONE,) in paths and len(paths) > 1:
            raise InputError("“None of these” cannot stand beside a category. Choose one of the two.")
        return entry | {"paths": paths}

    def _category(self, names: list[str]) -> Path:
        """The path in the tree's own spelling, as far as the tree has it."""
        if tuple(names) in self._tree.index:
            return tuple(names)
        if list(map(label_key, names)) == [NONE]:
            return (NONE,)
        added = {tuple(map(label_key, node)): node for node in self._added}
        path: Path = ()
        for name in map(fields.new_name, names):
            key = tuple(map(label_key, (*path, name)))
            known = self._spellings.get(key) or added.get(key)
            if not known and not self._can_be_written(name):
                raise InputError(f"The sheet could not hold “{name}” as one label. Choose a plainer name.")
            path = known or (*path, name)
        return path

    def _can_be_written(self, name: str) -> bool:
        marks = filter(None, (">", "|", *self._sorter.settings.marks.values()))
        try:
            return not any(mark in name for mark in marks) and parse_paths([name]) == [[(name,)]]
        except InputError:
            return False

    def _describe(self, entry: Entry) -> str:
        row = f"row {entry['rows'][0] + 1:,}"
        return f"skip {row}" if entry["do"] == "skip" else f"put {row} in “{write_paths(entry['paths'])}”"

    def _noticed(self, entry: Entry, *, undone: bool) -> None:
        added = self._added
        self._read_journal()
        # A new category should be among the choices at once, and one that was undone should not.
        self._unlearnt += ANSWERS_A_LESSON if undone or added != self._added else 1
        if undone:
            self._row, self._is_check, self._exhausted = entry["rows"][0], bool(entry.get("check")), False
        else:
            words = self._describe(entry).replace("skip", "skipped", entry["do"] == "skip")
            self._news = f"{words[0].upper()}{words[1:]}."
        self._move_on()

    def _is_open(self, row: int) -> bool:
        return not (self._texts[row] in self._answered_texts or row in self._skipped or self._given[row])

    def _move_on(self) -> None:
        if self._row is None or not self._is_open(self._row):
            later = self._asked_before + len(self._journal.entries) - self._first_checks
            is_turn = self._advice is not None and (later < 0 or later % ONE_IN == ONE_IN - 1)
            self._row = next(filter(self._is_open, self._random_order if is_turn else ()), None)
            self._is_check = self._row is not None
            if self._row is None:
                chosen = [*self._disputed, *self._advice.chosen] if self._advice else []
                self._row = next(filter(self._is_open, chosen), None)

    def _behind(self) -> bool:
        idle = self._row is None and (self._unlearnt > 0 or not self._exhausted)
        return idle or self._unlearnt >= ANSWERS_A_LESSON

    def _taught(self) -> tuple[list[list[Path]], Taxonomy]:
        labels, tree = list(self._given), self._tree
        for row, paths in self._answers.items():
            labels[row] = paths
        return labels, Taxonomy(
            [*tree.nodes, *self._added], tree.codes, tree.descriptions
        ) if self._added else tree

    def _learn(self) -> None:
        with self._lock:
            (labels, tree), skipped, unlearnt = self._taught(), set(self._skipped), self._unlearnt
        advice = self._tutor.advise(
            [*labels, *self._earlier], tree, count=QUEUED, skip=skipped, replies=self._replies
        )
        with self._lock:
            self._advice, self._exhausted = advice, not advice.chosen
            self._unlearnt -= unlearnt
            self._move_on()

    def _save(self) -> None:
        record, asked = self._sorter.record, len(self._journal.entries)
        sorter = replace(
            self._sorter, said=[], record=replace(record, checks=self._journal.with_checks(record.checks))
        )
        sorter.learn(self._folder)
        self._write(sorter)
        with self._lock:
            self._sorter = sorter
            self._skipped_before = self._skipped
            self._asked_before += asked
            self._rest()

    def _progress(self) -> State:
        return {
            "answers": len(self._answers),
            "unsaved": bool(self._answers or self._folder.changes or self._folder.is_upgraded),
            "labelled": self._labelled + sum(not self._given[row] for row in self._answers),
            "rows": len(self._given),
            "added": self._added,
            "question": None if self._row is None else self._question(self._row),
            "checks": self._journal.answered_checks,
        }

    def _question(self, row: int) -> State:
        likeliest = self._advice.likeliest(row, LIKELIEST) if self._advice else []
        return {
            "row": row,
            "check": self._is_check,
            "text": self._texts[row][: fields.TEXT_LENGTH],
            "teacher": "" if self._is_check else write_paths(self._replies[row]),
            "likeliest": [
                {"path": path, "chance": round(chance, 3)}
                for path, chance in likeliest
                if path in self._tree.index or path in self._added
            ],
        }


def _is_list(value: object, kind: type, longest: int) -> bool:
    return isinstance(value, list) and 0 < len(value) <= longest and all(isinstance(v, kind) for v in value)
