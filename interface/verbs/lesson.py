"""What `train` and `ask` learn from: an input with labels, a sheet that `ask` wrote, or a results folder."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Path as LabelPath
from contrasort.configuration.taxonomy import Taxonomy, end_points
from contrasort.files.examples import require_apart
from contrasort.files.labelled import ASK_COLUMNS, CHECK, LABEL, ask_columns, read_some_paths, was_asked
from contrasort.files.mentions import TEXT_COLUMN, is_cut
from contrasort.files.tables import Table, parse_paths
from contrasort.files.tables.text import fold
from contrasort.files.taxonomies import place_in_taxonomy, read_taxonomy
from contrasort.files.trees import ClusterTree, cluster_id, read_tree
from contrasort.results.answers import YOUR_ANSWER, Answer, label_of, stored_item, stored_text, written
from contrasort.results.asked_files import IMAGES_COLUMN, require_own_suggestions, with_ticks
from contrasort.results.checks import Checks, numbered_checks
from contrasort.results.folder import ResultsFolder
from contrasort.results.record import Record
from contrasort.results.rows import ROW_ID, Rows, Source, images_of, read_rows
from contrasort.results.settings import Settings
from contrasort.results.sheet import GUESSES, ids_in
from contrasort.verbs.analysis import named_columns, source_facts
from contrasort.verbs.opening import origin_of
from contrasort.verbs.saved import Saved, folder_of, peek

logger = logging.getLogger(__name__)

Flags = Mapping[str, Any]
_GUESSES = ("cluster", "cluster_name")


@dataclass(frozen=True)
class Lesson:
    """Training data: rows, their answers and their categories.

    Attributes:
        origin: Provenance, as fields for the sorter.
        labels: Each row's label paths from the input. Not yet in the record, as the rows may still be split.
    """

    rows: Rows
    settings: Settings
    record: Record
    origin: Mapping[str, Any]
    labels: Sequence[Sequence[LabelPath]] = ()
    labels_bind: bool = True
    saved: Saved | None = None
    folder: ResultsFolder | None = None
    inputs: Sequence[str | None] = field(default=())

    def record_for(self, rows: Rows) -> Record:
        """Add the labels to the record, for `rows`: the lesson's or their pieces. A person's answers stay."""
        own = range(len(rows)) if len(rows) == len(self.rows) else [int(n) - 1 for n in rows.sources or ()]
        answers = dict(self.record.answers)
        for row, (key, place) in enumerate(zip(rows.ids, own, strict=True) if self.labels else ()):
            if not rows.names[row] and self.rows.names[place]:
                continue  # A non-answer piece, such as "No comment.", does not inherit its row's label.
            if self.labels[place] and not (key in answers and answers[key].binds):
                label, item = label_of(end_points(self.labels[place])), stored_item(rows, row, self.settings)
                answers[key] = Answer(label, item, "person" if self.labels_bind else "model")
        return replace(self.record, answers=answers)


def read_lesson(source: Source, flags: Flags, *, asking: bool = False) -> Lesson:
    tree = read_tree(flags.get("taxonomy"), labels=flags.get("labels") or "")
    found = folder_of(source)
    taxonomy = Taxonomy(tree.paths) if tree else None
    if flags.get("taxonomy") and not tree:
        taxonomy = read_taxonomy(flags["taxonomy"], level_separator=flags.get("level_separator"))
    if found:
        lesson = _of_folder(*found, source, flags, tree, taxonomy)
    else:
        lesson = _of_input(source, flags, tree, taxonomy, asking)
    if taxonomy:
        lesson = _with_taxonomy(lesson, taxonomy, Path(flags["taxonomy"]).name, strictly=tree is None)
    elif lesson.labels and (known := lesson.record.taxonomy()):
        lesson = replace(lesson, labels=place_in_taxonomy(lesson.labels, known.nodes, None, known.codes))
    return _with_validation(lesson, source, flags, tree) if flags.get("validation") else lesson


def _of_input(
    source: Source, flags: Flags, tree: ClusterTree | None, known: Taxonomy | None, asking: bool = False
) -> Lesson:
    settings, spec = Settings(kind="categories").with_flags(flags), flags.get("labels")
    images = source.is_of_images()
    named = {"--labels": spec, **named_columns(flags)}
    rows, settings = _asked_images(source, settings) or read_rows(
        source, settings, images=images, named=named, added=(*ASK_COLUMNS, CHECK, LABEL, ROW_ID)
    )
    table, origin = rows.table, {"sources": [source_facts(source.path, rows)]}
    if is_cut(table) and settings.per:
        rows = rows.cut(settings, ())
        settings = replace(
            settings, text=[name for name in settings.text if name != TEXT_COLUMN] or settings.text
        )
    lesson = Lesson(rows, settings, Record(), origin, inputs=[source.path])
    if tree:
        clusters = [cluster_id(cell, table, row) for row, cell in enumerate(table.column("cluster"))]
        return replace(lesson, labels=tree.paths_of(rows.names, clusters, table.name), labels_bind=False)
    is_copy = bool(ids_in(table)) and YOUR_ANSWER in table.columns
    if is_copy and (not spec or fold(spec) in GUESSES):
        raise InputError(
            f"{table.name} is a copy of a results sheet, and without its folder a corrected cell cannot be "
            f"told from a guess. Run `contrasort edit DIR --input {table.name}`, or take only `--labels "
            f"{YOUR_ANSWER}`."
        )
    by_folder = settings.images and (spec or "folder").lower() == "folder" and "folder" not in table.columns
    filed = sum("/" in name for name in rows.names) if by_folder and not was_asked(table) else 0
    # Subfolders are labels, except for `ask` when every image is in one: none would be left to ask about.
    if by_folder and (spec or 0 < filed <= len(rows) - asking):
        logger.info("Each image's label is its subfolder.")
        folders = rows.column("folder", "--labels")
        return replace(
            lesson, labels=[parse_paths([tuple(own.split("/"))])[0] if own else [] for own in folders]
        )
    columns = table.resolve(spec, option="--labels") if spec else _answer_column(table, settings)
    require_apart(settings.text, columns)
    guesses = next((name for name in ("suggestion", "cluster_name", LABEL) if name in table.columns), None)
    if guesses and len(columns) == 1 and (was_asked(table) or (is_copy and columns == [YOUR_ANSWER])):
        rows = replace(rows, table=(table := with_ticks(table, columns[0], guesses)))
    labels = read_some_paths(table, columns, settings.marks, known) if columns else []
    if was_asked(table):
        require_own_suggestions(table, rows.names, labels, columns)
        ours = ask_columns(table)
        drawn = [rows.ids[row] for row in numbered_checks(table.column(CHECK) if CHECK in ours else ())]
        lesson = replace(lesson, record=Record(checks=Checks(rows.ids, drawn)))
        rows = replace(rows, table=table.part([name for name in table.columns if name not in ours]))
    return replace(lesson, rows=rows, labels=labels, settings=replace(settings, labels=columns))


def _asked_images(source: Source, settings: Settings) -> tuple[Rows, Settings] | None:
    """The rows of an `ask` sheet about images, which records their location. None for other inputs."""
    if (table := peek(source, IMAGES_COLUMN)) is None or ROW_ID not in table.columns:
        return None
    images = next(filter(None, table.column(IMAGES_COLUMN)), "")
    settings, ids = replace(settings, images=images, split=source.layout.get("split")), table.column(ROW_ID)
    table = table.part([name for name in table.columns if name not in (IMAGES_COLUMN, ROW_ID)])
    return Rows(table, images_of(table, ids, settings, "path"), ids), settings


def _answer_column(table: Table, settings: Settings) -> list[str]:
    """The answer column of an `ask` sheet: `label`, or `input_label` once predictions were added."""
    if was_asked(table):
        name = "input_" * ("confidence" in table.columns[table.columns.index("suggestion") :]) + LABEL
        if not (
            found := [column for column in table.columns if column == name]
            or [column for column in table.columns if fold(column) == name]
        ):
            raise InputError(f"Name the column of {table.name} that holds your answers, with --labels.")
        return found[:1]
    for unused in set(table.columns) - set(settings.text) if "confidence" not in table.columns else ():
        if fold(unused) == LABEL and any(table.cells(unused)):
            logger.warning("The column %r is not used. To learn from it, add --labels %s.", unused, unused)
    return []


def _of_folder(
    saved: Saved,
    copy: str | None,
    source: Source,
    flags: Flags,
    tree: ClusterTree | None,
    known: Taxonomy | None,
) -> Lesson:
    opened = saved.open(source, copy=copy, images=flags.get("images"))
    opened.require_items()
    folder, table, spec = opened.with_journal(), opened.rows.table, flags.get("labels")
    settings, record, rows = folder.settings.with_flags(flags), folder.record, folder.rows
    if settings.per != folder.settings.per:
        raise InputError(
            f"The rows of {folder.path} have their answers as they are. Give --per the original rows."
        )
    if not settings.images:
        table.announce(settings.text)
    lesson = Lesson(rows, settings, record, origin_of(saved, folder), saved=saved, folder=opened)
    if folder.settings.kind == "clusters":
        paths = _tree_paths(opened, tree) if tree else {}
        answers = {
            key: replace(own, label=label)
            for key, own in record.answers.items()
            if (label := label_of(paths.get(key, ()) if key in paths else _as_paths(own.label[0])))
        }
        settings = replace(settings, kind="categories", clusters=None, names=None, truth=None)
        record = Record(answers=answers, checks=record.checks, taken=record.taken)
        if not (tree or known) and (flags.get("teacher") or folder.record.replies):
            record = _with_clusters(record, folder, saved.config)
        lesson = replace(lesson, settings=settings, record=record)
        if spec and fold(spec) in _GUESSES:
            guesses = opened.guesses()
            labels = [
                paths.get(key, []) if tree else _as_paths(name)
                for key, name in zip(rows.ids, guesses, strict=True)
            ]
            return replace(lesson, labels=labels, labels_bind=False)
    is_ours = spec and (fold(spec) in (YOUR_ANSWER, *record.added) or (copy and fold(spec) == LABEL))
    if not spec or is_ours:
        return lesson
    columns = table.resolve(record.own_columns.get(spec) or spec, option="--labels")
    if list(settings.labels) == columns:
        return lesson
    require_apart(settings.text, columns)
    labels = read_some_paths(table, columns, settings.marks, known or record.taxonomy())
    return replace(lesson, labels=labels, settings=replace(settings, labels=columns))


def _with_clusters(record: Record, folder: ResultsFolder, config: Mapping[str, Any]) -> Record:
    """Turn every cluster into a category for a teacher, with any description from a namer."""
    now, described = folder.record.versions[0].renamed, config.get("descriptions") or {}
    categories = {
        written(label_of(_as_paths(new)[:1])): described.get(name, "")
        for name in folder.record.versions[0].names
        if (new := now.get(name, name))
    }
    replies = {
        key: replace(own, label=label_of(path for name in own.label for path in _as_paths(name)))
        for key, own in folder.record.replies.items()
    }
    return replace(record, categories=categories, replies=replies, teacher=folder.record.teacher)


def _as_paths(name: str) -> list[LabelPath]:
    """A cluster's name as a label."""
    return parse_paths([name], place=lambda _: f"the answer {name!r}")[0] if name else []


