"""Texts labelled with paths through a taxonomy, and reading them from a table."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path, with_ancestors
from contrasort.files.tables import read_paths
from contrasort.files.texts import read_texts

SEPARATORS = ("label_separator", "level_separator")


@dataclass(frozen=True)
class Examples:
    """Texts with their paths. An unlabelled one has none.

    Attributes:
        places: Where the user finds each row, such as "line 12 of products.csv".
        tokens: Each text's token ids, once a model has read them.
    """

    texts: list[str] = field(default_factory=list)
    paths: list[list[Path]] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    tokens: list[list[int]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.texts)

    def __add__(self, other: "Examples") -> "Examples":
        return Examples(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def take(self, rows: Iterable[int]) -> "Examples":
        chosen = list(rows)
        return Examples(*([column[row] for row in chosen if column] for column in vars(self).values()))

    def distinct_rows(self) -> list[int]:
        """The first of each set of rows with the same text and the same paths."""
        first: dict[tuple[str, frozenset[Path]], int] = {}
        for row, (text, paths) in enumerate(zip(self.texts, self.paths, strict=True)):
            first.setdefault((text, frozenset(paths)), row)
        return list(first.values())

    def end_counts(self) -> Counter[Path]:
        return Counter(path for paths in self.paths for path in paths)

    def support(self) -> Counter[Path]:
        """How many rows are at or under each node."""
        return Counter(node for paths in self.paths for node in with_ancestors(paths))


@dataclass(frozen=True)
class Suspect:
    """A row that is probably mislabelled. `place` tells the reader where to find it."""

    place: str
    text: str
    given: Sequence[Path]
    suggested: Sequence[Path]
    confidence: float


def numbered(texts: Sequence[str], paths: Sequence[list[Path]], name: str) -> Examples:
    """Examples that have no file, whose places are their positions in `name`."""
    if len(texts) != len(paths):
        raise InputError(f"There are {len(texts):,} texts and {len(paths):,} labels. Give one label a text.")
    return Examples(list(texts), list(paths), [f"item {row} of {name}" for row in range(len(texts))])


def read_examples(
    source: str, *, labels: str, text: str | Sequence[str] | None, **options: Any
) -> tuple[Examples, list[str]]:
    """The rows of a file or Hub data set, each with a label, and the columns that their texts came from.

    Args:
        labels, text: Column names, as `--labels` and `--text` take them.
        **options: The separators of `read_paths`, and the layout of `iter_texts`.
    """
    marks = {name: options.pop(name, None) for name in SEPARATORS}
    found = read_texts(source, text=text, labels={"--labels": labels}, **options)
    table, columns = found.table, found.label_columns["--labels"]
    require_apart(found.columns, columns)
    places = [table.place(row) for row in range(len(table))]
    return Examples(found.texts, read_paths(table, columns, **marks), places), found.columns


def require_apart(text_columns: Sequence[str], label_columns: Sequence[str]) -> None:
    if shared := [column for column in text_columns if column in label_columns]:
        raise InputError(f"The column {shared[0]!r} is in both --text and --labels. Take it out of one.")
