"""The rows of a folder that `cluster` wrote, with the corrections that a user has made in them."""

import argparse
import logging
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from contrasort.cli.inputs import Items
from contrasort.configuration.errors import InputError
from contrasort.files.assignments import Sheet, read_sheet, sheet_columns, text_columns
from contrasort.files.corrections import Corrections, check_copies, find_corrections, match_rows
from contrasort.files.images import ImageCollection, read_images
from contrasort.files.layout_flags import layout
from contrasort.files.tables.text import fold
from contrasort.files.vectors import Vectors
from contrasort.files.written import Written, image_keys, item_keys, name_column, row_keys

if TYPE_CHECKING:
    from contrasort.cli.saved_clusters import SavedClusters

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CorrectedRows:
    """Rows, if there are any; what their source is called; and corrections, by position in those rows."""

    items: Items | None = None
    source: str = ""
    corrections: Corrections = field(default_factory=Corrections)


def read_corrected_rows(
    saved: "SavedClusters", arguments: argparse.Namespace, *, alone: bool, optional: bool = False
) -> CorrectedRows:
    """The rows of any `input`, or else the folder's own.

    Args:
        alone: No other change is asked for. Only then do the corrections in a folder without a record count.
        optional: The command does not need the rows of such a folder.
    """
    source = vars(arguments).get("input")
    given = CorrectedRows(saved.read_items(arguments), source) if source else CorrectedRows()
    if (path := saved.assignments) is None:
        return given
    written = Written.read(path.parent)
    if written is not None or alone:
        return _Folder(saved, path, arguments, given).corrected(written)
    rows, differs = given, True
    try:
        folder = _Folder(saved, path, arguments, given)
        rows = folder.rows()
        differs = bool(folder.corrected(None).corrections) if rows.items else folder.contradicts_itself()
    except InputError:
        if rows.items is None and not (saved.of_images or optional):
            raise
    if differs:
        logger.warning(
            "%s differs from the model's answers, and those cells are left out. If they are corrections, "
            "first run `contrasort edit` with %sno other change.",
            path,
            "--input and " * saved.of_images,
        )
    return rows


def pending_corrections(saved: "SavedClusters", arguments: argparse.Namespace) -> CorrectedRows:
    """As `read_corrected_rows`, for a command whose flags describe another input."""
    own = {"quantize": vars(arguments).get("quantize", False), "namer": None, "text": None}
    return read_corrected_rows(saved, argparse.Namespace(**own), alone=False, optional=True)


