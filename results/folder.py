"""Opens a results folder, with the answers that wait in its sheet, in copies of that, and in a review."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from contrasort.configuration.errors import InputError
from contrasort.configuration.methods import METHODS
from contrasort.files.disk import digest
from contrasort.files.images import ImageCollection
from contrasort.files.ownership import JOURNAL, MODEL, RECORD, RUN, SHEET, TABLES
from contrasort.files.tables import Table
from contrasort.files.tables.reading import is_hub_id
from contrasort.files.vectors import Vectors
from contrasort.results import upgrade
from contrasort.results.answers import Answer, Label, stored_item
from contrasort.results.changes import Changes, find_changes
from contrasort.results.checks import Checks
from contrasort.results.journal import Journal, answers_in, batches, with_checks
from contrasort.results.record import Record, damaged, read_json
from contrasort.results.rows import Rows, Source, images_of, row_keys, texts_of
from contrasort.results.settings import Settings, located
from contrasort.results.sheet import Sheet, ids_in, match_sheet, read_cells, with_headers
from contrasort.results.spelling import may_have_become
from contrasort.results.writer import Destination

logger = logging.getLogger(__name__)

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".ods")
_MOST_TAKEN = 200


class UnknownImages(InputError):
    """A folder of format 1 does not say where its images are."""


@dataclass(frozen=True, eq=False)
class ResultsFolder:
    """A folder's rows, settings and answers. Opening it changes nothing in it.

    Attributes:
        run: The facts of `run.json`.
        record: With the answers that were waiting in sheets, but not yet the journal's.
        changes: Those waiting answers, which the model has not learnt.
        missing: Why its images cannot be read, if they cannot.
        is_upgraded: Whether its record was rebuilt.
        read: The digests that its files had.
    """

    path: Path
    settings: Settings
    run: Mapping[str, Any]
    record: Record
    rows: Rows
    changes: Changes
    journal: Journal
    missing: InputError | None = None
    is_upgraded: bool = False
    read: Mapping[str, str | None] = field(default_factory=dict)

    @staticmethod
    def is_at(path: Path, config: Mapping[str, Any]) -> bool:
        """Whether `path` has rows, beside a model with this config. Format 1 kept none for a taxonomy."""
        has_record = (path / RECORD).is_file() or (path / RUN).is_file()
        return has_record or ((path / SHEET).is_file() and METHODS[config["model_type"]].clusters)

    @classmethod
    def open(
        cls,
        path: Path,
        config: Mapping[str, Any],
        read_model: upgrade.ReadModel,
        *,
        flags: Source | None = None,
        copy: str | None = None,
        images: str | None = None,
    ) -> Self:
        """Read the folder at `path`, whose model has this `config`.

        Args:
            flags: How to read the sheet, where that has changed.
            copy: A copy of the sheet to take answers from.
            images: Where its images are now.
        """
        flags = flags or Source("")
        read = current_digests(path)
        values, run = read_json(path / RECORD) or {}, read_json(path / RUN)
        try:
            settings = Settings.from_json(run) if run else upgrade.old_settings(config, values)
            record = Record.from_json(values) if "versions" in values else None
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise damaged(path / RECORD) from error
        if record and not run:
            raise damaged(path / RUN)
        settings = _with_images(settings, config, images, flags, path)
        files = _sheets(path, record, copy, flags.layout)
        own = next(iter(files.values()))
        settings = _with_columns(settings, own, record, flags)
        is_upgraded, groups = record is None, upgrade.group_names(config)
        if record is None:
            is_gone = settings.images and not (is_hub_id(settings.images) or Path(settings.images).exists())
            if is_gone and config.get("num_corrections"):  # Only the images show which rows those are.
                raise _moved(path, settings)
            record, settings = upgrade.rebuild_record(own, config, values, settings, read_model)
            record = replace(record, digests={SHEET: values.get("sheet")})
        elif settings.kind == "clusters" and record.versions[0].names != groups:
            raise InputError(
                f"The model in {path} is not the one that wrote its sheet. Put the earlier one back."
            )

        sheets = {}
        for file, table in files.items():
            is_as_written = digest(file) == record.digests.get(SHEET)
            known = replace(record, versions=record.versions[:1]) if is_as_written else record
            sheets[file] = match_sheet(table, known, settings)
        table, ids = _joined(sheets, copy)
        if gone := len(set(record.versions[0].ids) - set(ids)):
            logger.info(
                "%s rows were deleted from the sheet, and stay out. Their answers are kept.", f"{gone:,}"
            )
        rows, missing = _rows(table, ids, settings, record, path)
        record, changes, changed_at = _with_changes(record, sheets, rows, settings, groups)
        journal = Journal(path, rows, record.answers, changed_at)
        record = replace(record, checks=_with_checks(record.checks, ids, sheets.values(), journal))
        run = run or {"sources": [{"name": upgrade.source_name(path)}]}
        return cls(path, settings, run, record, rows, changes, journal, missing, is_upgraded, read)

    def require_items(self) -> None:
        if self.missing:
            raise self.missing

    def guesses(self) -> list[str]:
        """The group that each row was last written with."""
        version = self.record.versions[0]
        column, places = (
            "cluster_name" if version.names else "label",
            {key: at for at, key in enumerate(version.ids)},
        )
        return [version.cell(column, places.get(key)) for key in self.rows.ids]

    def with_journal(self) -> Self:
        """With the journal's answers and names taken in as the sheet's are. A split is left out."""
        record, answers = self.record, dict(self.changes.answers)
        for batch in batches(self.journal.entries):
            labels = answers_in(batch)
            record = with_answers(record.after(batch[0].get("renamed", {})), self.rows, self.settings, labels)
            answers |= {self.rows.ids[row]: label for row, label in labels.items()}
        return replace(self, record=record, changes=replace(self.changes, answers=answers))

    def destination(self, out: Destination) -> Destination:
        """`out`, which may be this folder. Then all that was read is known to be in the new results."""
        if out.path.resolve() != self.path.resolve():
            return out
        return replace(out, read=self.read, taken_in=[SHEET, RUN, *[JOURNAL] * self.journal.is_whole])


def current_digests(path: Path) -> dict[str, str | None]:
    """Of the files that must not change between reading a folder and writing it again."""
    return {name: digest(path / name) for name in (SHEET, RECORD, f"{MODEL}/config.json")}


def with_answers(record: Record, rows: Rows, settings: Settings, labels: Mapping[int, Label]) -> Record:
    """`record` with a person's answers for some rows, by position. An empty label takes one back."""
    given = {rows.ids[row]: Answer(label, stored_item(rows, row, settings)) for row, label in labels.items()}
    others = {key: answer for key, answer in record.answers.items() if key not in given}
    return replace(record, answers=others | {key: answer for key, answer in given.items() if answer.label})


