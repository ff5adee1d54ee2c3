"""Backs up files that a person may have edited to `history/`, before a write replaces them."""

import csv
import hashlib
import logging
import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file, cache_folder, digest
from contrasort.files.ownership import (
    EARLIER_ANSWERS,
    HISTORY,
    JOURNAL,
    MODEL,
    RECORD,
    REPORT_FILE,
    RUN,
    SHEET,
    TABLES,
)
from contrasort.files.tables import RowWriter
from contrasort.files.tables.text import guard_formula
from contrasort.modeling.saved_files import CARD_FILE
from contrasort.results.answers import YOUR_ANSWER, Answer, written
from contrasort.results.record import Record, read_json
from contrasort.results.rows import ROW_ID

logger = logging.getLogger(__name__)

CHANGEABLE = (SHEET, *TABLES, RUN, REPORT_FILE, f"{MODEL}/{CARD_FILE}")
MOST_ENTRIES = 10
_KEPT = "-kept"  # Suffix of entries that hold the only copy of some changes, and so never expire.
_EXPIRING = re.compile(r"\d{4}-\d\d-\d\d-\d{6}-\d+")


def stage_history(
    folder: Path, staged: Path, outputs: Collection[str], *, read: Collection[str]
) -> list[str]:
    """Copy into `staged` what replacing the `outputs` of `folder` would lose. Returns the new entries' paths.

    Args:
        read: Files whose answers are all included in the new results.
    """
    digests, before = _written(folder)
    now = {name: digest(folder / name) for name in CHANGEABLE if name.partition("/")[0] in outputs}
    changed = [name for name in now if now[name] and now[name] != digests.get(name)]
    changed = [name for name in changed if name in digests or name != REPORT_FILE]
    if (folder / JOURNAL).is_file() and (folder / JOURNAL).read_bytes().count(b"\n") > 1:
        changed += [JOURNAL] * (JOURNAL not in read)
    after = _written(staged)[1]
    ended = {key: own for key, own in before.items() if key not in after or after[key].label != own.label}
    only_here = [
        name for name in changed if name not in read and (name in digests or name in (SHEET, JOURNAL))
    ]
    names = dict.fromkeys([*changed, *[SHEET] * bool(ended and now.get(SHEET))])
    entries = [f"{HISTORY}/{EARLIER_ANSWERS}"] if ended and _log(folder, staged, ended) else []
    if names:
        entries.append(_new_entry(folder, kept=bool(only_here)))
        (staged / entries[-1]).mkdir(parents=True)
        for name in names:
            shutil.copy2(folder / name, staged / entries[-1] / Path(name).name.lstrip("."))
    if only_here or (ended and SHEET not in read):
        what = " and ".join(only_here or [SHEET])
        logger.warning(
            "The earlier %s held answers or changes, so it is kept in %s.", what, folder / entries[-1]
        )
    return entries


def _written(folder: Path) -> tuple[Mapping[str, str | None], dict[str, Answer]]:
    """The recorded file digests and person's answers of a folder; empty if its record is unreadable."""
    with suppress(InputError, KeyError, TypeError):
        values = read_json(folder / RECORD) or {}
        if "versions" not in values:  # Format 2 recorded only the sheet's digest.
            return {SHEET: values["sheet"]}, {}
        record = Record.from_json(values | {"versions": []})
        return record.digests, {key: answer for key, answer in record.answers.items() if answer.binds}
    return {}, {}


def _log(folder: Path, staged: Path, ended: Mapping[str, Answer]) -> bool:
    """Append changed or dropped answers to the history's list. Returns whether any was new to it."""
    old, new = (place / HISTORY / EARLIER_ANSWERS for place in (folder, staged))
    content = old.read_bytes() if old.exists() else b""
    known = set(content.decode(errors="replace").splitlines())
    new.parent.mkdir(exist_ok=True)
    new.write_bytes(content)
    with new.open("a", encoding="utf-8", errors="replace", newline="") as file:
        rows = [
            (key, own.item if isinstance(own.item, str) else own.item["text"], written(own.label))
            for key, own in ended.items()
        ]
        listed = {tuple(row) for row in csv.reader(known)}
        guarded = (tuple(map(guard_formula, row)) for row in [(ROW_ID, "item", YOUR_ANSWER), *rows])
        csv.writer(file).writerows(row for row in guarded if row not in listed)
    return new.stat().st_size > len(content)


def _new_entry(folder: Path, *, kept: bool) -> str:
    stamp = f"{HISTORY}/{datetime.now():%Y-%m-%d-%H%M%S}"
    taken = [int(re.findall(r"\d+", path.name)[-1]) for path in folder.glob(f"{stamp}-[0-9]*")]
    return f"{stamp}-{max(taken, default=0) + 1:02}" + _KEPT * kept


def expire(folder: Path) -> None:
    """Delete all but the latest `MOST_ENTRIES` entries. Those that end in `-kept` always stay."""
    own = {Path(name).name for name in CHANGEABLE}
    entries = sorted(path for path in (folder / HISTORY).glob("*") if _EXPIRING.fullmatch(path.name))
    for entry in entries[:-MOST_ENTRIES]:
        if entry.is_dir() and {path.name for path in entry.iterdir()} <= own:
            shutil.rmtree(entry, ignore_errors=True)


def keep_file(path: Path, folder: Path) -> Path:
    """Copy a file into `folder`'s history, as an entry that never expires."""
    with atomic_file(copy := folder / _new_entry(folder, kept=True) / path.name) as temporary:
        shutil.copy2(path, temporary)
    return copy


def require_unlocked(path: Path) -> None:
    try:
        with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError), path.open("rb+"):
            pass
    except PermissionError as error:
        raise is_locked(path) from error


def is_locked(path: Path) -> InputError:
    return InputError(
        f"{path} cannot be replaced, so nothing was changed. If it is open in Excel or another program, "
        "close it there, and try again."
    )


def require_apart_from_results(path: Path) -> None:
    """Refuse an `--out` file that would overwrite part of a results folder."""
    if path.name in CHANGEABLE and path.with_name(RECORD).is_file():
        raise InputError(
            f"--out {path} is part of a results folder, and holds its answers or goes with them. Name "
            "another file, or write a whole folder with `contrasort update`."
        )
    require_unlocked(path)


@contextmanager
def replacing_table(path: Path) -> Iterator[RowWriter]:
    """Write a standalone table. An existing file is backed up, unless it is known to be unedited."""
    try:
        with RowWriter(path) as writer:
            yield writer
            if path.is_file() and path.stat().st_size and not is_remembered(digest(path) or ""):
                copy = keep_file(path, path.parent)
                logger.warning("The earlier %s may hold changes, so it is kept as %s.", path.name, copy)
    except PermissionError as error:
        raise is_locked(path) from error
    remember(digest(path) or "")


def _marker(fact: str) -> Path:
    return cache_folder("written") / hashlib.sha256(fact.encode(errors="replace")).hexdigest()[:32]


def remember(fact: str) -> None:
    """Record a hash of `fact` in the cache, for output that has no results folder to record it."""
    with suppress(OSError):
        _marker(fact).touch()


def is_remembered(fact: str) -> bool:
    return _marker(fact).exists()
