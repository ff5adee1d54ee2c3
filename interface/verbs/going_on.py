"""The verbs that continue from a saved model and keep its groups: `edit` and `update`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from contrasort.configuration.errors import InputError
from contrasort.configuration.taxonomy import Taxonomy, read_path, write_paths
from contrasort.files.images import holds_images
from contrasort.files.ownership import MODEL, SHEET
from contrasort.files.tables import Table
from contrasort.files.tables.text import fold
from contrasort.results.answers import YOUR_ANSWER
from contrasort.results.checks import Checks
from contrasort.results.folder import ResultsFolder, UnknownImages
from contrasort.results.record import Record
from contrasort.results.rows import Rows, Source
from contrasort.results.settings import FITTING, Settings
from contrasort.results.sheet import column_called, ids_in
from contrasort.results.upgrade import group_names, record_of_model, settings_of_model
from contrasort.results.writer import Destination, claim_folder
from contrasort.steering.category_edits import check_path_head, find_category, read_category_edits
from contrasort.steering.requests import NO_CORRECTIONS, check_reshapable, read_edits
from contrasort.verbs.analysis import extra_outputs, named_columns, source_facts, with_analysis
from contrasort.verbs.lesson import Flags
from contrasort.verbs.opening import load_sorter, warn_of_truncation
from contrasort.verbs.saved import Saved, peek
from contrasort.verbs.sorter import GroupEdits, Sorter
from contrasort.verbs.teaching import consult, read_teaching
from contrasort.verbs.writing import Outcome, write_model, write_results

if TYPE_CHECKING:
    from contrasort.verbs.cluster_sorter import ClusterSorter

logger = logging.getLogger(__name__)

_NO_ROWS = Rows(Table([], []), [], [])


@dataclass(frozen=True)
class Start:
    """A verb's starting point: a saved model, its results folder if any, and the rows to write, if any."""

    saved: Saved
    folder: ResultsFolder | None
    settings: Settings
    record: Record
    rows: Rows
    source: str | None = None  # Where `rows` came from, if they are not the folder's.

    @property
    def extras(self) -> list[str]:
        return extra_outputs(
            self.settings, is_wave=bool(self.record.last_wave or (self.folder and self.source))
        )

    def sorter(self, checkpoints: Path | None = None) -> Sorter:
        """A sorter that has learnt the folder's pending answers. New rows are not yet sorted."""
        return self.going_on(self.learnt(checkpoints))

    def learnt(self, checkpoints: Path | None) -> Sorter:
        """Load the model and learn the pending answers, on the folder's own rows."""
        folder = self.folder
        own = folder and replace(self.settings, **{name: getattr(folder.settings, name) for name in _OF_ROWS})
        rows = folder.rows if folder else self.rows
        sorter = load_sorter(
            self.saved, folder, own or self.settings, self.record, rows, checkpoints=checkpoints
        )
        if folder and not (self.source or _has_waiting(folder)):  # Same model, so same parent.
            sorter.parent = folder.run.get("parent")
        if folder and (_has_waiting(folder) or not (self.source or folder.missing)):
            sorter.learn(folder)
        return sorter

    def going_on(self, sorter: Sorter) -> Sorter:
        sorter.settings, sorter.rows = self.settings, self.rows
        if self.source:
            sorter.sources = [*sorter.sources, source_facts(self.source, self.rows)]
            sorter.record = replace(
                sorter.record,
                fitted=False,
                evaluation=None,
                checks=Checks(),
                last_wave=None,
                versions=[],
                added=[],
                keys=replace(sorter.record.keys, new=[]),
            )
            warn_of_truncation(sorter)
        return sorter


_OF_ROWS = ("images", "split", "text", "vectors", "weight")  # Specific to a folder's own rows.


def _has_waiting(folder: ResultsFolder) -> bool:
    return bool(folder.changes or folder.journal.entries or (folder.is_upgraded and not folder.missing))


def require_same_reading(folder: ResultsFolder | None, flags: Flags) -> None:
    """Refuse flags that change how rows are encoded, unless the model will be refitted."""
    if (
        folder
        and folder.settings.kind == "categories"
        and folder.record.fitted
        and not folder.settings.images
    ):
        return
    for name in filter(flags.get, FITTING):
        if not folder or getattr(folder.settings.with_flags(flags), name) != getattr(folder.settings, name):
            raise InputError(
                f"This model keeps its own --{name.replace('_', '-')}. Leave that out, or start again with "
                "`contrasort cluster` or `contrasort train`."
            )