def clusters_of(folder: ResultsFolder) -> list[int]:
    """Each row's cluster, with any waiting correction; -1 for a row that has none, or a new one."""
    ids = {
        folder.changes.rename.get(name, name): key
        for key, name in reversed(list(enumerate(folder.record.versions[0].names)))
    }
    ids |= {name: key for key, name in enumerate(folder.record.versions[0].names)}
    answers = folder.record.answers
    names = (
        answers[key].label[0] if key in answers else guess
        for key, guess in zip(folder.rows.ids, folder.guesses(), strict=True)
    )
    return [ids.get(name, -1) for name in names]


def _tree_paths(folder: ResultsFolder, tree: ClusterTree) -> dict[str, list[LabelPath]]:
    """Map row ids to their clusters' paths in `tree`, leaving out rows with no cluster or a new one."""
    if folder.settings.vectors:
        raise InputError("A tree of clusters is learnt from texts. Leave out --vectors, or the tree.")
    clusters = clusters_of(folder)
    paths = tree.paths_of(folder.rows.names, clusters, folder.rows.table.name)
    return {
        key: own for key, own, cluster in zip(folder.rows.ids, paths, clusters, strict=True) if cluster >= 0
    }


def _with_taxonomy(lesson: Lesson, tree: Taxonomy, name: str, *, strictly: bool) -> Lesson:
    """Use `tree` as the taxonomy, and respell every label to match. A label outside it is an error."""
    table, record = lesson.rows.table, lesson.record
    places = dict(zip(lesson.rows.ids, map(table.place, range(len(table))), strict=True))

    def placed(answers: Mapping[str, Answer], elsewhere: str) -> dict[str, Answer]:
        where = [places.get(key, elsewhere) for key in answers] if strictly else None
        paths = place_in_taxonomy([own.paths for own in answers.values()], tree.nodes, where, tree.codes)
        return {
            key: replace(own, label=label_of(new))
            for (key, own), new in zip(answers.items(), paths, strict=True)
        }

    answers, validation = (
        placed(record.answers, "an earlier sheet"),
        placed(record.validation, "the validation rows"),
    )
    new = replace(record, answers=answers, validation=validation).with_taxonomy(tree)
    return replace(
        lesson,
        record=new if new.categories == record.categories else replace(new, teacher=None),
        labels=place_in_taxonomy(lesson.labels, tree.nodes, list(places.values()), tree.codes),
        settings=replace(lesson.settings, taxonomy=name),
    )


