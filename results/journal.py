"""The answers that are not yet saved, a line of JSON each. One counts once it is on the disk."""

import hashlib
import json
import logging
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file
from contrasort.files.ownership import JOURNAL
from contrasort.results.answers import Answer, Label, label_of
from contrasort.results.checks import Checks
from contrasort.results.rows import Rows

logger = logging.getLogger(__name__)

Entry = dict[str, Any]
"""One step of a review. It names groups as they were called after the steps before it.

`do` is one of these:
    answer: `rows`, and `labels`, which has one for each row. An empty label takes an answer back.
    skip: `rows`. This and `answer` have `check` if the review asked about the row: true for a random check.
    rename, merge, remove, split: `groups`; `to`, which is the new name or the group to merge into; and
        `renamed`, which says what becomes of each name.
`first_key` is the lowest `GroupKeys` number that a group opened by the step may take.
"""
HEADER = b'{"contrasort": 1}\n'
ABOUT_ROWS = ("answer", "skip")


def answers_in(entries: Iterable[Entry]) -> dict[int, Label]:
    """Each row's last label."""
    answers = (entry for entry in entries if entry["do"] == "answer")
    return {
        row: tuple(label) for own in answers for row, label in zip(own["rows"], own["labels"], strict=True)
    }


def with_checks(checks: Checks, entries: Iterable[Entry], ids: Sequence[str]) -> Checks:
    """`checks`, with the rows that these entries drew at random from a sheet with these `ids`."""
    asked = [entry for entry in entries if "check" in entry]
    drawn = (ids[row] for entry in asked if entry["check"] for row in entry["rows"])
    return checks.with_drawn(ids, drawn) if asked else checks


def batches(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    """Consecutive answers, which are learnt together; and each change of the groups on its own."""
    for is_answer, run in groupby(entries, key=lambda entry: entry["do"] in ABOUT_ROWS):
        steps = list(run)
        yield from [steps] if is_answer else ([entry] for entry in steps)


class Journal:
    """Lines are only ever added: an undo is a line too.

    An entry's `rows` are written with their ids, so they are found again in a sheet that was reordered.

    Args:
        answers: Those of the folder, with any that are waiting in its sheet.
        changed_at: For each row that has one of the latter, when the sheet was saved. The later answer wins.

    Attributes:
        entries: Those that stand, oldest first, each with an `id`.
        is_whole: Whether every answer in the file has found its row.
    """

    def __init__(
        self, folder: Path, rows: Rows, answers: Mapping[str, Answer], changed_at: Mapping[str, float]
    ) -> None:
        self._path, self._rows, self._answers, self._changed_at = folder / JOURNAL, rows, answers, changed_at
        self.entries: list[Entry] = []
        self.is_whole = True
        if self._path.exists():
            self._read()

    def add(self, entry: Entry) -> None:
        """An entry that is redone keeps its `id`."""
        entry = {"id": secrets.token_hex(6), **entry}
        ids = [self._rows.ids[row] for row in entry.get("rows", ())]
        self._append(entry | {"row_ids": ids, "before": list(map(self._label, ids)), "time": time.time()})
        self.entries.append(entry)

    def _label(self, key: str) -> list[str]:
        return list(self._answers[key].label) if key in self._answers else []

    def withdraw(self, key: str) -> None:
        self._append({"undo": key})
        self._forget(key)

    def discard_if_empty(self) -> None:
        if self.is_whole and not self.entries:
            self._path.unlink(missing_ok=True)

    def _forget(self, key: str) -> None:
        self.entries = [entry for entry in self.entries if entry["id"] != key]

    def _append(self, line: Entry) -> None:
        if not self._path.exists():
            with atomic_file(self._path) as temporary:
                _write(temporary, HEADER)
            with suppress(OSError):  # Windows does not open folders.
                folder = os.open(self._path.parent, os.O_RDONLY)
                try:
                    os.fsync(folder)
                finally:
                    os.close(folder)
        os.truncate(self._path, self._path.read_bytes().rindex(b"\n") + 1)
        _write(self._path, json.dumps(line).encode() + b"\n")

    def _read(self) -> None:
        content = self._path.read_bytes()
        if not content.startswith(HEADER):
            raise InputError(f"{self._path} is not a journal that this release wrote. Move it away.")
        whole = content.rindex(b"\n") + 1  # A line that was cut short was never shown as taken.
        for number, line in enumerate(content[len(HEADER) : whole].splitlines(), 2):
            try:
                self._take(json.loads(line))
            except (ValueError, TypeError, KeyError):
                self.is_whole = False
                logger.warning("Line %d of %s is damaged, and is left out.", number, self._path)

    def _take(self, line: Entry) -> None:
        if "undo" in line:
            self._forget(line["undo"])
            return
        entry = {**line, "id": line["id"], "do": line["do"]}
        if "hashes" in entry:  # Format 2 knew a row by its text.
            rows = map(self._find, entry.get("rows", ()), entry.pop("hashes"))
            ids = [None if row is None else self._rows.ids[row] for row in rows]
            entry |= {"row_ids": ids, "before": [None] * len(ids), "time": self._path.stat().st_mtime}
            entry = _from_format_2(entry)
        ids, before, answered_at = (entry.pop(name) for name in ("row_ids", "before", "time"))
        if gone := sum(key not in self._row_of_id for key in ids):
            self.is_whole = False
            logger.warning("An unsaved answer was about %d rows that the sheet no longer has.", gone)
        standing = [
            at
            for at, (key, label) in enumerate(zip(ids, before, strict=True))
            if key in self._row_of_id
            and (self._changed_at.get(key, 0) < answered_at or self._label(key) == label)
        ]
        if ids:
            entry["rows"] = [self._row_of_id[ids[at]] for at in standing]
        if entry["do"] == "answer":
            entry["labels"] = [entry["labels"][at] for at in standing]
        if standing or not ids:
            self.entries.append(entry)

    def _find(self, row: int, digest: str) -> int | None:
        names = self._rows.names
        return (
            row if 0 <= row < len(names) and _hash(names[row]) == digest else self._rows_by_hash.get(digest)
        )

    @cached_property
    def _row_of_id(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self._rows.ids)}

    @cached_property
    def _rows_by_hash(self) -> dict[str, int]:
        return {_hash(item): row for row, item in enumerate(self._rows.names)}


def _from_format_2(entry: Entry) -> Entry:
    """It had its own steps for clusters and for categories."""
    if entry["do"] in ("move", "label"):
        label = [entry["to"]] if entry["do"] == "move" else label_of(map(tuple, entry["paths"]))
        return entry | {"do": "answer", "labels": [label] * len(entry["rows"])}
    if "cluster" in entry:
        renamed = {entry["cluster"]: entry["to"]} if "to" in entry else {}
        return entry | {"groups": [entry["cluster"]], "renamed": renamed}
    return entry


def _hash(item: str) -> str:
    return hashlib.blake2b(item.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def _write(path: Path, line: bytes) -> None:
    """Append all of `line` or, as on a full disk, none of it."""
    with path.open("ab", buffering=0) as file:
        size, rest = file.seek(0, os.SEEK_END), memoryview(line)
        try:
            while rest:
                rest = rest[file.write(rest) :]
            os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
