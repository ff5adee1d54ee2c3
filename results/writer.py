"""The only writer of results folders. Writes are atomic, and a killed run can resume."""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file, digest
from contrasort.files.images import SKIP_MARKER
from contrasort.files.links import LINKS
from contrasort.files.ownership import (
    CHECKPOINTS,
    EARLIER_ANSWERS,
    HISTORY,
    IDENTITY,
    JOURNAL,
    MODEL,
    MOVING,
    RECORD,
    REPLACED,
    REPORT_FILE,
    RESULTS,
    REVIEW_LOCK,
    RUN,
    SHARES,
    SHEET,
    TABLES,
    UNFINISHED,
    is_own,
    keep_added_files,
    require_own,
)
from contrasort.files.workspace import has_content, in_use, locked, same_run
from contrasort.results import history

logger = logging.getLogger(__name__)

_ALWAYS = (SHEET, SHARES, MODEL, REPORT_FILE, RUN, RECORD, JOURNAL)


@dataclass(frozen=True)
class Destination:
    """A folder to write.

    Attributes:
        identity: The run's fingerprint, by which the same command finds its checkpoints.
        read: For an in-place write, the files' digests when they were read, to detect concurrent edits.
        taken_in: The folder's files whose answers are all included in the new results.
        under_review: Whether the writer is the review that holds the folder's lock.
    """

    path: Path
    overwrite: bool = False
    identity: str = "none"
    read: Mapping[str, str | None] = field(default_factory=dict)
    taken_in: Sequence[str] = ()
    under_review: bool = False


@dataclass(frozen=True)
class Workspace:
    """Where a command works until all of its results are ready.

    Attributes:
        results: What is written here moves into the folder when the command succeeds.
        checkpoints: Survives a failed run, so that the same command can resume.
    """

    results: Path
    checkpoints: Path


@contextmanager
def claim_folder(
    out: Destination, *, inputs: Sequence[str | None], extras: Sequence[str]
) -> Iterator[Workspace]:
    """Lock a folder to write the standard files and `extras`. On success they replace all earlier results."""
    folder, work = out.path, out.path / UNFINISHED
    earlier = [name for name in TABLES if is_own(folder / name)]
    earlier += [LINKS] * (folder / LINKS / SKIP_MARKER).is_file()
    outputs = list(dict.fromkeys([*_ALWAYS, *extras, *earlier]))
    for source in filter(None, inputs):
        path = Path(source).expanduser().resolve()
        if any(path.is_relative_to((folder / name).resolve()) for name in (*outputs, UNFINISHED)):
            raise InputError(f"The results would replace the input {source}. Choose another --out folder.")
    with locked(folder):
        require_own(work)
        was_moving = same_run(work / IDENTITY, out.identity) and (work / MOVING).exists()
        _finish_moving(folder)
        _require_free(out, outputs)
        if has_content(folder) and not (out.overwrite or was_moving):
            raise in_use(folder)
        # Another run's checkpoints stay until this one has succeeded: it may only be a mistyped command.
        resuming = same_run(work / IDENTITY, out.identity)
        beside = not resuming and any(work.rglob("checkpoint-*"))
        space = Workspace(work / RESULTS, work / (CHECKPOINTS + f"+{out.identity[:16]}" * beside))
        shutil.rmtree(space.results if resuming or beside else work, ignore_errors=True)
        space.results.mkdir(parents=True)
        if not beside:
            (work / IDENTITY).write_text(out.identity)
        try:
            yield space
            outputs += sorted({path.name for path in space.results.iterdir()} - set(outputs))
            _require_free(out, outputs)  # The folder may have changed during a long run.
            if (folder / MODEL).is_dir():
                keep_added_files(folder / MODEL, space.results / MODEL)
            outputs += history.stage_history(folder, space.results, outputs, read=out.taken_in)
            _flush(space.results)
            _move_in(folder, outputs)
        except BaseException:
            if not (work / MOVING).exists():
                shutil.rmtree(space.results if any(work.rglob("checkpoint-*")) else work, ignore_errors=True)
            raise
        _clear(work)
        history.expire(folder)


def _require_free(out: Destination, outputs: Sequence[str]) -> None:
    for name in (*outputs, HISTORY, f"{HISTORY}/{EARLIER_ANSWERS}"):
        require_own(out.path / name)
        if name.endswith(".csv"):
            history.require_unlocked(out.path / name)
    if not out.under_review and (out.path / REVIEW_LOCK).exists():
        with review_lock(out.path):
            pass
    if changed := [name for name, before in out.read.items() if digest(out.path / name) != before]:
        remedy = "stop the review and start it again" if out.under_review else "run the command again"
        raise InputError(
            f"{changed[0]} has changed meanwhile, so nothing was saved over it. No answer is lost: {remedy}, "
            "and it takes in both."
        )


@contextmanager
def review_lock(folder: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / REVIEW_LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{folder} is already under review. Use that page, or stop that review.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}). Review a copy of it.") from error
    try:
        yield
    finally:
        with suppress(OSError):
            (folder / REVIEW_LOCK).unlink()
        lock.release()


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink() and LINKS not in path.relative_to(folder).parts:
            with suppress(PermissionError), path.open("rb+") as file:
                os.fsync(file.fileno())


def _moves(folder: Path, new: Sequence[str], stale: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    """The remaining renames: move each old output aside, then move its replacement in."""
    work = folder / UNFINISHED
    for name in (*(name for name in new if (work / RESULTS / name).exists()), *stale):
        if os.path.lexists(folder / name):
            yield folder / name, work / REPLACED / name
        if name in new:
            yield work / RESULTS / name, folder / name


def _move_in(folder: Path, outputs: Sequence[str]) -> None:
    """Move the staged outputs in. If a rename fails (a sheet open in Excel), undo the earlier ones."""
    work, done = folder / UNFINISHED, []
    new = [name for name in outputs if (work / RESULTS / name).exists()]
    plan = {"new": new, "stale": [name for name in outputs if name not in new]}
    with atomic_file(work / MOVING) as temporary:
        temporary.write_text(json.dumps(plan))
    try:
        for source, target in _moves(folder, **plan):
            failing = source if source.parent != work / RESULTS else target
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException as error:
        for source, target in reversed(done):
            target.replace(source)
        (work / MOVING).unlink()
        if isinstance(error, PermissionError):
            raise history.is_locked(failing) from error
        raise


def _clear(work: Path) -> None:
    (work / MOVING).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _finish_moving(folder: Path) -> None:
    work = folder / UNFINISHED
    if not (work / MOVING).is_file():
        return
    try:
        plan = dict(json.loads((work / MOVING).read_bytes()))
    except (ValueError, TypeError):  # Earlier formats wrote no plan.
        plan = {"new": sorted(path.name for path in (work / RESULTS).glob("*")), "stale": []}
    names = (*_ALWAYS, *TABLES, LINKS, HISTORY)
    if any(name.split("/")[0] not in names or ".." in name for own in plan.values() for name in own):
        raise InputError(f"{work} is damaged. Move it away.")
    sheet, is_waiting = folder / SHEET, (work / RESULTS / SHEET).exists()
    if is_waiting and sheet.is_file() and sheet.stat().st_mtime >= (work / MOVING).stat().st_mtime:
        logger.warning(
            "The sheet was changed after a write was cut short: see %s.", history.keep_file(sheet, folder)
        )
    for source, target in _moves(folder, **plan):
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
    _clear(work)


def settle(folder: Path) -> None:
    """Finish a write that was killed while it moved its files in."""
    if (folder / UNFINISHED / MOVING).is_file():
        with locked(folder):
            _finish_moving(folder)
