"""Finds the saved model that a command starts from, and its results folder if any. Light to import."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import Method
from contrasort.files.disk import digest
from contrasort.files.images import ImageCollection
from contrasort.files.ownership import MODEL, RECORD, RUN, SHEET
from contrasort.files.tables import Table, iter_tables
from contrasort.files.vectors import is_array_file
from contrasort.inference.saving import locate_model
from contrasort.results.folder import ResultsFolder
from contrasort.results.record import Record, read_json
from contrasort.results.rows import ROW_ID, Rows, Source, read_rows
from contrasort.results.settings import Settings
from contrasort.results.sheet import column_called, ids_in, match_sheet, read_cells
from contrasort.results.writer import settle
from contrasort.runtime.console import silently

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Saved:
    """A model's config, read without loading the model.

    Attributes:
        source: A folder or a Hub id.
        model: Where the config is.
    """

    source: str
    revision: str | None
    model: Path
    config: dict[str, Any]
    method: Method

    @classmethod
    def find(cls, source: str | Path, revision: str | None = None) -> Self:
        path = Path(source).expanduser()
        settle(path.parent if path.name == MODEL else path)
        return cls(str(source), revision, *locate_model(source, revision=revision))

    @property
    def folder(self) -> Path | None:
        """The results folder that holds the model, if it has rows."""
        around = self.model.parent if self.model.name == MODEL else self.model.resolve().parent
        is_inside = self.model.resolve().name == MODEL and ResultsFolder.is_at(around, self.config)
        return around if is_inside else None

    @property
    def as_parent(self) -> dict[str, Any]:
        """This model's name and hash, for the card of a model derived from it."""
        is_local = Path(self.source).expanduser().is_dir()
        name = (self.folder or self.model).resolve().name if is_local else self.source
        return {"name": name, "sha256": digest(self.model / "model.safetensors")}

    def open(
        self, flags: Source | None = None, *, copy: str | None = None, images: str | None = None
    ) -> ResultsFolder:
        if self.folder is None:
            raise InputError(
                f"{self.source} has a model, but no rows. Give a folder that `contrasort cluster` or "
                "`contrasort train` wrote, or write one with `contrasort update`."
            )
        return ResultsFolder.open(
            self.folder, self.config, self._read_model, flags=flags, copy=copy, images=images
        )

    def _read_model(self, items: list[str] | ImageCollection) -> tuple[list[str], Mapping[int, str]]:
        estimator = self.load().assign(items)
        columns = estimator.fitted_columns()
        held = estimator.held_answers() if self.method.clusters else {}
        return columns.get("cluster_name") or columns["label"], held

    def load(self) -> Any:
        from contrasort.estimators.base import load_estimator

        return load_estimator(self.source, revision=self.revision)

    def require_apart(self, out: Path) -> None:
        if out.resolve().is_relative_to(self.model.resolve()):
            raise InputError(f"--out {out} is inside the model. Choose another place.")

    def vectors_for(self, source: Source) -> str | None:
        """The `--vectors` that suit the model: by default, the column that it was fitted on."""
        if not self.config.get("takes_vectors"):
            if source.vectors or is_array_file(source.path):
                raise InputError(
                    "This model has its own encoder, and takes no vectors. Give the items alone."
                )
            return None
        if not (source.vectors or self.config.get("vector_column") or is_array_file(source.path)):
            raise InputError(
                "This model sorts vectors. Give them with --vectors, from the same encoder as before."
            )
        return source.vectors or self.config.get("vector_column")

    def read_rows(
        self, source: Source, settings: Settings, *, named: Mapping[str, str | None]
    ) -> tuple[Rows, Settings]:
        """New rows, as the model reads them."""
        rows, settings = read_rows(
            replace(source, vectors=self.vectors_for(source)),
            settings,
            images=self.method.takes_images,
            named=named,
            trained_on=self.config.get("input_columns"),
        )
        return rows.cut(settings, self.config.get("answer_boilerplate")), settings


def peek(source: Source, column: str | None = None) -> Table | None:
    """Silently read the input as a table. None if it is not a table file, or lacks `column`."""
    if not Path(source.path).expanduser().is_file() or is_array_file(source.path):
        return None
    with silently(), suppress(InputError):
        start = next(iter_tables(source.path, chunk_rows=1, expect=[ROW_ID], **source.layout))
        if column is None or column_called(start, column):
            return read_cells(source.path, **source.layout)
    return None


def folder_of(source: Source) -> tuple[Saved, str | None] | None:
    """Find the results folder that `source` belongs to. Also returns `source`'s path if it is a sheet's copy.

    For a copy, search its own directory and the working directory, two levels deep.
    """
    path = Path(source.path).expanduser()
    if (own := _saved_at(path.parent if path.name == SHEET else path)) is not None:
        return own, None
    roots = dict.fromkeys(root.resolve() for root in (path.parent, Path.cwd()))
    near = [file.parent for root in roots for depth in range(3) for file in root.glob("*/" * depth + RECORD)]
    old = None if (path.parent / RUN).exists() else _saved_at(path.parent)  # Old formats have no row ids.
    if old and peek(source, "confidence") is not None:
        return old, source.path
    if not near or (table := peek(source, ROW_ID)) is None or not ids_in(table):
        return None
    ranks = {
        folder: rank for folder in dict.fromkeys(near) if (rank := _rank(table, folder, path)) is not None
    }
    if not ranks or (found := _saved_at(_as_typed(min(ranks, key=ranks.__getitem__)))) is None:
        return None
    logger.info(
        "%s is a copy of the sheet of %s, whose settings and answers carry on.", path.name, found.folder
    )
    return found, source.path


def _as_typed(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _saved_at(folder: Path) -> Saved | None:
    settle(folder)
    if not (
        (folder / MODEL / "config.json").is_file()
        and any((folder / name).is_file() for name in (SHEET, RECORD))
    ):
        return None
    saved = Saved.find(folder)
    return saved if saved.folder else None


def _rank(table: Table, folder: Path, file: Path) -> tuple[int, bool, float] | None:
    """Sort key for which folder wrote a sheet: fewest differences, then same directory, then newest."""
    with silently(), suppress(InputError, KeyError, TypeError):
        record = Record.from_json(read_json(folder / RECORD) or {})
        settings = Settings.from_json(read_json(folder / RUN) or {})
        is_other_kind = settings.kind == "categories" and "cluster_name" in set(table.columns) - set(
            record.own_columns
        )
        if ids_in(table) & set(record.versions[0].ids) and not is_other_kind:
            distance = match_sheet(table, record, settings).distance
            return distance, folder != file.parent.resolve(), -(folder / RECORD).stat().st_mtime
    return None
