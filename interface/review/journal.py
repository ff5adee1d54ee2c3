"""The answers that are not yet saved, a line of JSON each. One counts once it is on the disk."""

import hashlib
import json
import logging
import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import atomic_file
from contrasort.files.ownership import JOURNAL

logger = logging.getLogger(__name__)

Entry = dict[str, Any]
HEADER = b'{"contrasort": 1}\n'


class Journal:
    """Lines are only ever added: an undo is a line too.

    An entry's `rows` are written with a hash of each, so they are found again in a sheet that was reordered.

    Attributes:
        entries: Those that stand, oldest first, each with an `id`.
    """

    def __init__(self, folder: Path, items: Sequence[str]) -> None:
        self._path, self._items = folder / JOURNAL, items
        self.entries: list[Entry] = []
        if self._path.exists():
            self._read()

    def add(self, entry: Entry) -> None:
        entry = {"id": secrets.token_hex(6), **entry}
        self._append(entry | {"hashes": [_hash(self._items[row]) for row in entry.get("rows", ())]})
        self.entries.append(entry)

    def withdraw(self, key: str) -> None:
        self._append({"undo": key})
        self._forget(key)

    def clear(self) -> None:
        """Start afresh, once the answers are saved."""
        self.entries = []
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
        _write(self._path, json.dumps(line).encode() + b"\n")

    def _read(self) -> None:
        content = self._path.read_bytes()
        if not content.startswith(HEADER):
            raise InputError(f"{self._path} is not a journal that this release wrote. Move it away.")
        whole = content.rindex(b"\n") + 1
        if whole < len(content):  # The process died while writing this, so no page showed it as taken.
            os.truncate(self._path, whole)
        for number, line in enumerate(content[len(HEADER) : whole].splitlines(), 2):
            try:
                self._take(json.loads(line))
            except (ValueError, TypeError, KeyError):
                logger.warning("Line %d of %s is damaged, and is left out.", number, self._path)

    def _take(self, line: Entry) -> None:
        if "undo" in line:
            return self._forget(line["undo"])
        entry = {**line, "id": line["id"], "do": line["do"]}
        hashes = entry.pop("hashes")
        if hashes:
            found = [self._find(row, digest) for row, digest in zip(entry["rows"], hashes, strict=True)]
            entry["rows"] = [row for row in found if row is not None]
            if gone := found.count(None):
                logger.warning("An unsaved answer was about %d rows that the sheet no longer has.", gone)
            if not entry["rows"]:
                return None
        return self.entries.append(entry)

    def _find(self, row: int, digest: str) -> int | None:
        in_place = 0 <= row < len(self._items) and _hash(self._items[row]) == digest
        return row if in_place else self._rows_by_hash.get(digest)

    @cached_property
    def _rows_by_hash(self) -> dict[str, int]:
        return {_hash(item): row for row, item in enumerate(self._items)}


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
