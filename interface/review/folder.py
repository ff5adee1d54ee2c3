"""The folder under review: one review at a time, and a Save that happens whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from contrasort.configuration.errors import InputError
from contrasort.files.disk import replace_folder
from contrasort.files.ownership import IDENTITY, JOURNAL, MOVING, RECORD, RESULTS, UNFINISHED
from contrasort.files.record import SHEET, digest, mark_answered
from contrasort.files.workspace import claim_output_folder
from contrasort.inference.saving import locate_model
from contrasort.review.journal import HEADER

_LOCK = ".review.lock"
_IDENTITY = "review"


class Folder:
    """A folder of results, and what it held when it was last read or written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._half_saved = False
        _settle(path)
        if not (path / "model" / "config.json").is_file():
            raise InputError(
                f"{path} holds no results to review. Give the --out folder of `contrasort cluster` or "
                "`contrasort train`."
            )
        self.method = locate_model(path / "model")[2]
        self._digests = _digests(path)

    @contextmanager
    def saving(self, outputs: Sequence[str]) -> Iterator[Path]:
        """Yield an empty folder, whose `outputs` then replace those of this one.

        The sheet moves in first, and an empty journal last. So once `_settle` has run, wherever the process
        was killed, each answer is either in the results or in the journal, and never in both.
        """
        self._require_unchanged()
        order = [SHEET, *(name for name in outputs if name != SHEET), JOURNAL]
        try:
            with claim_output_folder(self.path, _IDENTITY, overwrite=True, inputs=[], outputs=order) as space:
                yield space.results
                (space.results / JOURNAL).write_bytes(HEADER)
                mark_answered(space.results)
                _flush(space.results)
                self._require_unchanged()
        except BaseException:
            self._half_saved = _is_half_saved(self.path)
            raise
        self._digests = _digests(self.path)

    def require_whole(self) -> None:
        if self._half_saved:
            raise InputError(
                "The last Save was cut short. Stop the review and start it again, to finish that."
            )

    def _require_unchanged(self) -> None:
        if changed := [name for name, now in _digests(self.path).items() if now != self._digests[name]]:
            raise InputError(
                f"{changed[0]} has changed since the review began, so nothing was saved over it. Your "
                "answers are kept: stop the review and start it again, and it takes in both."
            )


@contextmanager
def hold_folder(path: Path) -> Iterator[Folder]:
    from filelock import FileLock, Timeout

    if not path.is_dir():
        raise InputError(
            f"There is no folder {path}. Give the --out folder of `contrasort cluster` or `contrasort train`."
        )
    lock = FileLock(path / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(f"{path} is already under review. Use that page, or stop that review.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {path} ({error.strerror}). Review a copy of it.") from error
    try:
        yield Folder(path)
    finally:
        with suppress(OSError):
            (path / _LOCK).unlink()
        lock.release()


def _says_review(marker: Path) -> bool:
    return marker.is_file() and marker.read_bytes() == _IDENTITY.encode()


def _is_half_saved(folder: Path) -> bool:
    work = folder / UNFINISHED
    return _says_review(work / MOVING) and not (work / RESULTS / SHEET).exists()


def _settle(folder: Path) -> None:
    """Finish a Save that had begun to replace the results, and drop one that had not."""
    work = folder / UNFINISHED
    if _is_half_saved(folder):
        for new in sorted((work / RESULTS).glob("*"), key=lambda path: path.name == JOURNAL):
            if new.is_dir():
                replace_folder(new, folder / new.name)
            else:
                new.replace(folder / new.name)
        for earlier in folder.glob(".model.*.partial"):
            shutil.rmtree(earlier, ignore_errors=True)
    if _says_review(work / MOVING):
        (work / MOVING).unlink()
    if _says_review(work / IDENTITY):
        shutil.rmtree(work, ignore_errors=True)


def _flush(folder: Path) -> None:
    for path in folder.rglob("*"):
        if path.is_file() and not path.is_symlink():
            with suppress(PermissionError), path.open("rb+") as file:
                os.fsync(file.fileno())


def _digests(folder: Path) -> dict[str, str | None]:
    return {name: digest(folder / name) for name in (SHEET, RECORD, "model/config.json")}
