"""Writes a sorter as a results folder: the same files, for either kind and after any verb."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from contrasort.files.disk import digest
from contrasort.files.labelled import ASK_COLUMNS, CHECK
from contrasort.files.ownership import DOUBTS, MODEL, REPORT_FILE, SHEET
from contrasort.files.tables import RowWriter, clean_text
from contrasort.files.tables.writing import write_columns
from contrasort.results.answers import TEACHER_ANSWER, YOUR_ANSWER, reply_column, written
from contrasort.results.history import CHANGEABLE
from contrasort.results.record import Record, Version, write_run
from contrasort.results.rows import ROW_ID, row_keys
from contrasort.results.sheet import GUESSES, label_column
from contrasort.results.writer import Destination, Workspace, claim_folder
from contrasort.verbs.analysis import extra_outputs, facets_of
from contrasort.verbs.sorter import Columns, Sorter

if TYPE_CHECKING:
    from contrasort.algorithms.accuracy import Estimate


@dataclass(frozen=True)
class Outcome:
    """What a verb has written.

    Attributes:
        columns: Those that it added to the sheet. Empty if it wrote only a model.
        files: The names that a person may want to open.
    """

    folder: Path
    sorter: Sorter
    record: Record
    report: Any
    columns: Columns
    files: Sequence[str]
    doubts: int = 0


def save(sorter: Sorter, out: Destination) -> Outcome:
    with claim_folder(
        out, inputs=[], extras=extra_outputs(sorter.settings, is_wave=bool(sorter.record.last_wave))
    ) as space:
        return write_results(sorter, space, out)


def write_model(sorter: Sorter, folder: Path) -> None:
    """With what `predict` needs to read the next rows, and what the card says of the model's origin."""
    config, settings = sorter.estimator.model_.config, sorter.settings
    if not settings.images and len(sorter.rows):
        config.input_columns = list(settings.text)
        config.per, config.answer_boilerplate = settings.per, list(sorter.boilerplate or ()) or None
        config.vector_column = settings.vectors[0] if settings.vectors and not settings.vectors[1] else None
    held = vars(config).get("num_answers") or vars(config).get("num_corrections", 0)
    answers = max(held, sum(answer.binds for answer in sorter.record.answers.values()))
    facts = {
        "sources": list(sorter.sources),
        "answers": answers,
        "parent": sorter.parent,
        "date": str(date.today()),
    }
    config.training_run = {"preset": "unknown", "seed": 0, **(config.training_run or {}), **facts}
    sorter.estimator.save_pretrained(folder / MODEL)


def write_results(
    sorter: Sorter, space: Workspace, out: Destination, asked: Columns | None = None
) -> Outcome:
    from contrasort.report import write_report
    from contrasort.verbs.tables import write_tables

    folder, rows, answers = space.results, sorter.rows, sorter.answers()
    yours = [written(answers.get(row, ())) for row in range(len(rows))]
    theirs = {TEACHER_ANSWER: reply_column(replies, len(rows))} if (replies := sorter.row_replies()) else {}
    columns = sorter.columns() | theirs | {YOUR_ANSWER: yours} | (asked or {}) | {ROW_ID: rows.ids}
    with RowWriter(folder / SHEET) as writer:
        writer.write(rows.table, columns)
    report = sorter.report(facets_of(rows, sorter.settings))
    write_report(folder / REPORT_FILE, report)
    record = sorter.write_more(folder, report)
    write_tables(sorter, coding := sorter.coding(), folder, report.figures, report.facets)
    write_model(sorter, folder)
    doubts = sorted(sorter.estimator.doubts().items(), key=lambda pair: -pair[1][1])
    if doubts:
        cells = [
            (rows.ids[row], rows.names[row], yours[row], label, round(sure, 3))
            for row, (label, sure) in doubts
        ]
        header = (ROW_ID, "item", YOUR_ANSWER, "model_says", "confidence")
        write_columns(folder / DOUBTS, dict(zip(header, zip(*cells, strict=True), strict=True)))
    _write_run(sorter, folder, len(answers), report.figures.estimate)
    record = replace(
        record.with_version(_version(sorter, columns)),
        added=list(dict.fromkeys([*record.added, *columns])),
        own_columns=dict(zip(writer.columns, rows.table.columns, strict=False)),
        counts=coding.counts(),
        name_column=rows.name_column,
        digests={name: found for name in CHANGEABLE if (found := digest(folder / name))},
    )
    files = sorted(path.name for path in folder.iterdir())
    record.write(folder)
    return Outcome(out.path, sorter, record, report, columns, files, len(doubts))


def _version(sorter: Sorter, columns: Columns) -> Version:
    rows, settings = sorter.rows, sorter.settings
    watched = {
        name: columns[name] for name in (*GUESSES, YOUR_ANSWER, *ASK_COLUMNS, CHECK) if name in columns
    }
    for name in set(settings.labels) & set(rows.table.columns):
        watched[label_column(name)] = list(map(clean_text, rows.table.column(name)))
    keys = row_keys(rows.names)
    if settings.images:
        keys = row_keys(rows.table.column(rows.name_column)) if rows.name_column else [""] * len(rows)
    names = sorter.estimator.cluster_names_ if settings.kind == "clusters" else ()
    return Version.of(rows.ids, keys, watched, columns["confidence"], names)


def _write_run(sorter: Sorter, folder: Path, answers: int, estimate: "Estimate") -> None:
    facts: dict[str, Any] = {
        "rows": len(sorter.rows),
        "answers": answers,
        "earlier_answers": sum(own.binds for own in sorter.earlier_answers().values()),
    }
    facts |= _accuracy("accuracy", estimate) | {
        "accuracy_rows": estimate.scored,
        "checks_needed": estimate.needed,
    }
    facts |= {"teacher": sorter.record.teacher, "teacher_rows": len(sorter.row_replies())}
    facts |= _accuracy("teacher_accuracy", estimate.teacher)
    origin = {"sources": list(sorter.sources), "parent": sorter.parent}
    write_run(folder, {**facts, **sorter.settings.to_json(), **origin})


def _accuracy(name: str, estimate: "Estimate | None") -> dict[str, float | None]:
    values = (estimate.accuracy, estimate.low, estimate.high) if estimate else (None,) * 3
    return {name + end: own and round(own, 4) for end, own in zip(("", "_low", "_high"), values, strict=True)}
