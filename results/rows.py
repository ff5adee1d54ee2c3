"""The rows that are sorted: their cells, their texts or images, and an id for each."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.configuration.text_cleaning import as_typed
from contrasort.files.images import ImageCollection, holds_images, read_images
from contrasort.files.mentions import SOURCE_COLUMN, TEXT_COLUMN, by_mention, is_cut
from contrasort.files.tables import Table, clean_text
from contrasort.files.texts import read_texts
from contrasort.files.vectors import Vectors
from contrasort.results.settings import Settings, located

ROW_ID = "row_id"
# It starts with a letter, so no spreadsheet takes it for a number or a date.
ID_PATTERN = re.compile("r[a-z2-7]{10}")


def new_ids(table: Table) -> list[str]:
    """Ids that are stable across files: a hash of a row's cells and of how many equal rows precede it."""
    seen: Counter[bytes] = Counter()
    ids = []
    for cells in table.rows:
        content = "\0".join(map(clean_text, cells)).encode(errors="replace")
        seen[digest := hashlib.blake2b(content, digest_size=16).digest()] += 1
        ids.append(row_id(digest + b"%d" % seen[digest]))
    return ids


def row_id(content: bytes) -> str:
    return "r" + base64.b32encode(hashlib.blake2b(content).digest()[:10])[:10].decode().lower()


def row_keys(names: Sequence[str]) -> list[str]:
    """A short hash of each text, vector or image name, ignoring a spreadsheet's leading apostrophes."""
    plain = (
        getattr(name, "content", None) or clean_text(as_typed(name)).lstrip("'").encode(errors="replace")
        for name in names
    )
    return [hashlib.blake2b(name, digest_size=6).hexdigest() for name in plain]


@dataclass(frozen=True)
class Source:
    """An input, and the flags that say how to read it."""

    path: str
    text: str | None = None
    vectors: str | None = None
    layout: Mapping[str, Any] = field(default_factory=dict)

    def is_of_images(self) -> bool:
        """Whether it holds images, and no flag asks for its texts or vectors."""
        return not (self.text or self.vectors) and holds_images(self.path, split=self.layout.get("split"))


@dataclass(frozen=True, eq=False)
class Rows:
    """The user's columns, with each row's model input (a text or an image) and id."""

    table: Table
    items: list[str] | ImageCollection
    ids: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def names(self) -> Sequence[str]:
        """Each row's text, or its image's name."""
        return self.items if isinstance(self.items, list) else self.items.names

    @cached_property
    def name_column(self) -> str | None:
        """The column that holds the images' names."""
        named = (name for name in self.table.columns if set(self.table.column(name)) & set(self.names))
        return None if isinstance(self.items, list) else next(named, None)

    @property
    def sources(self) -> list[str] | None:
        """For sentences or clauses, the row that each was cut from."""
        return self.table.column(SOURCE_COLUMN) if is_cut(self.table) else None

    def column(self, name: str, option: str) -> list[str]:
        """The cells of a column that an `option` names. Images also have their `folder`."""
        if isinstance(self.items, list):
            return self.table.values(self.table.resolve([name], option=option)[0])
        return self.items.truth(name, option=option)

    def cut(self, settings: Settings, boilerplate: Sequence[str] | None) -> Self:
        """Split into one row per sentence or clause, if `settings.per` is set."""
        if not settings.per:
            return self
        if is_cut(self.table):
            return replace(self, items=self.table.texts([TEXT_COLUMN]))
        table = by_mention(self.table, settings.text, settings.per, frozenset(boilerplate or ()))
        return type(self)(table, table.texts([TEXT_COLUMN]), new_ids(table))


def read_rows(
    source: Source,
    settings: Settings,
    *,
    images: bool,
    named: Mapping[str, str | None] | None = None,
    trained_on: Sequence[str] | None = None,
    added: Sequence[str] = (),
) -> tuple[Rows, Settings]:
    """Read an input, and record in `settings` where its items are. Options are as for `iter_texts`."""
    if images:
        asked = {"prompt": settings.prompt, "per": settings.per, "vectors": source.vectors}
        if flag := next(filter(asked.get, asked), None):
            raise InputError(f"--{flag} is for texts, and these are images. Leave it out.")
        photos = read_images(source.path, split=(split := source.layout.get("split")))
        rows = Rows(photos.table, photos, new_ids(photos.table))
        return rows, replace(settings, images=located(source.path), split=split)
    found = read_texts(
        source.path,
        text=source.text,
        trained_on=trained_on,
        labels={option: spec for option, spec in (named or {}).items() if spec},
        added=added,
        vectors=source.vectors,
        **source.layout,
    )
    if settings.per and found.vectors:
        raise InputError("--per cuts texts, and a vector cannot be cut. Leave out one of the two.")
    vectors = [found.vectors.column, found.vectors.file] if found.vectors else None
    rows = Rows(found.table, found.texts, new_ids(found.table))
    return rows, replace(settings, text=found.columns, vectors=vectors)


def texts_of(table: Table, settings: Settings) -> list[str]:
    """The model's input for each row of a sheet that contrasort wrote."""
    texts = table.texts([TEXT_COLUMN] if settings.per else settings.text)
    return Vectors(*settings.vectors).attach(table, texts) if settings.vectors else texts


def images_of(
    table: Table, ids: Sequence[str], settings: Settings, name_column: str | None
) -> ImageCollection:
    """Each sheet row's image, found by row id or else by name. A missing image is None."""
    found = read_images(settings.images or "", split=settings.split)
    counts = Counter(found.names)
    by_id = {key: place for place, key in enumerate(new_ids(found.table))}
    by_name = {name: place for place, name in enumerate(found.names) if counts[name] == 1}
    names = table.column(name_column) if name_column in table.columns else [""] * len(table)
    places = [by_id.get(key, by_name.get(name)) for key, name in zip(ids, names, strict=True)]
    if places.count(None) == len(places):
        raise InputError(f"None of the images of {table.name} is in {settings.images}.")
    if places == list(range(len(found))):
        return replace(found, table=table)
    return replace(
        found,
        table=table,
        images=[None if place is None else found.images[place] for place in places],
        names=[name if at is None else found.names[at] for at, name in zip(places, names, strict=True)],
    )
