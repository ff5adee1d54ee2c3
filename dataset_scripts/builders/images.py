"""The six image sets of Contrastive Clustering.

Clustering trains and scores on the same images, so `train` holds all that the paper uses: for CIFAR and
STL-10, the publisher's training and test images together.
"""

import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import datasets
import numpy as np
from PIL import Image

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.builders.base import BenchmarkBuilder, Example, all_or_none, first_file
from contrasort.files.hub_datasets import load_hub_dataset

logger = logging.getLogger(__name__)

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_UNLABELLED = ("unlabelled", "unlabeled")
_COLUMNS = {"image": datasets.Image(), "label": datasets.Value("string")}
_GENERAL_LAYOUT = "one subfolder of images a class, or a Parquet file named after the set"


class ImageBuilder(BenchmarkBuilder):
    """Reads the publisher's binary files, a Parquet file, or one subfolder a class."""

    columns: ClassVar = _COLUMNS
    layout = _GENERAL_LAYOUT
    native_files: ClassVar[tuple[str, ...]] = ()
    parts: ClassVar[tuple[str, ...]] = ("train", "test")  # Subfolders that are merged, if they are there.

    def native_rows(self, split: str) -> Iterator[Example]:
        raise NotImplementedError

    def class_folders(self, folder: Path) -> list[Path]:
        homes = [folder / part for part in self.parts] if (folder / "train").is_dir() else [folder]
        return [
            path for home in homes for path in sorted(home.glob("[!.]*/")) if path.name not in _UNLABELLED
        ]

    def locate(self, folder: Path) -> Sequence[Path]:
        name = type(self).__name__.lower()
        found = all_or_none(folder / file for file in self.native_files)
        found = found or first_file(
            [folder / f"{name}.parquet", folder.parent / "images" / f"{name}.parquet"]
        )
        if found:
            return found
        classes = [_images_in(path) for path in self.class_folders(folder)]
        if len(classes) < 2 or not all(classes):
            return []
        return [
            path for paths in [*classes, *(_images_in(folder / n) for n in _UNLABELLED)] for path in paths
        ]

    def splits(self) -> Sequence[str]:
        has_unlabelled = any(
            path.name == "unlabeled_X.bin" or _label(path) in _UNLABELLED for path in self.files
        )
        return ("train", "unlabelled") if has_unlabelled else ("train",)

    def rows(self, split: str) -> Iterator[Example]:
        if self.files[0].name in self.native_files:
            yield from self.native_rows(split)
        elif self.files[0].suffix == ".parquet":
            table = datasets.Dataset.from_parquet(str(self.files[0]), cache_dir=self._cache_dir_root)
            yield from _standard_columns(table, self.files[0].name).cast_column(
                "image", datasets.Image(decode=False)
            )
        else:
            for path in self.files:
                label = None if _label(path) in _UNLABELLED else _label(path)
                if (label is None) == (split == "unlabelled"):
                    yield {"image": {"bytes": path.read_bytes(), "path": path.name}, "label": label}

    def build(self) -> datasets.DatasetDict:
        splits = super().build()
        count = len(splits["train"].unique("label"))
        if count != self.benchmark.num_classes:
            title, usual = self.benchmark.title, self.benchmark.num_classes
            logger.warning("%s has %d classes, but %s gives %d.", title, usual, self.folder, count)
        return splits


class Cifar10(ImageBuilder):
    """Records of a label and three colour planes. The Python version is a pickle, and is never loaded."""

    layout = f"the publisher's binary (not Python) version unpacked, {_GENERAL_LAYOUT}"
    subfolders: ClassVar[tuple[str, ...]] = ("cifar-10-batches-bin",)
    native_files: ClassVar[tuple[str, ...]] = (
        "batches.meta.txt",
        *(f"data_batch_{number}.bin" for number in range(1, 6)),
        "test_batch.bin",
    )
    label_bytes = 1

    def native_rows(self, split: str) -> Iterator[Example]:
        names = self.files[0].read_text().split()
        for path in self.files[1:]:
            for record in _records(path, self.label_bytes + 3 * 32 * 32):
                pixels = record[self.label_bytes :].reshape(3, 32, 32).transpose(1, 2, 0)
                yield {"image": _png(pixels), "label": names[record[0]]}


class Cifar100(Cifar10):
    """Each record starts with its superclass, which is the label here, and then its class."""

    subfolders = ("cifar-100-binary",)
    native_files = ("coarse_label_names.txt", "train.bin", "test.bin")
    label_bytes = 2


