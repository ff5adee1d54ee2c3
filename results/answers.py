"""Answers: labels from a person or a teacher, and how they follow renamed groups."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from contrasort.configuration.taxonomy import Path, read_path, with_ancestors, write_paths
from contrasort.configuration.text_cleaning import as_typed, clean_texts
from contrasort.results.rows import Rows
from contrasort.results.settings import Settings

YOUR_ANSWER, TEACHER_ANSWER = "your_answer", "teacher_answer"
Label = tuple[str, ...]
"""A row's groups, sorted: a cluster's name, or category paths written as text."""
Renamed = Mapping[str, str | None]
"""Maps each old group name to its new name, or to None if the group was removed."""


@dataclass(frozen=True)
class Answer:
    """One row's label.

    Attributes:
        item: The row's text, vector or image location, kept so that the answer outlives a deleted row.
        source: Only a person's answer overrides the model. Labels from a model (such as a renamed cluster)
            or a teacher are only training data. A teacher's `label` is empty if its reply was invalid.
        checked: Whether the teacher was asked because the row is a random check.
    """

    label: Label
    item: Any
    source: Literal["person", "model", "teacher"] = "person"
    checked: bool = False

    @property
    def binds(self) -> bool:
        return self.source == "person"

    @property
    def paths(self) -> list[Path]:
        return list(map(read_path, self.label))

    @property
    def text(self) -> str:
        """The item as the model reads it, if that is a text or a vector."""
        if isinstance(self.item, str):
            return clean_texts([self.item])[0]
        from contrasort.configuration.own_vectors import OwnVector

        return OwnVector(self.item["text"], base64.b64decode(self.item["vector"]))


def label_of(paths: Iterable[Path]) -> Label:
    return tuple(write_paths([path]) for path in sorted(set(paths)))


def with_parents(names: Iterable[str]) -> Label:
    """Categories' written paths, together with those of all their ancestors. Sorted."""
    return label_of(with_ancestors(map(read_path, set(names))))


def written(label: Label) -> str:
    return " | ".join(label)


def reply_column(replies: Mapping[int, Answer], size: int) -> list[str]:
    return [written(replies[row].label) if row in replies else "" for row in range(size)]


def stored_text(text: str) -> Any:
    content = getattr(text, "content", None)
    return (
        as_typed(text)
        if content is None
        else {"text": str(text), "vector": base64.b64encode(content).decode()}
    )


def stored_item(rows: Rows, row: int, settings: Settings) -> Any:
    if settings.images:
        return {"images": settings.images, "split": settings.split, "text": rows.names[row]}
    return stored_text(rows.names[row])


def follow(label: Label, renamed: Renamed) -> Label:
    """Apply the renames to `label`. The result is empty if all its groups were removed."""
    return tuple(sorted(set(filter(None, (renamed.get(name, name) for name in label))), key=read_path))


def followed(answers: Mapping[str, Answer], renamed: Renamed) -> dict[str, Answer]:
    moved = {key: replace(answer, label=follow(answer.label, renamed)) for key, answer in answers.items()}
    return {key: answer for key, answer in moved.items() if answer.label or not answers[key].label}


def chained(first: Renamed, then: Renamed) -> dict[str, str | None]:
    """Compose two renamings: `first`, followed by `then`."""
    return {**then, **{old: new and then.get(new, new) for old, new in first.items()}}
