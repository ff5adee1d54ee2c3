"""Output folders: one run at a time, nothing replaced unasked, and a killed run can go on."""

import hashlib
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import remove_folder, replace_folder
from contrasort.files.ownership import (
    CHECKPOINTS,
    IDENTITY,
    LOCK,
    MOVING,
    RESULTS,
    SYSTEM_FILES,
    UNFINISHED,
    keep_added_files,
    require_own,
)

_PATH_SETTINGS = ("input", "data", "data_dir", "train_file", "validation", "taxonomy", "encoder")
_CLUTTER = (LOCK, IDENTITY, UNFINISHED, *SYSTEM_FILES)


def fingerprint(settings: Mapping[str, Any], *, ignore: Path) -> str:
    """Identify a run by its settings, and by the size and date of any input that they name.

    Args:
        ignore: The output folder, which may lie inside a folder of inputs.
    """
    stamps = []
    for name, value in settings.items():
        if name in _PATH_SETTINGS and value and Path(value).expanduser().exists():
            root, output = Path(value).expanduser().resolve(), ignore.resolve()
            for path in sorted(root.rglob("*")) if root.is_dir() else [root]:
                if path.is_file() and (path == root or not path.is_relative_to(output)):
                    stamps.append((str(path), path.stat().st_size, path.stat().st_mtime_ns))
    return hashlib.sha256(json.dumps([settings, stamps], sort_keys=True, default=str).encode()).hexdigest()


def _in_use(folder: Path) -> InputError:
    return InputError(
        f"The output folder {folder} is in use. Choose another, or replace its results with --overwrite."
    )


def _has_content(folder: Path) -> bool:
    return any(path.name not in _CLUTTER for path in folder.iterdir())


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Create and lock `folder`. If the block leaves a new folder empty, it is removed again."""
    from filelock import FileLock, Timeout  # It imports asyncio, which `--help` should not wait for.

    if folder.exists() and not folder.is_dir():
        raise InputError(f"The output folder {folder} is a file. Choose another name.")
    require_own(folder / LOCK)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        lock.acquire(blocking=False)
    except Timeout as error:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another folder."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot write to {folder} ({error.strerror}). Choose another folder.") from error
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / LOCK).unlink(missing_ok=True)
            for path in created:
                path.rmdir()


def _same_run(folder: Path, identity: str | None) -> bool:
    return (folder / IDENTITY).is_file() and (folder / IDENTITY).read_text() == identity


@dataclass
class Workspace:
    """Where a command works until all of its results are ready.

    Attributes:
        results: What is written here moves into the output folder when the command succeeds.
        checkpoints: Outlives a failed run, so that the same command can go on from it.
    """

    results: Path
    checkpoints: Path


@contextmanager
def claim_output_folder(
    folder: Path, identity: str, *, overwrite: bool, inputs: Sequence[str | None], outputs: Sequence[str]
) -> Iterator[Workspace]:
    """Reserve a command's output folder. With `overwrite`, earlier `outputs` are replaced."""
    for source in filter(None, inputs):
        for name in outputs:
            if Path(source).resolve().is_relative_to((folder / name).resolve()):
                raise InputError(
                    f"The results would replace the input {source}. Choose another --out folder."
                )
    with _locked(folder):
        work = folder / UNFINISHED
        for name in (*outputs, UNFINISHED):
            require_own(folder / name)
        resuming = _same_run(work, identity)
        if _has_content(folder) and not (overwrite or (resuming and (work / MOVING).exists())):
            raise _in_use(folder)
        space = Workspace(work / RESULTS, work / CHECKPOINTS)
        shutil.rmtree(space.results if resuming else work, ignore_errors=True)
        space.results.mkdir(parents=True)
        (work / IDENTITY).write_text(identity)
        try:
            yield space
            for name in outputs:  # The folder may have changed during a long run.
                require_own(folder / name)
            if (folder / "model").is_dir():
                keep_added_files(folder / "model", space.results / "model")
        except BaseException:
            shutil.rmtree(space.results if any(work.rglob("checkpoint-*")) else work, ignore_errors=True)
            raise
        (work / MOVING).touch()
        for name in outputs:
            new, old = space.results / name, folder / name
            if new.is_dir():
                replace_folder(new, old)
            elif new.exists():
                new.replace(old)
            elif old.is_dir():  # Left by an earlier run, and no longer true.
                remove_folder(old)
            else:
                old.unlink(missing_ok=True)
        shutil.rmtree(work, ignore_errors=True)


@contextmanager
def claim_training_folder(folder: Path, identity: str | None, *, overwrite: bool) -> Iterator[None]:
    """Reserve a training script's `output_dir`. Every process calls this; the main one acts.

    Args:
        identity: The run's fingerprint. An unfinished run may go on in its own folder. None takes the folder
            as it is, for a checkpoint that the user named.
    """
    from contrasort.runtime.processes import on_main_process

    def claim() -> None:
        stack.enter_context(_locked(folder))
        stack.callback(forget_if_empty)
        if identity is None or _same_run(folder, identity):
            return
        if _has_content(folder) and not overwrite:
            raise _in_use(folder)
        for state in [
            *folder.glob("checkpoint-*/trainer_state.json"),
            *folder.glob("*/checkpoint-*/trainer_state.json"),
        ]:
            remove_folder(state.parent)
        (folder / IDENTITY).write_text(identity)

    def forget_if_empty() -> None:
        if not _has_content(folder):
            (folder / IDENTITY).unlink(missing_ok=True)

    with ExitStack() as stack:
        on_main_process(claim)
        yield
        on_main_process(lambda: (folder / IDENTITY).unlink(missing_ok=True))