def open_start(saved: Saved, source: Source, flags: Flags, *, new_rows: bool = False) -> Start:
    """Open a saved model. `source`, if given, is a copy of its sheet, its moved images, or new rows."""
    copy = source.path if saved.folder and source.path and _is_copy(source, saved) else None
    other = bool(source.path) and not copy
    folder = None
    if saved.folder:
        moved = other and not new_rows and saved.method.takes_images
        try:
            folder = saved.open(
                Source("") if other else source, copy=copy, images=source.path if moved else None
            )
            if moved and folder.missing:  # Not the same images in a new place, but different ones.
                folder = saved.open()
        except UnknownImages as error:
            logger.warning("Any corrections in the sheet are left out. %s", error)
    require_same_reading(folder, flags)
    settings = (folder.settings if folder else settings_of_model(saved.config)).with_flags(flags)
    record = folder.record if folder else record_of_model(saved.config)
    if folder and _has_waiting(folder):
        folder.require_items()
    rows = folder.rows if folder and not folder.missing else _NO_ROWS
    if other:
        given, settings = saved.read_rows(source, settings, named=named_columns(flags))
        other = new_rows or not saved.method.takes_images or set(given.ids) != set(rows.ids)
        rows = given if other else rows
    if saved.method.takes_images and not settings.images:  # A model without a folder has no images.
        settings = replace(settings, images="nowhere")
    settings = with_analysis(rows, settings, flags) if len(rows) else settings
    return Start(saved, folder, settings, record, rows, source.path if other else None)


def _is_copy(source: Source, saved: Saved) -> bool:
    if saved.method.takes_images and holds_images(source.path, split=source.layout.get("split")):
        return False
    if (table := peek(source)) is None:
        return False
    if (own := peek(Source(str((saved.folder or Path()) / SHEET)))) is None or ids_in(table) & ids_in(own):
        return bool(ids_in(table) or column_called(table, YOUR_ANSWER))
    # A copy may have no ids (lost, or an older format), so compare rows by their longest cell.
    given, known = ([max(cells, key=len) for cells in part.rows] for part in (table, own))
    is_alike = len(given) <= len(known) and 2 * sum(map(set(known).__contains__, given)) > len(given)
    has_guesses = column_called(table, "confidence") and len(given) == len(known)
    return is_alike and not ids_in(table) and bool(column_called(table, YOUR_ANSWER) or has_guesses)


def read_group_edits(start: Start, flags: Flags) -> GroupEdits:
    """Resolve the groups in the edit flags to names, and validate the edits before loading the model."""
    config, names = start.saved.config, group_names(start.saved.config)
    renames: Sequence[tuple[str, str]] = flags.get("rename") or ()
    of_clusters = start.settings.kind == "clusters"
    known = start.record.taxonomy()
    tree = (
        None
        if of_clusters
        else Taxonomy(
            [*map(read_path, names), *(known.nodes if known else ())], known.codes if known else None
        )
    )

    def find(given: str) -> str:
        if tree is not None:
            return write_paths([find_category(given, tree)])
        is_name = given in names and given.startswith("0") and given != "0"  # A code such as 02.
        if given.strip().isdecimal() and int(given) < len(names) and not is_name:
            return names[int(given)]
        for name in (name for name in names if fold(name) == fold(given)):
            return name
        raise InputError(
            f"There is no cluster {given.strip()}. Give a name, or an id from 0 to {len(names) - 1}."
        )

    def listed(given: str) -> list[str]:
        """Split a comma-separated list of groups, longest match first, since a name may contain commas."""
        pieces = given.split(",")
        for count in range(len(pieces), 1, -1):
            if fold(",".join(pieces[:count])) in {
                fold(part) for name in names for part in (name, read_path(name)[-1])
            }:
                return [
                    find(",".join(pieces[:count])),
                    *(listed(",".join(pieces[count:])) if pieces[count:] else ()),
                ]
        return [find(pieces[0]), *(listed(",".join(pieces[1:])) if pieces[1:] else ())]

    pairs = [(find(old), new) for old, new in renames]
    if len(dict(pairs)) < len(set(pairs)):
        raise InputError("A group is renamed twice. Give each one name.")
    split, remove = ([find(own) for own in flags.get(name) or ()] for name in ("divide", "remove"))
    edits = GroupEdits(dict(pairs), list(map(listed, flags.get("merge") or ())), split, remove)
    if edits and tree is not None:
        if split:
            raise InputError(
                "A category is split by answers: give some of its rows a new name in `your_answer`."
            )
        read_category_edits(tree, edits.rename, edits.merge, edits.remove)
        if not start.saved.method.clusters:
            check_path_head(config)
    elif edits:
        ids = {name: key for key, name in enumerate(names)}
        rename, merge = (
            {ids[old]: new for old, new in pairs},
            [[ids[name] for name in own] for own in edits.merge],
        )
        if read_edits(
            rename, merge, [ids[name] for name in split], names=names, remove=[ids[name] for name in remove]
        ).reshapes:
            check_reshapable(config)
    return edits


