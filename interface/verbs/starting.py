"""The verbs that start a results folder: `cluster` finds groups, and `train` learns the user's."""

from dataclasses import replace
from typing import TYPE_CHECKING, cast

from contrasort.configuration.errors import InputError
from contrasort.files.mentions import is_cut
from contrasort.files.names import names_file, read_names
from contrasort.results.record import Record
from contrasort.results.rows import Source, read_rows
from contrasort.results.settings import Settings
from contrasort.results.writer import Destination, claim_folder
from contrasort.verbs.analysis import extra_outputs, named_columns, source_facts, with_analysis
from contrasort.verbs.lesson import Flags, read_lesson
from contrasort.verbs.opening import cut_rows, new_sorter
from contrasort.verbs.teaching import consult, read_teaching
from contrasort.verbs.writing import Outcome, write_results

if TYPE_CHECKING:
    from contrasort.verbs.cluster_sorter import ClusterSorter


def cluster(source: Source, flags: Flags, out: Destination) -> Outcome:
    images = source.is_of_images()
    names = None if flags.get("names") is None else read_names(flags["names"])
    settings = Settings(kind="clusters", clusters=flags.get("clusters"), names=names).with_flags(flags)
    named = {f"--{name}": flags.get(name) for name in ("truth", "known")} | named_columns(flags)
    rows, settings = read_rows(source, settings, images=images, named=named)
    if settings.per and is_cut(rows.table):
        raise InputError(f"{rows.table.name} is already cut into mentions. Give --per the original rows.")
    columns = {}
    for name in filter(flags.get, ("truth", "known")):
        if not any(map(str.strip, rows.column(flags[name], f"--{name}"))):
            raise InputError(
                f"The --{name} column {flags[name]!r} is empty. Name another, or leave --{name} out."
            )
        is_folder = images and flags[name].strip().lower() == "folder"
        columns[name] = "folder" if is_folder else rows.table.resolve(flags[name], option=f"--{name}")[0]
    known = columns.get("known")
    settings = replace(
        with_analysis(rows, settings, flags), truth=columns.get("truth"), labels=[known] if known else []
    )
    inputs = [source.path, settings.encoder, source.vectors, names_file(flags.get("names")), settings.namer]
    with claim_folder(out, inputs=inputs, extras=extra_outputs(settings)) as space:
        sources = [source_facts(source.path, rows)]
        sorter = new_sorter(settings, Record(), rows, sources=sources, checkpoints=space.checkpoints)
        cut_rows(sorter)
        cast("ClusterSorter", sorter).fit(sorter.rows.column(known, "--known") if known else None)
        return write_results(sorter, space, out)


def train(source: Source, flags: Flags, out: Destination) -> Outcome:
    lesson = read_lesson(source, flags)
    if not (lesson.labels or lesson.record.taxonomy()):
        if lesson.folder:
            raise InputError(
                f"{lesson.folder.path} has no answers to learn from. Give some after `contrasort ask "
                f"{lesson.folder.path}`, or give the categories with --taxonomy."
            )
        raise InputError("Name the column of labels with --labels, or give the categories with --taxonomy.")
    settings = with_analysis(lesson.rows, lesson.settings, flags)
    inputs = [
        *lesson.inputs,
        flags.get("validation"),
        flags.get("taxonomy"),
        settings.encoder,
        source.vectors,
    ]
    out = lesson.folder.destination(out) if lesson.folder else out
    teaching = read_teaching(flags, settings)
    with claim_folder(out, inputs=inputs, extras=extra_outputs(settings)) as space:
        sorter = new_sorter(
            settings, lesson.record, lesson.rows, **lesson.origin, checkpoints=space.checkpoints
        )
        if not lesson.folder:
            cut_rows(sorter)
        sorter.record = replace(lesson.record_for(sorter.rows), fitted=True, last_wave=None)
        if teaching:
            consult(sorter, teaching)
        else:
            sorter.fit()
        return write_results(sorter, space, out)