def _with_checks(checks: Checks, ids: list[str], sheets: Iterable[Sheet], journal: Journal) -> Checks:
    """With those that were drawn for a single file, or in a review, which leave the folder as it is."""
    for sheet in sheets:
        if sheet.is_asked_file:
            checks = checks.with_drawn(ids, (sheet.ids[row] for row in sheet.checks))
    return with_checks(checks, journal.entries, ids).with_rows(ids)


def _with_images(
    settings: Settings, config: Mapping[str, Any], images: str | None, flags: Source, path: Path
) -> Settings:
    if images is not None:
        return replace(settings, images=located(images), split=flags.layout.get("split") or settings.split)
    if METHODS[config["model_type"]].takes_images and not settings.images:
        raise UnknownImages(f"{path} does not say where its images are. Give them with --input.")
    return settings


def _with_columns(settings: Settings, sheet: Table, record: Record | None, flags: Source) -> Settings:
    """The text and vectors are where they were, unless flags say otherwise or a header was retyped."""
    if settings.images:
        return settings
    added = set(record.added) - set(record.own_columns) if record else set()
    table = sheet.part([name for name in sheet.columns if name not in added])
    table = table.renamed(record.own_columns if record else {})
    if flags.vectors:
        found = Vectors.find(flags.vectors, table, rows=len(table))[0]
        settings = replace(settings, vectors=[found.column, found.file])
    if flags.text and not settings.per:
        names = record.own_columns if record else {}
        given = table.resolve([names.get(flags.text, flags.text)], option="--text")
        return replace(settings, text=given)
    if record and not settings.per and not set(settings.text) <= set(table.columns):
        new = [name for name in table.columns if name not in record.own_columns.values()]
        gone = [name for name in settings.text if name not in table.columns]
        if len(gone) != 1 or len(new) != 1:
            raise InputError(
                f"{sheet.name} no longer has the column {gone[0]!r}. Name the texts' with --text."
            )
        return replace(settings, text=[new[0] if name in gone else name for name in settings.text])
    return settings


