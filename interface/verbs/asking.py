"""The `ask` verb: marks the rows most worth labelling, in a folder's sheet or in a standalone file."""

import logging
from dataclasses import dataclass
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.labelled import ASK_COLUMNS, CHECK, LABEL, was_asked
from contrasort.files.tables import Table, read_table
from contrasort.files.tables.text import unguarded
from contrasort.results.answers import written
from contrasort.results.asked_files import IMAGES_COLUMN, remember_suggestions
from contrasort.results.history import replacing_table, require_apart_from_results
from contrasort.results.rows import ROW_ID, Source
from contrasort.results.settings import Settings
from contrasort.results.writer import Destination, claim_folder
from contrasort.verbs.going_on import Start, require_same_reading
from contrasort.verbs.lesson import Flags, Lesson, read_lesson
from contrasort.verbs.opening import cut_rows, new_sorter
from contrasort.verbs.saved import folder_of
from contrasort.verbs.sorter import Columns, Sorter
from contrasort.verbs.writing import Outcome, write_results

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AskedFile:
    """A standalone sheet to fill in. `folder` is the results folder that can take its answers, if any."""

    path: Path
    asked: int
    rows: int
    answer_columns: list[str]
    settings: Settings
    folder: Path | None


def ask_folder(source: Source, flags: Flags, counts: tuple[int, int], identity: str) -> Outcome:
    """Learn the waiting answers, as `edit` does, and mark the next rows."""
    if (found := folder_of(source)) is None:
        raise InputError(f"{source.path} is no results folder, so name the sheet to write, with --out.")
    if flag := next(filter(flags.get, ("taxonomy", "labels", "per")), None):
        raise InputError(
            f"The folder keeps its own --{flag}. To change it, run `contrasort train` on the folder."
        )
    saved, copy = found
    folder = saved.open(source, copy=copy, images=flags.get("images"))
    folder.require_items()
    require_same_reading(folder, flags)
    start = Start(saved, folder, folder.settings.with_flags(flags), folder.record, folder.rows)
    out = folder.destination(Destination(folder.path, overwrite=True, identity=identity))
    with claim_folder(out, inputs=[], extras=start.extras) as space:
        sorter = start.sorter(space.checkpoints)
        return write_results(sorter, space, out, _ask(sorter, counts))


def _ask(sorter: Sorter, counts: tuple[int, int]) -> Columns | None:
    answered = {sorter.rows.names[row] for row in sorter.answers()}
    if sorter.settings.images or set(sorter.rows.names) - answered - {""}:
        return _only_asked(sorter.ask(counts))
    logger.info("Every text has an answer, so there is nothing to ask.")
    return None


def _only_asked(columns: Columns) -> Columns:
    """Blank the `check` numbers of rows not asked about this round; the folder's record has them."""
    return columns | {
        CHECK: [place and own for place, own in zip(columns["ask"], columns[CHECK], strict=True)]
    }


def ask_file(
    source: Source, flags: Flags, counts: tuple[int, int], out: Path, *, overwrite: bool
) -> AskedFile:
    """Write all rows to `out`, with their answers so far and the new questions. Nothing else changes."""
    lesson = read_lesson(source, flags, asking=True)
    folder, settings = lesson.folder, lesson.settings
    require_apart_from_results(out)
    _require_no_answer_is_lost(out, lesson, [source.path, flags.get("taxonomy")], overwrite=overwrite)
    goes_on = folder is not None and not (flags.get("taxonomy") or lesson.labels)
    with replacing_table(out) as writer:
        if (
            goes_on
            and folder
            and lesson.saved
            and (folder.settings.kind == "clusters" or settings.images or folder.record.replies)
        ):
            sorter = Start(lesson.saved, folder, folder.settings, folder.record, folder.rows).sorter()
            asked = sorter.ask(counts)
        else:
            sorter = new_sorter(settings, lesson.record, lesson.rows, **lesson.origin)
            if folder is None:
                cut_rows(sorter)
            sorter.record = lesson.record_for(sorter.rows)
            asked = _ask_images(sorter, counts) if settings.images else sorter.ask(counts)
        asked = _only_asked(asked) if Path(source.path).expanduser().is_dir() else asked
        table, added, columns = _sheet(sorter, is_linked=folder is not None)
        writer.write(table, added | asked)
    remember_suggestions(sorter.rows.names, asked["ask"], asked["suggestion"])
    total = sum(map(bool, asked["ask"]))
    return AskedFile(out, total, len(table), columns, settings, folder.path if goes_on and folder else None)


def _ask_images(sorter: Sorter, counts: tuple[int, int]) -> Columns:
    from contrasort.estimators.images import ImageClusterer

    answers = sorter.answers()
    labels = [list(answers.get(row, ())) for row in range(len(sorter.rows))]
    return ImageClusterer(**sorter.estimator_options()).ask(
        sorter.rows.items, labels, rows=counts[0], check=counts[1], checks=sorter.check_column()
    )


def _sheet(sorter: Sorter, *, is_linked: bool) -> tuple[Table, Columns, list[str]]:
    """The user's table, the columns to add before `ask`'s own, and the names of the answer columns."""
    table, settings, answers = sorter.rows.table, sorter.settings, sorter.answers()
    added: Columns = (
        {IMAGES_COLUMN: [settings.images] * len(table)} if settings.images and not is_linked else {}
    )
    added |= {ROW_ID: sorter.rows.ids} if is_linked or added else {}
    is_blank = LABEL in table.columns and LABEL not in settings.text and not any(table.cells(LABEL))
    if not is_linked and (settings.labels or is_blank):
        return table, added, list(settings.labels or [LABEL])
    return table, added | {LABEL: [written(answers.get(row, ())) for row in range(len(table))]}, [LABEL]


def _require_no_answer_is_lost(
    out: Path, lesson: Lesson, inputs: list[str | None], *, overwrite: bool
) -> None:
    """Refuse to overwrite `out`, unless it is an earlier `ask` sheet whose answers are all in the input."""
    if not out.is_file() or not out.stat().st_size:
        return
    for path in (Path(source).expanduser() for source in filter(None, inputs)):
        if path.exists() and out.samefile(path):
            raise InputError(
                f"--out {out} is an input, which is never changed. Name a new file for each round."
            )
    try:
        earlier = read_table(out, expect=ASK_COLUMNS)
    except InputError:
        earlier = Table([], [])
    if not was_asked(earlier):
        raise InputError(f"contrasort did not write {out}, and will not replace it. Name another file.")
    columns = [LABEL] if lesson.folder else list(lesson.settings.labels or [LABEL])
    given = _filled(lesson.rows.table, lesson, columns)
    given |= {
        (lesson.rows.names[row], written(own.label))
        for row, key in enumerate(lesson.rows.ids)
        if (own := lesson.record.answers.get(key))
    }
    if not overwrite and not (
        set(columns) <= set(earlier.columns) and _filled(earlier, lesson, columns) <= given
    ):
        raise InputError(
            f"{out} may hold answers that {lesson.rows.table.name} lacks. Name another file, or add "
            "--overwrite."
        )


def _filled(table: Table, lesson: Lesson, columns: list[str]) -> set[tuple[str, str]]:
    """The (text, label) pairs of the rows that have a label in `columns`."""
    table = table.part(table.columns, cell=unguarded)
    texts, labels = (
        [name for name in own if name in table.columns] for own in (lesson.settings.text or ["path"], columns)
    )
    return {
        (text, label) for text, label in zip(table.cells(*texts), table.cells(*labels), strict=True) if label
    }
