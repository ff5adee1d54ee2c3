"""Output folders: one run at a time, nothing replaced unasked, and a killed run can go on."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from contrasort.configuration.errors import InputError
from contrasort.files.disk import remove_folder
from contrasort.files.ownership import (
    IDENTITY,
    LOCK,
    REVIEW_LOCK,
    SYSTEM_FILES,
    UNFINISHED,
    own_checkpoints,
    require_own,
)
from contrasort.modeling import saved_files

_INPUTS = ("input", "data", "data_dir", "train_file", "validation", "taxonomy", "encoder")
_MORE_INPUTS = ("test", "unlabelled", "names", "namer", "model", "vectors")
_UNKNOWN_TO_FORMAT_1: tuple[str, ...] = ("header", "encoding", "label_separator", "level_separator")
_UNKNOWN_TO_FORMAT_1 += ("prompt", "keep_boilerplate", "vectors", "per", "namer_model", "namer_instruction")
# A run of two phases keeps the checkpoints of one of them in a subfolder.
FIRST_PHASE, SECOND_PHASE = "instance-phase", "second-phase"
_SET_ASIDE = ".earlier-run"
_CLUTTER = (LOCK, REVIEW_LOCK, IDENTITY, UNFINISHED, *SYSTEM_FILES)


def input_paths(settings: Mapping[str, Any]) -> dict[str, Path]:
    """The files and folders that `settings` name as inputs."""
    return {
        name: Path(value).expanduser().resolve()
        for name, value in settings.items()
        if name in _INPUTS + _MORE_INPUTS and value and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
    }


def fingerprint(settings: Mapping[str, Any], *, ignore: Path) -> str:
    """Identify a run by its settings, and by the place, size and date of any input that they name.

    Returns two hashes, and either identifies the run. The second is format 1's, with the paths as typed.

    Args:
        ignore: The output folder, which may lie inside a folder of inputs.
    """
    paths, output = input_paths(settings), ignore.resolve()
    stamps = {
        name: [
            (str(path), path.stat().st_size, path.stat().st_mtime_ns)
            for path in (sorted(root.rglob("*")) if root.is_dir() else [root])
            if path.is_file() and (path == root or not path.is_relative_to(output))
        ]
        for name, root in paths.items()
    }
    unset = {k for k in _UNKNOWN_TO_FORMAT_1 if settings.get(k) is None or settings[k] is False}
    typed = {k: value for k, value in settings.items() if k not in unset}
    typed_stamps = [stamp for name, own in stamps.items() if name in _INPUTS for stamp in own]
    return " ".join(
        hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()
        for facts in ([{**typed, **paths}, stamps], [typed, typed_stamps])
    )


def in_use(folder: Path) -> InputError:
    return InputError(
        f"The output folder {folder} is in use. Choose another, or replace its results with --overwrite."
    )


def has_content(folder: Path) -> bool:
    return any(path.name not in _CLUTTER for path in folder.iterdir())


@contextmanager
def locked(folder: Path) -> Iterator[None]:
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


def same_run(record: Path, identity: str) -> bool:
    return record.is_file() and not set(record.read_text().split()).isdisjoint(identity.split())


def _checkpoints(folder: Path) -> list[Path]:
    return [path for phase in ("", FIRST_PHASE, SECOND_PHASE) for path in own_checkpoints(folder / phase)]


def _move_run(source: Path, target: Path) -> None:
    for path in (*_checkpoints(source), *source.glob(IDENTITY)):
        (moved := target / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        path.replace(moved)


@contextmanager
def claim_training_folder(
    folder: Path, identity: str | None, *, overwrite: bool, inputs: Iterable[Path], outputs: Iterable[str]
) -> Iterator[None]:
    """Reserve a training script's `output_dir`. Every process calls this; the main one acts.

    Args:
        identity: The run's fingerprint. An unfinished run may go on in its own folder. None takes the folder
            as it is, for a checkpoint that the user named.
        outputs: The names of the model's files.
    """
    from contrasort.runtime.processes import on_main_process

    aside = folder / _SET_ASIDE

    def claim() -> None:
        stack.enter_context(locked(folder))
        if foreign := saved_files.foreign_files(folder, outputs):
            raise saved_files.refusal(foreign[0])
        settle()
        checkpoints = [path.resolve() for path in _checkpoints(folder)]
        for source in inputs:
            is_model = source == folder.resolve() and saved_files.saved_config(folder)
            if is_model or any(map(source.is_relative_to, checkpoints)):
                raise InputError(
                    f"The results would replace the input {source}. Choose another --output_dir."
                )
        stack.callback(settle)
        if identity is None or same_run(folder / IDENTITY, identity):
            return
        if has_content(folder) and not overwrite:
            raise in_use(folder)
        aside.mkdir()
        _move_run(folder, aside)
        (folder / IDENTITY).write_text(identity)

    def settle() -> None:
        """Restore the earlier run's set-aside checkpoints, unless a later run finished or made its own."""
        if aside.is_dir() and not _checkpoints(folder):
            (folder / IDENTITY).unlink(missing_ok=True)
            _move_run(aside, folder)
        remove_folder(aside)
        if not has_content(folder):
            (folder / IDENTITY).unlink(missing_ok=True)

    def finish() -> None:
        remove_folder(aside)
        (folder / IDENTITY).unlink(missing_ok=True)

    with ExitStack() as stack:
        on_main_process(claim)
        yield
        on_main_process(finish)