def _sheets(
    path: Path, record: Record | None, copy: str | None, layout: Mapping[str, Any]
) -> dict[Path, Table]:
    """The folder's own sheet, any unread copies of it there, and the `copy` that was given."""
    given = Path(copy).expanduser() if copy else None
    found = {}
    if (path / SHEET).is_file():
        is_given = given is None or (given.exists() and given.samefile(path / SHEET))
        found[path / SHEET] = read_cells(
            path / SHEET, **{name: layout.get(name) for name in ("header", "encoding") if is_given}
        )
    for file, table in _copies_in(path, record):
        if not (given and given.exists() and file.samefile(given)):
            logger.info("%s is a copy of the sheet, so any answers in it count too.", file)
            found[file] = table
    if given and not (given.exists() and any(map(given.samefile, found))):
        found[given] = read_cells(given, **layout)
    if not found:
        raise InputError(f"{path} has no {SHEET}. Put it back, or give a copy of it with --input.")
    return {file: with_headers(table, record) for file, table in found.items()}


def _copies_in(path: Path, record: Record | None) -> Iterator[tuple[Path, Table]]:
    ids, taken = (set(record.versions[0].ids), record.taken) if record else (set(), [])
    for file in sorted(path.iterdir()):
        is_ours = file.name in (SHEET, *TABLES) or file.name.startswith((".", "~$"))
        if file.suffix.lower() in _SUFFIXES and not is_ours and file.is_file() and digest(file) not in taken:
            with suppress(InputError):
                table = read_cells(file)
                if file.stem == Path(SHEET).stem or (
                    ids_in(table) & ids and "item" not in table.columns[1:2]
                ):
                    yield file, table


def _joined(sheets: Mapping[Path, Sheet], copy: str | None) -> tuple[Table, list[str]]:
    """The rows of the first sheet, with the cells, rows and columns that its copies have changed or added."""
    (first, own), *others = sheets.items()
    table, ids = own.table, own.ids
    for file, sheet in others:
        is_whole = set(ids) <= set(sheet.ids)
        is_later = is_whole and file.stat().st_mtime >= first.stat().st_mtime
        if (
            sheet.keys is None
            or sheet.is_asked_file
            or not (is_later or (copy and file == Path(copy).expanduser()))
        ):
            continue
        old, new = (
            {
                key: dict(zip(part.columns, cells, strict=True))
                for key, cells in zip(keys, part.rows, strict=True)
            }
            for part, keys in ((table, ids), (sheet.table, sheet.ids))
        )
        deleted = set(sheet.version.ids) - set(ids)
        order = [*sheet.ids, *ids] if is_whole else [*ids, *sheet.ids]
        ids = [key for key in dict.fromkeys(order) if key not in deleted]
        columns = [*table.columns, *(name for name in sheet.table.columns if name not in table.columns)]
        cells = [
            [_kept(old.get(key, {}).get(name), new.get(key, {}).get(name)) for name in columns] for key in ids
        ]
        table = Table([*table.header, *columns[len(table.columns) :]], cells, name=sheet.table.name)
    return table, ids


