"""Turns the cells that a person has changed in a sheet into answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, end_points, read_path, with_ancestors
from contrasort.files.labelled import CHECK, as_id, read_some_paths
from contrasort.files.tables.text import SHEET_ERRORS, is_no_label, label_key, quoted
from contrasort.results.answers import YOUR_ANSWER, Label, follow, label_of, written
from contrasort.results.record import Record
from contrasort.results.settings import Settings
from contrasort.results.sheet import GUESSES, Sheet, label_column
from contrasort.results.spelling import Groups, may_have_become

TICKS = ("ok", "✓", "✔", "✅")
_NONE_OF_THESE = (NONE, "none", "none of these", "none of the above")
_VERDICTS = ("yes", "no", "y", "n", "x", "?", "right", "wrong", "correct", "incorrect", "done")


@dataclass(frozen=True)
class Changes:
    """What a sheet's changed cells ask for.

    Attributes:
        answers: By row id. An empty label withdraws the answer.
        rename: Old name to new, for clusters that were renamed in the sheet. Several may get the same name.
    """

    answers: dict[str, Label] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.answers or self.rename)


def find_changes(sheet: Sheet, record: Record, settings: Settings, groups: Iterable[str]) -> Changes:
    """Diff the editable cells against what was written. `groups` are the model's current groups."""
    reader = _Reader(sheet, record, settings, list(groups))
    rename, answers = reader.renames(), {}
    for row in reader.changed_rows():
        label = reader.answer(row, rename)
        if label is not None and list(label) != sheet.version.taken.get(sheet.ids[row]):
            answers[sheet.ids[row]] = label
    now = {old: sheet.version.renamed.get(old, old) for old in rename}
    return Changes(answers, {name: rename[old] for old, name in now.items() if name and name != rename[old]})


