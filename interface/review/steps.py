"""Turns a page's request into a step of the journal, shows its effect at once, and puts it into words.

A request names groups by their keys, which never change, so a request that waited in a queue or came from a
stale tab cannot hit another group. A step names them as the model does.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import NONE, Taxonomy, end_points, read_path
from contrasort.files.tables import clean_text, parse_paths
from contrasort.files.tables.text import fold, label_key
from contrasort.report.contents import Contents
from contrasort.report.data import TaxonomyReport
from contrasort.report.lettering import counted, shorten
from contrasort.report.sorting import Sorting
from contrasort.results.answers import Label, label_of
from contrasort.results.journal import Entry, answers_in
from contrasort.steering.category_edits import by_name, check_path_head, read_category_edits
from contrasort.steering.requests import check_reshapable
from contrasort.trainers.clustering.seeds import MAX_NAME_LENGTH
from contrasort.verbs.sorter import Sorter

Request = Mapping[str, Any]
ACTIONS = ("answer", "skip", "rename", "merge", "split", "remove")
MAX_LABELS = MAX_DEPTH = 20


class OutOfStep(InputError):
    """The request is well formed, but the review has moved on since the page sent it."""


@dataclass(frozen=True)
class Rules:
    """What a folder's model and sheet allow.

    Attributes:
        usable: For each row, whether it has a text or an image.
        refusals: For each action that the model cannot take, the reason.
        several: Whether a row may have several labels.
        marks: What the sheet would read as a separator, if a category's name held it.
    """

    usable: Sequence[bool]
    refusals: Mapping[str, str]
    several: bool
    marks: Sequence[str]


def rules_of(contents: Contents, sorter: Sorter) -> Rules:
    config, coding, refusals = vars(sorter.estimator.model_.config), contents.report.coding, {}
    assert coding is not None
    is_hgclr = isinstance(contents.report, TaxonomyReport)
    try:
        (check_path_head if is_hgclr else check_reshapable)(config)
    except InputError as error:  # The papers' heads.
        refusals = dict.fromkeys(("merge", "split", "remove", "rename" if is_hgclr else "answer"), str(error))
    if contents.sorting.nested:
        refusals["split"] = "A category is split by answers: move some of its rows to a new category."
    marks = list(filter(None, (">", "|", *sorter.settings.marks.values())))
    return Rules([item is not None for item in coding.items], refusals, is_hgclr, marks)


def read_step(request: Request, sorting: Sorting, rules: Rules) -> Entry:
    """The journal's entry for `request`, given the `sorting` after all earlier steps."""
    if (action := request.get("do")) not in ACTIONS:
        raise InputError(f"`do` must be one of {', '.join(ACTIONS)}.")
    if action in rules.refusals:
        raise InputError(rules.refusals[action])
    reader = _Reader(sorting, rules)
    if action == "skip":
        return {"do": action, "rows": reader.rows(request.get("rows"))}
    if action == "answer":
        rows, labels = reader.rows(request.get("rows")), _as_list(request.get("labels"), "labels")
        if len(labels) not in (1, len(rows)):
            raise InputError("`labels` must hold one label for all the rows, or one for each.")
        return {
            "do": action,
            "rows": rows,
            "labels": list(map(reader.label, labels)) * (len(rows) // len(labels)),
        }
    groups = list(dict.fromkeys(map(reader.group, _as_list(request.get("groups"), "groups"))))
    if action in ("rename", "split") and len(groups) > 1:
        raise InputError(f"Only one group at a time can be given to {action}.")
    return {"do": action, "groups": groups, **getattr(reader, action)(groups, request.get("to"))}


def _as_list(value: object, field: str) -> list[Any]:
    if not (isinstance(value, list) and value):
        raise InputError(f"`{field}` must be a list that is not empty.")
    return value


class _Reader:
    def __init__(self, sorting: Sorting, rules: Rules) -> None:
        self.sorting, self.rules = sorting, rules
        self.name_of_key = {sorting.keys.of_name[name]: name for name in sorting.groups}
        self.spellings = {self._folded(name): name for name in sorting.groups}

    def _folded(self, name: str) -> object:
        return tuple(map(label_key, read_path(name))) if self.sorting.nested else fold(name)

    def rows(self, given: object) -> list[int]:
        rows, count = _as_list(given, "rows"), len(self.rules.usable)
        if not all(type(row) is int and 0 <= row < count for row in rows) or len(set(rows)) < len(rows):
            raise InputError(f"`rows` must be different rows, each from 0 to {count - 1}.")
        if not all(self.rules.usable[row] for row in rows):
            raise InputError("A blank or unreadable row can be in no group. Leave it out.")
        return rows

    def group(self, key: object) -> str:
        if type(key) is not int:
            raise InputError("A group must be given by its key, which is a number.")
        if key not in self.name_of_key:
            raise OutOfStep("That group has been merged or removed. Choose another.")
        return self.name_of_key[key]

    def label(self, given: object) -> Label:
        """From groups' keys, and from names, which may be new."""
        if not isinstance(given, list) or len(given) > MAX_LABELS:
            raise InputError("Each label must be a list of groups' keys or new names.")
        names = {self._named(own) if isinstance(own, str) else self.group(own) for own in given}
        if len(names) > 1 and not self.rules.several:
            raise InputError("A row can be in only one of these groups. Choose it.")
        if len(names) > 1 and NONE in names:
            raise InputError("“None of these” cannot stand beside a category. Choose one of the two.")
        return label_of(end_points(map(read_path, names))) if self.sorting.nested else tuple(names)

    def _named(self, typed: str) -> str:
        """The name in the spelling of an existing group, or of its parents, as far as there are any."""
        name = ""
        for part in self._parts(typed):
            name = f"{name} > {part}" if name else part
            name = self.spellings.get(self._folded(name), name)
        return name

    def _parts(self, typed: object) -> list[str]:
        if not isinstance(typed, str):
            raise InputError("`to` must be a name.")
        typed = typed.encode(errors="replace").decode()
        parts = list(map(clean_text, typed.replace("›", ">").split(">") if self.sorting.nested else [typed]))
        if len(parts) > MAX_DEPTH or not all(0 < len(part) <= MAX_NAME_LENGTH for part in parts):
            raise InputError(f"A name needs 1 to {MAX_NAME_LENGTH} characters.")
        if list(map(fold, parts)) in ([NONE], ["none of these"]):
            return [NONE]
        known = {read_path(name)[-1] for name in self.sorting.groups}
        for part in parts if self.sorting.nested else ():
            if part not in known and not self._can_be_written(part):
                raise InputError(f"The sheet could not hold “{part}” as one label. Choose a plainer name.")
        return parts

    def _can_be_written(self, name: str) -> bool:
        try:
            return not any(mark in name for mark in self.rules.marks) and parse_paths([name]) == [[(name,)]]
        except InputError:
            return False

    def rename(self, groups: list[str], typed: object) -> Entry:
        [old], name = groups, " > ".join(self._parts(typed))
        if NONE in (old, name):
            raise InputError(
                "“None of these” is kept for rows that fit no group. Choose another name or group."
            )
        if self.sorting.nested:
            return {"to": name, "renamed": self._category_edits(rename={old: name})}
        if self.spellings.get(fold(name), old) != old:
            raise InputError(f"Another cluster is called “{name}”. Choose another name, or merge them.")
        return {"to": name, "renamed": {old: name}}

    def merge(self, groups: list[str], key: object) -> Entry:
        if (into := self.group(key)) in groups:
            raise InputError("A group cannot be merged into itself.")
        if self.sorting.nested:
            return {"to": into, "renamed": self._category_edits(merge=[[into, *groups]])}
        return {"to": into, "renamed": self._leaving_two(dict.fromkeys(groups, into))}

    def remove(self, groups: list[str], _: object) -> Entry:
        nested = self.sorting.nested
        return {
            "renamed": self._category_edits(remove=groups)
            if nested
            else self._leaving_two(dict.fromkeys(groups))
        }

    def split(self, groups: list[str], _: object) -> Entry:
        if self.sorting.sizes[groups[0]] < 2:
            raise InputError(f"“{groups[0]}” is too small to split.")
        return {"renamed": {}}

    def _leaving_two(self, renamed: dict[str, Any]) -> dict[str, Any]:
        if len(self.sorting.groups) - len(renamed) < 2:
            raise InputError("That would leave fewer than two clusters. Keep another one.")
        return renamed

    def _category_edits(self, rename: Any = None, merge: Any = (), remove: Any = ()) -> dict[str, str | None]:
        tree = Taxonomy(map(read_path, self.sorting.groups))
        return by_name(read_category_edits(tree, rename or {}, merge, remove)[0])


def with_step(sorting: Sorting, entry: Entry) -> Sorting:
    """What is certain of a step before the model has learnt it. No other row follows yet."""
    first_key = entry.get("first_key", 0)
    if entry["do"] == "answer":
        return sorting.with_answers(answers_in([entry]), first_key=first_key)
    return sorting.after(entry["renamed"], first_key=first_key) if entry.get("renamed") else sorting


def quote(names: Sequence[str]) -> str:
    if list(names) == [NONE]:
        return "“None of these”"
    return "“{}”".format(shorten(" | ".join(name.replace(" > ", " › ") for name in names), 80))


def describe(entry: Entry, noun: str, *, past: bool = False) -> str:
    """As in "merge 2 groups into “Billing”", or in the `past`, "Merged …"."""
    action = entry["do"]
    if rows := entry.get("rows"):
        subject = f"{noun} {rows[0] + 1:,}" if len(rows) == 1 else counted(len(rows), noun)
    else:
        groups = entry["groups"]
        subject = quote(groups) if len(groups) == 1 else counted(len(groups), "group")
    labels = set(map(tuple, entry.get("labels", ())))
    if action == "answer" and labels == {()}:
        verbs, rest = ("clear", "Cleared"), f"your answer for {subject}"
    elif action == "answer" and len(labels) == 1:
        verbs, rest = ("put", "Put"), f"{subject} in {quote(*labels)}"
    elif action in ("rename", "merge"):
        link = "to" if action == "rename" else "into"
        verbs, rest = (action, f"{action.capitalize()}d"), f"{subject} {link} {quote([entry['to']])}"
    else:
        done = {"answer": "Answered", "skip": "Skipped", "split": "Split", "remove": "Removed"}[action]
        verbs, rest = (action, done), subject
    return f"{verbs[past]} {rest}"