class _Folder:
    """An assignments file, and the rows that were `given` in its place, if any."""

    def __init__(
        self, saved: "SavedClusters", path: Path, arguments: argparse.Namespace, given: CorrectedRows
    ) -> None:
        self.saved, self.path, self.arguments, self.given = saved, path, arguments, given
        where = {} if given.items else layout(arguments, elsewhere=True)
        self.sheet: Sheet = read_sheet(path, of_images=saved.of_images, **where)

    def rows(self) -> CorrectedRows:
        """The rows to sort, as yet without corrections. Images are not looked for."""
        if self.given.items or self.saved.of_images:
            return self.given
        return CorrectedRows(self._items(vars(self.arguments).get("text")), str(self.path))

    def corrected(self, written: Written | None) -> CorrectedRows:
        rows = self.rows()
        if written is None and rows.items is None:
            return rows
        keys, texts = self._keys(written, rows)
        if written is None:
            written, places = self._by_the_model(keys, texts), list[int | None](range(len(keys)))
        else:
            places = match_rows(self.sheet, keys, written)
        found = find_corrections(self.sheet, keys, written, places)
        if found and written.names != self.saved.names:
            raise InputError(
                f"The model beside {self.path} has changed since that was written, so its corrections may "
                "mean other clusters. Put the earlier model back, or move the file away."
            )
        if texts is not None:
            check_copies(self.sheet, texts, found.move)
        if not self.given.items and (gone := len(written.keys) - len(keys)) > 0:
            logger.info("%s rows were deleted from %s, and stay out.", f"{gone:,}", self.path.name)
        if rows.items is not None and rows is not self.given:
            self.sheet.table.announce(rows.items.columns or [])
            return replace(rows, corrections=found)
        keys = [
            key if place is None else written.keys[place] for key, place in zip(keys, places, strict=True)
        ]
        return self._into_given(found, keys) if self.given.items else self._with_images(found, keys, written)

    def contradicts_itself(self) -> bool:
        """Whether some row's id and name are of different clusters, which shows without the rows' items."""
        pairs = {("-1", ""), *((str(key), fold(name)) for key, name in enumerate(self.saved.names))}
        return (
            not {(key, fold(name)) for key, name in {*zip(self.sheet.ids, self.sheet.names, strict=True)}}
            <= pairs
        )

    def _items(self, text: str | None) -> Items:
        """The sheet's own texts, with any vectors from where the record says."""
        table, fitted = self.sheet.table, sheet_columns(self.saved.config)
        if not self.saved.config.get("takes_vectors"):
            columns = text_columns(table, text, fitted)
            return Items(table, table.texts(columns), columns=columns, per=self.saved.config.get("per"))
        written = Written.read(self.path.parent)
        vectors = Vectors(*written.vectors) if written and written.vectors else None
        if spec := vars(self.arguments).get("vectors") if not self.given.items or vectors is None else None:
            vectors = Vectors.find(spec, table, rows=len(table))[0]
        if vectors is None:
            raise InputError(f"Nothing says where the vectors of {self.path} are. Give them with --vectors.")
        columns = text_columns(table, text, fitted) if text or fitted else []
        values = vectors.attach(table, table.texts(columns))
        if vectors.file and written and set(written.keys).isdisjoint(row_keys(list(filter(None, values)))):
            raise InputError(f"{vectors.file} no longer holds the vectors of {self.path}. Put those back.")
        return Items(table, values, columns=columns, vectors=vectors)

    def _keys(self, written: Written | None, rows: CorrectedRows) -> tuple[list[str], list[str] | None]:
        """Each row's key, and its text, as the model read it."""
        table = self.sheet.table
        if not self.saved.of_images:
            texts = rows.items.values if rows.items and rows is not self.given else None
            if not isinstance(texts, list):
                texts = cast(list[str], self._items(None).values)
            return row_keys(texts), texts
        images = rows.items and rows.items.values
        column = name_column(images) if isinstance(images, ImageCollection) else None
        return image_keys(table, column if written is None else written.column), None

    def _by_the_model(self, keys: list[str], texts: list[str] | None) -> Written:
        """In place of a record, what the model says of the rows."""
        clusterer = self.saved.load(self.arguments, None)
        if texts is not None:
            return Written(keys, clusterer.assign(texts).labels_.tolist(), self.saved.names)
        assert self.given.items is not None
        labels = clusterer.assign(self.given.items.values).labels_.tolist()
        places = _places(keys, self.given.items.values)
        # Of an image that is gone, only the cells can tell.
        cells = (
            cell if cell.isdecimal() and int(cell) < len(self.saved.names) else "-1"
            for cell in self.sheet.ids
        )
        clusters = [
            int(cell) if place is None else labels[place] for place, cell in zip(places, cells, strict=True)
        ]
        return Written(keys, clusters, self.saved.names)

    def _into_given(self, found: Corrections, keys: list[str]) -> CorrectedRows:
        assert self.given.items is not None
        places = _places(keys, self.given.items.values)
        self._require(found, places, self.given.source)
        move = {place: to for row, to in found.move.items() if (place := places[row]) is not None}
        return replace(self.given, corrections=Corrections(move, found.rename))

    def _with_images(self, found: Corrections, keys: list[str], written: Written) -> CorrectedRows:
        """The file's rows, each with its image from where the record says that they were."""
        source, table = written.source or "", self.sheet.table
        try:
            images = read_images(source, split=written.split)
        except InputError as error:
            if found.move:
                raise InputError(
                    f"The corrections need the images, which are no longer at {source}. Give them to "
                    "`contrasort edit` with --input."
                ) from error
            return CorrectedRows(corrections=Corrections(rename=found.rename))
        places = _places(keys, images)
        self._require(found, places, source)
        if places.count(None) == len(places):
            return CorrectedRows(corrections=Corrections(rename=found.rename))
        if places != list(range(len(images))):
            cells = [""] * len(table) if written.column is None else table.column(written.column)
            images = replace(
                images,
                images=[None if place is None else images.images[place] for place in places],
                names=[
                    cell if place is None else images.names[place]
                    for place, cell in zip(places, cells, strict=True)
                ],
            )
        return CorrectedRows(Items(table, replace(images, table=table), split=written.split), source, found)

    def _require(self, found: Corrections, places: list[int | None], source: str) -> None:
        if missing := [row for row in found.move if places[row] is None]:
            raise InputError(
                f"The row corrected in {self.sheet.table.place(missing[0])} is not in {source}. Give an "
                "--input that has it, or undo that correction."
            )


def _places(keys: list[str], items: list[str] | ImageCollection) -> list[int | None]:
    """Where each of `keys` is among `items`. Images of one name match only if all are in the same order."""
    among = item_keys(items)
    if keys == among:
        return list(range(len(keys)))
    counts, any_copy = Counter(among), isinstance(items, list)
    position = {key: place for place, key in enumerate(among) if any_copy or counts[key] == 1}
    return [position.get(key) for key in keys]
