"""Which groups there are and which rows are in them, in one form for clusters and for categories."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from contrasort.report.data import Level
from contrasort.report.lettering import shorten
from contrasort.results.answers import Label, Renamed, follow, with_parents
from contrasort.results.group_keys import GroupKeys
from contrasort.steering.share_estimates import Membership


def encode_labels(labels: Iterable[Label]) -> tuple[list[Label], np.ndarray]:
    """The distinct labels, and each row's index among them."""
    distinct: dict[Label, int] = {}
    codes = np.array([distinct.setdefault(label, len(distinct)) for label in labels], np.int64)
    return list(distinct), codes


@dataclass(frozen=True, eq=False, kw_only=True)
class Sorting:
    """It holds no model, so a review can apply a step to it at once, before the model has learnt that step.

    Attributes:
        groups: Their names. If `nested`, these are paths, and every parent is among them.
        labels, codes: The distinct labels, and each row's index among them. A row in no group has ().
        answered: (rows,); whether a person gave the label.
        replies: A teacher's label, by row.
        doubts: By row, what the model would say in place of an answer that it doubts.
        details: By group, what else the page shows of it: keywords, a description and scores.
        broader, finer: Other levels of the same rows, which are only for reading.
    """

    groups: Sequence[str]
    nested: bool
    keys: GroupKeys
    labels: Sequence[Label]
    codes: np.ndarray
    confidence: np.ndarray
    answered: np.ndarray
    replies: Mapping[int, Label] = field(default_factory=dict)
    doubts: Mapping[int, Label] = field(default_factory=dict)
    details: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    broader: Sequence[Level] = ()
    finer: Sequence[Level] = ()

    def label(self, row: int) -> Label:
        return self.labels[self.codes[row]]

    @cached_property
    def _groups_of_label(self) -> sparse.csr_matrix:
        return Membership(self.groups, nested=self.nested)(self.labels)

    def members(self) -> sparse.csr_matrix:
        """The 0/1 matrix of (rows, groups). A row is in its categories' parents too."""
        return self._groups_of_label[self.codes].astype(int)

    @cached_property
    def sizes(self) -> dict[str, int]:
        counts = np.bincount(self.codes, minlength=len(self.labels)) @ self._groups_of_label
        return dict(zip(self.groups, np.ravel(counts).astype(int).tolist(), strict=True))

    @cached_property
    def sorted_rows(self) -> np.ndarray:
        """(rows,); whether each is in any group."""
        return np.array(list(map(bool, self.labels)), bool)[self.codes]

    def with_parents(self, names: Iterable[str]) -> list[str]:
        return list(with_parents(names) if self.nested else dict.fromkeys(names))

    def with_answers(self, answers: Mapping[int, Label], *, first_key: int = 0) -> Self:
        """An unknown name opens a group. An empty label takes the answer back, but moves no row."""
        places = {label: at for at, label in enumerate(dict.fromkeys([*self.labels, *answers.values()]))}
        codes = np.array([places[label] for label in self.labels])[self.codes]
        answered = self.answered.copy()
        for row, label in answers.items():
            answered[row] = bool(label)
            codes[row] = places[label] if label else codes[row]
        named = self.with_parents(name for label in dict.fromkeys(answers.values()) for name in label)
        return replace(
            self,
            groups=list(dict.fromkeys([*self.groups, *named])),
            keys=self.keys.including(named, first=first_key),
            labels=list(places),
            codes=codes,
            answered=answered,
            doubts={row: label for row, label in self.doubts.items() if row not in answers},
        )

    def after(self, renamed: Renamed, *, first_key: int = 0) -> Self:
        """With groups renamed, merged and removed. A removed group's rows are left in none."""
        groups = self.with_parents(filter(None, (renamed.get(name, name) for name in self.groups)))
        labels = [follow(label, renamed) for label in self.labels]
        details = {new: self.details[old] for old, new in renamed.items() if new and old in self.details}
        return replace(
            self,
            groups=groups,
            keys=self.keys.after(renamed).including(groups, first=first_key),
            labels=labels,
            answered=self.answered & np.array(list(map(bool, labels)))[self.codes],
            replies={row: follow(label, renamed) for row, label in self.replies.items()},
            doubts={
                row: new
                for row, label in self.doubts.items()
                if (new := follow(label, renamed)) and new != labels[self.codes[row]]
            },
            details=details | {name: own for name, own in self.details.items() if name not in renamed},
        )

    def moved_since(self, before: "Sorting") -> dict[int, Label]:
        """The rows that are now in other groups, each with its label `before`. A new name moves no row."""
        numbers: dict[frozenset[int], int] = {}

        def numbered(sorting: Sorting) -> np.ndarray:
            keys = (frozenset(map(sorting.keys.of_name.__getitem__, label)) for label in sorting.labels)
            return np.array([numbers.setdefault(own, len(numbers)) for own in keys])[sorting.codes]

        return {row: before.label(row) for row in np.flatnonzero(numbered(self) != numbered(before)).tolist()}

    def to_json(self, rows: np.ndarray) -> dict[str, Any]:
        """What `assets/sorting.js` reads, for the listed `rows`, which are in order. Sizes count all rows."""
        place = {name: at for at, name in enumerate(self.groups)}
        groups = [
            {
                "key": self.keys.of_name[name],
                "name": name,
                "parent": place.get(name.rpartition(" > ")[0], -1) if self.nested else -1,
                "size": self.sizes[name],
                "isNew": self.keys.is_new(name),
                **self.details.get(name, {}),
            }
            for name in self.groups
        ]
        return {
            "groups": groups,
            "nested": self.nested,
            "base": int(self.sorted_rows.sum()),
            "labels": [[place[name] for name in label] for label in self.labels],
            "codes": self.codes[rows].tolist(),
            "confidence": np.floor(100 * self.confidence[rows] + 1e-4).astype(int).tolist(),
            "answered": np.flatnonzero(self.answered[rows]).tolist(),
            "replies": by_place(self.replies, rows),
            "doubts": by_place(self.doubts, rows),
            "broader": [_level_json(level, rows) for level in self.broader],
            "finer": [_level_json(level, rows) for level in self.finer],
        }


def by_place(labels: Mapping[int, Label], rows: np.ndarray) -> list[tuple[int, Label]]:
    """The `labels` of those rows that are listed, each with its place among the sorted `rows`."""
    given = np.fromiter(labels, np.int64, len(labels))
    listed = given[np.isin(given, rows)]
    places = zip(np.searchsorted(rows, listed).tolist(), listed.tolist(), strict=True)
    return [(place, labels[row]) for place, row in places if labels[row]]


def _level_json(level: Level, rows: np.ndarray) -> dict[str, Any]:
    codes = np.asarray(level.groups, dtype=int)
    sizes = np.bincount(codes[codes >= 0], minlength=len(level.names)).tolist()
    groups = [
        {"name": name, "size": size, "keywords": short_keywords(level.keywords[at]) if level.keywords else []}
        for at, (name, size) in enumerate(zip(level.names, sizes, strict=True))
    ]
    return {"title": level.title, "groups": groups, "codes": codes[rows].tolist()}


def short_keywords(keywords: Sequence[str]) -> list[str]:
    return [shorten(keyword, 60) for keyword in keywords]
