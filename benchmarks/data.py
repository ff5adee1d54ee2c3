"""The benchmark sets, and samples of them. A sample is the same for every seed."""

from pathlib import Path
from typing import Any

import numpy as np

from contrasort.dataset_scripts import load_benchmark
from contrasort.files.examples import Examples, numbered
from contrasort.files.images import read_images
from contrasort.files.tables import clean_text, parse_paths, read_table

IMAGE_SETS = {"flowers": ("images/flowers", "folder"), "cifar10": ("images/cifar10.parquet", "label")}
_OTHER_IMAGES = {"clothing": ("images/clothing.parquet", "label")}
# Sets like users' own, each a file `everyday/NAME.csv` of `text` and `label`.
EVERYDAY = {
    "hwu64": "HWU64",
    "massive_en": "MASSIVE",
    "mtop_en": "MTOP",
    "snips": "SNIPS",
    "dstc11_insurance": "Insurance calls",
    "survey_effects": "Survey answers",
    "review_aspects": "Review clauses",
    "flipkart": "Flipkart products",
    "arxiv_titles": "arXiv titles",
    "cfpb": "CFPB complaints",
}
# The default encoder was trained on English.
OTHER_LANGUAGES = {"sib_es": "Spanish sentences", "xsid_ja": "Japanese requests"}
_SPLITS = ("train", "validation", "test")


def sample(size: int, limit: int | None) -> list[int]:
    return np.sort(np.random.default_rng(0).permutation(size)[:limit]).tolist()


def load_texts(data: Path, name: str, limit: int | None = None) -> tuple[list[str], list[str]]:
    """Short texts and their classes. Of CLINC150, the test split."""
    if name in EVERYDAY | OTHER_LANGUAGES:
        table = read_table(data / "everyday" / f"{name}.csv", expect=["text", "label"])
        pairs = list(zip(table.texts(["text"]), table.column("label"), strict=True))
        chosen = [pairs[row] for row in sample(len(pairs), limit)]
        return [text for text, _ in chosen], [label for _, label in chosen]
    rows = load_benchmark(name, data_dir=data)["test" if name == "clinc150" else "train"]
    rows = rows[sample(len(rows), limit)]
    return [clean_text(text) for text in rows["text"]], rows["label"]


def load_level(data: Path, name: str, level: int, limit: int) -> tuple[list[str], list[str]]:
    """The training texts of a taxonomy that have one category at `level`, and that category."""
    rows = load_benchmark(name, data_dir=data)["train"].to_list()
    tops = [{" > ".join(path.split(" > ")[:level]) for path in row["labels"]} for row in rows]
    single = [index for index, labels in enumerate(tops) if len(labels) == 1]
    chosen = [single[index] for index in sample(len(single), limit)]
    return [clean_text(rows[index]["text"]) for index in chosen], [min(tops[index]) for index in chosen]


def load_splits(data: Path, name: str, limit: int | None = None) -> list[Examples]:
    """A taxonomy's training, validation and test examples; at most `limit` of each."""
    splits, found = load_benchmark(name, data_dir=data), []
    for split in _SPLITS:
        rows = splits[split][:limit]
        texts = [clean_text(text) for text in rows["text"]]
        found.append(numbered(texts, parse_paths(rows["labels"]), f"the {split} split"))
    return found


def load_intent_splits(data: Path, *, domains: int, each: int) -> list[Examples]:
    """CLINC150 as a taxonomy of `domain > intent`: its first domains, and each intent's first rows."""
    found = []
    for split in _SPLITS:
        table = read_table(data / "clinc150" / f"{split}.csv")
        texts, kept = table.column("text"), sorted(set(table.column("domain")))[:domains]
        rows: dict[tuple[str, ...], list[int]] = {}
        for row, path in enumerate(zip(table.column("domain"), table.column("intent"), strict=True)):
            if path[0] in kept:
                rows.setdefault(path, []).append(row)
        chosen = [(texts[row], [path]) for path, own in rows.items() for row in own[:each]]
        found.append(numbered([text for text, _ in chosen], [paths for _, paths in chosen], split))
    return found


def load_images(data: Path, name: str, limit: int | None = None) -> tuple[list[Any], np.ndarray]:
    """Images and their classes. `digits` is the set of 8-pixel digits that comes with scikit-learn."""
    images: Any
    if name == "digits":
        from sklearn.datasets import load_digits

        digits = load_digits()
        images, truth = (digits.images * 255 / 16).astype(np.uint8), digits.target
    else:
        location, column = (IMAGE_SETS | _OTHER_IMAGES)[name]
        found = read_images(data / location)
        images, truth = found.images, np.array(found.truth(column))
    chosen = sample(len(images), limit)
    return [images[index] for index in chosen], truth[chosen]