class _Reader:
    def __init__(self, sheet: Sheet, record: Record, settings: Settings, names: list[str]) -> None:
        self.sheet, self.version, self.place = sheet, sheet.version, sheet.table.place
        self.settings, self.of_clusters = settings, settings.kind == "clusters"
        watched = [name for name in sheet.cells if name in self.version.cells and name != "ask"]
        self.changed = {name: self._changed(name) for name in dict.fromkeys([*watched, YOUR_ANSWER])}
        self.guess = "cluster_name" if self.of_clusters else "label"
        shown = {part for cell in self._cells(YOUR_ANSWER, self.guess) for part in self._parts(cell)}
        was = {self.version.cell(name, at) for name in (YOUR_ANSWER, self.guess) for at in sheet.places}
        was = {part for cell in was for part in self._parts(cell)}
        answered = {name for answer in record.answers.values() for name in answer.label}
        known = [*names, *sorted({*was, *answered, *record.categories})]
        if not self.of_clusters:
            known += label_of(with_ancestors(map(read_path, known)))
        self.groups = Groups(known, was - shown, None if self.of_clusters else record.codes)
        # If confidences differ even in unedited rows, another run wrote this sheet.
        edited = set().union(*self.changed.values())
        self.is_foreign = any(
            sheet.has_other_confidence(row) for row in range(len(sheet.ids)) if row not in edited
        )
        self._require_columns(record)
        self.labels = self._own_labels(record)
        typed = {self.sheet.cells[YOUR_ANSWER][row] for row in self.changed[YOUR_ANSWER]}
        numbers = {cell for cell in (*typed, *names) if cell.isdecimal()}
        ids = set(map(str, range(len(self.version.names))))
        self.numbers_are_ids = len(numbers - ids) <= 1 and numbers.isdisjoint(names)

    def _cells(self, *names: str) -> set[str]:
        return {cell for name in names for cell in self.sheet.cells.get(name, ())}

    def _parts(self, cell: str) -> list[str]:
        if self.of_clusters:
            return [cell] * bool(cell)
        mark = self.settings.label_separator if "|" not in cell else None
        return list(filter(None, map(str.strip, cell.split(mark or "|"))))

    def _changed(self, name: str) -> set[int]:
        cells = {
            row: (self.sheet.was(name, row), cell) for row, cell in enumerate(self.sheet.cells.get(name, ()))
        }
        # Saving can turn one name into another ("01" into "1"), but not if some cell still has the old form.
        intact = {old for old, new in cells.values() if old == new}
        names = {old for old, _ in cells.values()}
        return {
            row
            for row, (old, new) in cells.items()
            if old != new and (not may_have_become(old, new) or (old in intact and new in names))
        }

    def _require_columns(self, record: Record) -> None:
        """Refuse what looks like a renamed answer column, which would be mistaken for user data."""
        missing = [name for name in (YOUR_ANSWER, self.guess) if name not in self.sheet.cells]
        table = self.sheet.table
        for name in (
            set(table.columns) - set(record.own_columns.values())
            if missing and not self.sheet.is_asked_file
            else ()
        ):
            if name not in self.settings.labels and any(cell in self.groups for cell in table.column(name)):
                raise InputError(
                    f"{table.name} has no column `{missing[0]}`, and a new one called {name!r} that names "
                    f"groups. If it is the same, call it `{missing[0]}` again; otherwise delete it."
                )

    def _own_labels(self, record: Record) -> dict[int, Label]:
        """Answers typed into the user's label columns (`--labels` or `--known`), by row."""
        names = [name for name in self.settings.labels if label_column(name) in self.changed]
        rows = set().union(*(self.changed[label_column(name)] for name in names))
        if not rows or self.of_clusters:
            cells = {row: self.sheet.cells[label_column(names[0])][row] for row in rows}
            return {
                row: (self.groups.find(own, self.place(row)),)
                for row, own in cells.items()
                if own in self.groups or not is_no_label(own)
            }
        paths = read_some_paths(self.sheet.table, names, self.settings.marks, record.taxonomy())
        return {row: self._label(written(label_of(paths[row])), row) for row in rows if paths[row]}

    def changed_rows(self) -> list[int]:
        return sorted(set().union(*self.changed.values()))

    def _was(self, name: str, row: int) -> Label:
        cell = self.sheet.was(name, row)
        return tuple(filter(None, [cell] if self.of_clusters else cell.split(" | ")))

    def _label(self, cell: str, row: int, column: str = "") -> Label:
        if cell in SHEET_ERRORS:
            raise InputError(f"The answer in {self.place(row)} is {cell}, a spreadsheet's error. Correct it.")
        if cell not in self.groups and label_key(cell) in TICKS and self._was(self.guess, row):
            return self._was("suggestion", row) or self._was(self.guess, row)
        if cell not in self.groups and label_key(cell) in _VERDICTS:
            raise InputError(
                f"The answer {cell!r} in {self.place(row)} names no group. Type the group's name, or `ok` to "
                f'confirm the one that is shown. To open a group of that name, type "{cell}" with the marks.'
            )
        is_id = column == "cluster" and as_id(cell) is not None
        if cell not in self.groups and is_no_label(cell) and not is_id:
            return ()
        if cell not in self.groups and label_key(cell) in _NONE_OF_THESE:
            return (NONE,)
        if not self.of_clusters:
            names = [self.groups.find(part, self.place(row)) for part in self._parts(cell)]
            if NONE in names and len(set(names)) > 1:
                raise InputError(f"The answer in {self.place(row)} has {NONE} beside a category. Keep one.")
            return label_of(end_points(map(read_path, names)))
        is_id = column == "cluster" or (
            cell not in self.groups and (column != YOUR_ANSWER or self.numbers_are_ids)
        )
        if column and is_id and (number := as_id(cell)) is not None:
            return self._cluster(number, row)
        if cell not in self.groups and "|" in cell and all(part in self.groups for part in cell.split("|")):
            raise InputError(
                f"The answer in {self.place(row)} names several clusters. A row is in one: choose it."
            )
        return (self.groups.find(cell, self.place(row)),)

    def _cluster(self, number: int, row: int) -> Label:
        names = self.version.names
        if 0 <= number < len(names):
            return (names[number],)
        if number == -1:
            raise InputError(
                f"The cluster in {self.place(row)} is -1, which only blank rows have. Give an id, or a name "
                "such as Other."
            )
        if (
            row in self.changed.get("cluster_name", ())
            and as_id(self.sheet.cells["cluster_name"][row]) is None
        ):
            return ()  # The next free id, typed beside a new name.
        raise InputError(
            f"There is no cluster {number}, which {self.place(row)} gives. The ids are 0 to "
            f"{len(names) - 1}. "
            f'To open a cluster, type a new name, or a number in quotation marks, as in "{number}".'
        )

    def renames(self) -> dict[str, str]:
        """A cluster is renamed if no row keeps its name, and most (at least two) share a new one."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        changed = self.changed.get("cluster_name") if self.of_clusters and not self.is_foreign else None
        for row, cell in enumerate(self.sheet.cells["cluster_name"] if changed else ()):
            for home in self._was("cluster_name", row):
                votes[home][cell if changed and row in changed and cell else home] += 1
        sizes = Counter(self.version.cell("cluster_name", at) for at in range(len(self.version.ids)) if votes)
        rename = {}
        for home, own in sorted(votes.items(), key=lambda pair: -sizes[pair[0]]):
            name, count = own.most_common(1)[0]
            is_new = name not in self.groups or self.version.renamed.get(home) == name
            if is_new and as_id(name) is None and not own[home] and count > max(1, sizes[home] / 2):
                rename[home] = self.groups.find(name, "the column `cluster_name`", may_be_close=True)
        return rename

    def answer(self, row: int, rename: dict[str, str]) -> Label | None:
        """The row's new answer, under current group names. Empty if withdrawn; None if unchanged."""
        cells, said = self.sheet.cells, {}
        for name in (YOUR_ANSWER, *GUESSES, "suggestion"):
            if row in self.changed.get(name, ()) and cells[name][row] and self._is_typed(name, row):
                said[name] = self._label(cells[name][row], row, name)
        if said.get("cluster_name") == follow(self._was("cluster_name", row), rename):
            del said["cluster_name"]
        said |= {self.settings.labels[0]: self.labels[row]} if row in self.labels else {}
        before = follow(self._was(YOUR_ANSWER, row), rename)
        labels = {name: follow(label, rename) for name, label in said.items() if label}
        if len(set(labels.values())) > 1:
            claims = " but ".join(f"`{name}` says {written(label)!r}" for name, label in labels.items())
            raise InputError(f"In {self.place(row)}, {claims}. Make them agree, or clear one.")
        if (
            not (labels or before)
            and row in self.changed.get(CHECK, ())
            and cells[CHECK][row]
            and as_id(cells[CHECK][row]) is None
        ):
            raise InputError(
                f"`{CHECK}` numbers the random rows, so {cells[CHECK][row]!r} in {self.place(row)} is no "
                f"answer. Move it to `{YOUR_ANSWER}`."
            )
        if not labels:
            is_cleared = row in self.changed[YOUR_ANSWER] and not cells[YOUR_ANSWER][row]
            return () if is_cleared and not self.is_foreign else None
        [label] = set(labels.values())
        if self.sheet.was("cluster", row) == "-1" and self._is_blank(row):
            raise InputError(
                f"The row in {self.place(row)} is blank or unreadable, so it can be in no cluster. Clear "
                "what you typed there."
            )
        if not (now := follow(label, self.version.renamed)):
            raise InputError(
                f"The answer in {self.place(row)} is {quoted(label)}, which has since been removed. Give "
                "another, or type it in the folder's own sheet to open it again."
            )
        return None if label == before else now

    def _is_blank(self, row: int) -> bool:
        place, keys = self.sheet.places[row], self.sheet.keys
        return place is not None and (keys is None or keys[row] == self.version.keys[place])

    def _is_typed(self, name: str, row: int) -> bool:
        """Whether a person typed a changed cell, rather than a run that this folder has no record of."""
        if name == YOUR_ANSWER:
            return True
        is_unknown = self.sheet.places[row] is None and any(
            self.sheet.cells.get("confidence", ())[row : row + 1]
        )
        if not (is_unknown or (self.is_foreign and self.sheet.has_other_confidence(row))):
            return True
        if YOUR_ANSWER in self.sheet.cells and self.sheet.cells[YOUR_ANSWER][row]:
            return False
        raise InputError(
            f"This folder did not write {self.place(row)} as it is, so its `{name}` may be a model's guess "
            f"or your correction. Put any answer in `{YOUR_ANSWER}`, and clear that cell or delete its "
            "column."
        )