def edit(saved: Saved, source: Source, flags: Flags, out: Destination | None, identity: str) -> Outcome:
    """Learn the waiting answers, and then make the edits in `flags`. Without `out`, in place."""
    start = open_start(saved, source, flags)
    folder, edits, fine_tune = start.folder, read_group_edits(start, flags), flags.get("fine_tune")
    out = _destination(start, out, identity)
    if flags.get("teacher"):
        _require_teachable(start)
    if not len(start.rows) and (edits.split or fine_tune or not edits or out.read):
        if folder:
            folder.require_items()
        if edits.split or fine_tune:
            raise InputError("That needs the rows, which a model does not keep. Give them with --input.")
        raise InputError(
            "No change was asked for, and the model has no sheet. Give --rename, --merge or --remove."
        )
    if fine_tune and start.settings.kind == "clusters":
        check_reshapable(saved.config)
        if not (
            saved.config.get("num_corrections")
            or (folder and (folder.changes.answers or folder.journal.entries))
        ):
            raise InputError(NO_CORRECTIONS)
    elif fine_tune:
        raise InputError(
            "To fine-tune on a taxonomy's answers, run `contrasort train` on its folder with --preset full."
        )
    inputs = [start.source] if out.read else [source.path, str(saved.model)]
    teaching = read_teaching(flags, start.settings)
    with claim_folder(out, inputs=inputs, extras=start.extras) as space:
        # The model is fitted again on the teacher's labels, so skip fine-tuning on the pending answers.
        first = replace(start, settings=replace(start.settings, preset="fast")) if teaching else start
        sorter = start.going_on(first.learnt(space.checkpoints))
        if start.source:
            sorter.assign()
        if edits or fine_tune or teaching:
            sorter.parent = saved.as_parent
        if edits:
            sorter.edit(edits)
        if teaching:
            consult(sorter, teaching)
        if fine_tune:
            cast("ClusterSorter", sorter).fine_tune()
        if len(sorter.rows):
            return write_results(sorter, space, out)
        write_model(sorter, space.results)
        return Outcome(out.path, sorter, sorter.record, None, {}, [MODEL])


def _require_teachable(start: Start) -> None:
    if start.folder is None or start.source:
        raise InputError("A teacher labels a folder's own rows. Write one with `contrasort update` first.")
    start.folder.require_items()
    if start.settings.kind == "clusters":
        check_reshapable(start.saved.config)
    elif not start.record.fitted:
        raise InputError(
            f"The model in {start.folder.path} was fitted on other rows. To start anew from these, with "
            "every answer and reply so far, give the teacher to `contrasort train` on that folder."
        )


def _destination(start: Start, out: Destination | None, identity: str) -> Destination:
    if out is None:
        if start.saved.folder is None or start.folder is None:
            raise InputError(
                f"{start.saved.source} is no results folder, so it is not changed in place. Give --out."
            )
        if start.source:
            raise InputError(
                f"{start.source} is no copy of this folder's sheet. To sort other rows, give --out."
            )
        out = Destination(start.folder.path, overwrite=True, identity=identity)
    start.saved.require_apart(out.path)
    if start.folder and out.path.resolve() == start.folder.path.resolve() and not start.source:
        return replace(start.folder.destination(out), overwrite=True)
    return out


def update(saved: Saved, source: Source, flags: Flags, out: Destination) -> Outcome:
    """Learn the waiting answers, and then sort new rows into a new folder."""
    saved.require_apart(out.path)
    (check_reshapable if saved.method.clusters else check_path_head)(saved.config)
    start = open_start(saved, source, flags, new_rows=True)
    inputs = [source.path, str(saved.model), start.settings.namer]
    with claim_folder(out, inputs=inputs, extras=start.extras) as space:
        sorter, folder = start.learnt(space.checkpoints), start.folder
        counts = sorter.coding().counts() if folder and _has_waiting(folder) else sorter.record.counts
        groups, held_out = sorter.estimator.membership().names, sorter.held_out()
        start.going_on(sorter).update()
        opened = [name for name in sorter.groups() if name not in groups]
        sorter.record = replace(sorter.record, keys=sorter.record.keys.including(groups).marking_new(opened))
        if folder and counts:
            from contrasort.steering.waves import last_wave

            wave = last_wave(
                folder.path.resolve().name, counts, folder.rows.ids, groups, held_out, sorter.coding()
            )
            sorter.record = replace(sorter.record, last_wave=wave)
        return write_results(sorter, space, out)