def _with_validation(lesson: Lesson, source: Source, flags: Flags, tree: ClusterTree | None) -> Lesson:
    settings, file = lesson.settings, flags["validation"]
    if settings.images:
        raise InputError(
            "--validation is for texts. Leave it out, and score the images with `contrasort predict`."
        )
    if settings.vectors and settings.vectors[1]:
        raise InputError("--validation needs the vectors in a column of both files, and not in a file.")
    layout = {name: source.layout.get(name) for name in ("header", "encoding")}
    other = Source(file, list(settings.text) or None, settings.vectors and settings.vectors[0], layout)  # type: ignore[arg-type]
    known = lesson.record.taxonomy() if flags.get("taxonomy") else None
    marks = {name: value for name, value in settings.marks.items() if value}
    held = _of_input(
        other, {"labels": flags.get("labels") or ",".join(settings.labels), **marks}, tree, known
    )
    rows = [row for row, paths in enumerate(held.labels) if paths]
    if not rows:
        raise InputError(f"No row of {file} has a label. Label them, and give --labels.")
    if blank := len(held.rows) - len(rows):
        logger.warning("Left out %s validation rows that have no label.", f"{blank:,}")
    labels: Sequence[Sequence[LabelPath]] = [held.labels[row] for row in rows]
    if known:
        labels = place_in_taxonomy(labels, known.nodes, list(map(held.rows.table.place, rows)), known.codes)
    answers = {
        held.rows.ids[row]: Answer(label_of(paths), stored_text(held.rows.names[row]))
        for row, paths in zip(rows, labels, strict=True)
    }
    settings = replace(settings, validation=Path(file).name)
    return replace(lesson, settings=settings, record=replace(lesson.record, validation=answers))
