"""What the builders share: finding a set's files, and a cache keyed on their content."""

import hashlib
import inspect
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import datasets

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.builders.downloading import download
from contrasort.dataset_scripts.registry import find_benchmark
from contrasort.files.disk import cache_folder
from contrasort.files.tables import read_paths, read_table

Example = dict[str, Any]

SPLITS = ("train", "validation", "test")


class BenchmarkBuilder(datasets.GeneratorBasedBuilder):
    """A subclass says which files in a folder are its own (`locate`), and reads them (`rows`)."""

    VERSION = datasets.Version("1.0.0")
    columns: ClassVar[dict[str, Any]]
    layout: ClassVar[str]  # The files that it needs, in words.
    subfolders: ClassVar[tuple[str, ...]] = ()  # Where the publisher's archive puts them.

    def __init__(self, name: str, *, data_dir: str | os.PathLike[str] | None = None) -> None:
        self.benchmark = find_benchmark(name)
        if data_dir is None and not self.benchmark.downloads:
            raise InputError(
                f"{self.benchmark.title} cannot be downloaded automatically ({self.benchmark.credit}). "
                f"With --data-dir, name a folder that holds {self.layout}."
            )
        root = download(self.benchmark.downloads) if data_dir is None else Path(data_dir).expanduser()
        self.folder, self.files = self._search(root.resolve(), name)
        super().__init__(cache_dir=str(cache_folder("datasets")), dataset_name=name, hash=self._digest())

    def locate(self, folder: Path) -> Sequence[Path]:
        """Every file that would be read if the set were in `folder`; nothing if it is not there."""
        raise NotImplementedError

    def splits(self) -> Sequence[str]:
        return ("train",)

    def rows(self, split: str) -> Iterable[Example]:
        raise NotImplementedError

    def build(self) -> datasets.DatasetDict:
        """Build the set, or open it in the cache."""
        try:
            self.download_and_prepare()
        except datasets.exceptions.DatasetGenerationError as error:
            cause = error.__cause__
            if isinstance(cause, InputError):
                raise cause from None
            raise InputError(
                f"Cannot read {self.benchmark.title} in {self.folder} ({cause!r}). Expected {self.layout}."
            ) from cause
        return self.as_dataset()

    def _search(self, root: Path, name: str) -> tuple[Path, list[Path]]:
        usual = Path(self.benchmark.location).parts
        homes = [root.joinpath(*usual[start:]) for start in range(len(usual))] + [root / name, root]
        for folder in (home / inner for home in homes for inner in (*self.subfolders, "")):
            if files := list(self.locate(folder)):
                return folder, files
        raise InputError(f"{self.benchmark.title} was not found in {root}. Expected {self.layout}.")

    def _digest(self) -> str:
        """Covers the builders' own code too, so that no change to it leaves a stale cache."""
        digest = hashlib.sha256(inspect.getsource(inspect.getmodule(self) or type(self)).encode())
        for path in self.files:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").digest()
            digest.update(os.fsencode(os.path.relpath(path, self.folder)) + content)
        return digest.hexdigest()[:32]

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(
            description=self.benchmark.title,
            citation=self.benchmark.credit,
            license=self.benchmark.terms,
            features=datasets.Features(self.columns),
        )

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(name=split, gen_kwargs={"split": split}) for split in self.splits()]

    def _generate_examples(self, split: str) -> Iterator[tuple[int, Example]]:
        count = 0
        for count, row in enumerate(self.rows(split), 1):
            yield count, row
        if not count:
            raise InputError(
                f"The files in {self.folder} give no rows for {split!r}. Expected {self.layout}."
            )


class HierarchicalBuilder(BenchmarkBuilder):
    """Reads a set's native files, or a converted copy: one Parquet file a split, with `text` and `labels`."""

    columns: ClassVar = {"text": datasets.Value("string"), "labels": datasets.List(datasets.Value("string"))}

    def locate_native(self, folder: Path) -> Sequence[Path]:
        raise NotImplementedError

    def native_rows(self, split: str) -> Iterable[tuple[str, Iterable[tuple[str, ...]]]]:
        """Each row's text and paths."""
        raise NotImplementedError

    def locate(self, folder: Path) -> Sequence[Path]:
        return all_or_none(folder / f"{split}.parquet" for split in SPLITS) or self.locate_native(folder)

    def splits(self) -> Sequence[str]:
        return SPLITS

    def rows(self, split: str) -> Iterator[Example]:
        if self.files[0].suffix == ".parquet":
            table = read_table(self.files[SPLITS.index(split)])
            rows: Iterable[Any] = zip(table.column("text"), read_paths(table, ["labels"]), strict=True)
        else:
            rows = self.native_rows(split)
        for text, paths in rows:
            yield {"text": text, "labels": [" > ".join(path) for path in _deepest(paths)]}


def all_or_none(paths: Iterable[Path]) -> list[Path]:
    files = list(paths)
    return files if all(path.is_file() for path in files) else []


def first_file(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_file()][:1]


def _deepest(paths: Iterable[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Leave out paths that another one implies."""
    unique = list(dict.fromkeys(paths))
    ancestors = {path[:depth] for path in unique for depth in range(len(path))}
    return [path for path in unique if path not in ancestors]