def _kept(old: str | None, new: str | None) -> str:
    """A copy's cell, unless it is only what a spreadsheet makes of the earlier one."""
    if old is None or new is None:
        return old or new or ""
    return old if old.casefold() != new.casefold() and may_have_become(old, new) else new


def _rows(
    table: Table, ids: list[str], settings: Settings, record: Record, path: Path
) -> tuple[Rows, InputError | None]:
    if not len(table):
        raise InputError(f"{table.name} has no rows. Put them back.")
    if not settings.images:
        rows = Rows(table, texts_of(table, settings), ids)
        file = settings.vectors and settings.vectors[1]
        if file and set(record.versions[0].keys).isdisjoint(row_keys(list(filter(None, rows.names)))):
            raise InputError(f"{file} no longer holds the vectors of {path}. Put those back.")
        return rows, None
    try:
        return Rows(table, images_of(table, ids, settings, record.name_column), ids), None
    except InputError:
        names = table.column(record.name_column) if record.name_column in table.columns else [""] * len(table)
        return Rows(table, ImageCollection([None] * len(table), table, names), ids), _moved(path, settings)


def _moved(path: Path, settings: Settings) -> InputError:
    return InputError(
        f"The images of {path} are no longer at {settings.images}. Give them to `contrasort edit` with "
        "--input."
    )


def _with_changes(
    record: Record,
    sheets: Mapping[Path, Sheet],
    rows: Rows,
    settings: Settings,
    groups: Sequence[str],
) -> tuple[Record, Changes, dict[str, float]]:
    """Take in the sheets' changes, the later over the earlier. Also returns when each row was changed."""
    changes, changed_at, versions = Changes(), dict[str, float](), list(record.versions)
    for file in sorted(sheets, key=lambda file: file.stat().st_mtime):
        found = find_changes(sheets[file], record, settings, groups)
        changes = Changes(changes.answers | found.answers, changes.rename | found.rename)
        changed_at |= dict.fromkeys(found.answers, file.stat().st_mtime)
        place = next(at for at, own in enumerate(record.versions) if own is sheets[file].version)
        taken = versions[place].taken | {key: list(label) for key, label in found.answers.items()}
        versions[place] = replace(versions[place], taken=taken)
    copies = [digest(file) or "" for file in sheets if file.name != SHEET]
    record = replace(record, versions=versions, taken=[*record.taken, *copies][-_MOST_TAKEN:]).after(
        changes.rename
    )
    # An answer is learnt again if its text was edited.
    labels = {}
    for row, key in enumerate(rows.ids):
        answer = record.answers.get(key)
        if key in changes.answers:
            labels[row] = changes.answers[key]
        elif (
            answer
            and answer.binds
            and not settings.images
            and answer.item != stored_item(rows, row, settings)
        ):
            labels[row] = answer.label
    record = with_answers(record, rows, settings, labels)
    answers = {rows.ids[row]: label for row, label in labels.items()}
    for key in changes.answers.keys() - answers.keys():
        file = next(file for file, sheet in sheets.items() if key in sheet.ids)
        raise InputError(
            f"The row answered in {sheets[file].table.place(sheets[file].ids.index(key))} was deleted from "
            f"{SHEET}. Put it back there, or clear that answer."
        )
    if settings.images:
        here = {key: row for row, key in enumerate(rows.ids) if key in record.answers}
        moved = {
            key: replace(record.answers[key], item=stored_item(rows, row, settings))
            for key, row in here.items()
        }
        record = replace(record, answers=record.answers | moved)
    return record, replace(changes, answers=answers), changed_at