class Stl10(ImageBuilder):
    """Colour planes stored column by column, with labels from 1 in a second file."""

    layout = f"the publisher's binary version unpacked, {_GENERAL_LAYOUT}"
    subfolders = ("stl10_binary",)
    native_files = ("class_names.txt", "train_X.bin", "train_y.bin", "test_X.bin", "test_y.bin")

    def locate(self, folder: Path) -> Sequence[Path]:
        found = super().locate(folder)
        return [*found, *first_file([folder / "unlabeled_X.bin"])] if found else []

    def native_rows(self, split: str) -> Iterator[Example]:
        names = self.files[0].read_text().split()
        for part in ["unlabeled"] if split == "unlabelled" else self.parts:
            records = _records(self.folder / f"{part}_X.bin", 3 * 96 * 96)
            labels: list[str | None] = [None] * len(records)
            if part != "unlabeled":
                labels = [names[number - 1] for number in (self.folder / f"{part}_y.bin").read_bytes()]
            for record, label in zip(records, labels, strict=True):
                yield {"image": _png(record.reshape(3, 96, 96).transpose(2, 1, 0)), "label": label}


class TinyImageNet(ImageBuilder):
    layout = f"the publisher's archive unpacked, {_GENERAL_LAYOUT}"
    subfolders = ("tiny-imagenet-200",)
    parts = ("train",)


class ImageNet10(ImageBuilder):
    """Synsets of ImageNet's training set: the paper's, or those in a `synsets.txt` beside the images."""

    layout = "ImageNet's training images, with a subfolder for each of the set's synsets"
    subfolders = ("ILSVRC/Data/CLS-LOC",)
    parts = ("train",)
    synsets = (
        "n02056570 n02085936 n02128757 n02690373 n02692877 n03095699 n04254680 n04285008 n04467665 n07747607"
    )

    def class_folders(self, folder: Path) -> list[Path]:
        present = super().class_folders(folder)
        listing = folder / "synsets.txt"
        if not listing.is_file() and len(present) <= self.benchmark.num_classes:
            return present  # The subset has been cut out already.
        wanted = (listing.read_text() if listing.is_file() else self.synsets).split()
        home = folder / "train" if (folder / "train").is_dir() else folder
        return [home / synset for synset in wanted]


class ImageNetDogs(ImageNet10):
    synsets = (
        "n02085936 n02086646 n02088238 n02091467 n02097130 n02099601 n02101388 n02101556 "
        "n02102177 n02105056 n02105412 n02105855 n02107142 n02110958 n02112137"
    )


def load_hub_images(repo_id: str) -> datasets.DatasetDict:
    """Take a Hub copy of an image set, and give it the columns and splits of the builders."""
    splits = {name: _standard_columns(rows, repo_id) for name, rows in load_hub_dataset(repo_id).items()}
    labelled = [splits[name] for name in ("train", "test") if name in splits and splits[name][0]["label"]]
    if not labelled:
        raise InputError(f"{repo_id} has no labelled split called train or test. Choose another copy.")
    result = datasets.DatasetDict(train=datasets.concatenate_datasets(labelled))
    for name in splits.keys() & _UNLABELLED:
        result["unlabelled"] = splits[name]
    return result


def _standard_columns(rows: datasets.Dataset, source: str) -> datasets.Dataset:
    image = next((name for name in ("image", "img") if name in rows.features), None)
    label = next((name for name in ("coarse_label", "label") if name in rows.features), None)
    if image is None or label is None:
        raise InputError(f"{source} needs the columns image and label. Found: {', '.join(rows.features)}.")
    values = rows.data.column(label).to_pylist()
    if isinstance(rows.features[label], datasets.ClassLabel):
        values = list(map(dict(enumerate(rows.features[label].names)).get, values))
    labels = [None if value is None else str(value) for value in values]
    images = (
        rows.select_columns(image).rename_columns({image: "image"}).cast_column("image", datasets.Image())
    )
    return images.add_column("label", labels, feature=_COLUMNS["label"])


def _images_in(folder: Path) -> list[Path]:
    """Tiny-ImageNet keeps each class's files one level further down."""
    paths = [*folder.glob("[!.]*"), *folder.glob("images/[!.]*")]
    return sorted(path for path in paths if path.suffix.lower() in _SUFFIXES)


def _label(path: Path) -> str:
    return path.parent.parent.name if path.parent.name == "images" else path.parent.name


def _records(path: Path, size: int) -> np.ndarray:
    if not path.stat().st_size or path.stat().st_size % size:
        raise InputError(f"{path.name} is cut short: it does not hold whole images. Copy it again.")
    return np.memmap(path, dtype=np.uint8, mode="r").reshape(-1, size)


def _png(pixels: np.ndarray) -> dict[str, bytes | None]:
    buffer = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(buffer, format="PNG")
    return {"bytes": buffer.getvalue(), "path": None}
