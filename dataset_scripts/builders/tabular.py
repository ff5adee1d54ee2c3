"""Taxonomy benchmarks that are published as one table: Web of Science and Amazon reviews."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from contrasort.dataset_scripts.builders.base import SPLITS, HierarchicalBuilder, all_or_none, first_file
from contrasort.files.tables import Table, read_paths, read_table

Row = tuple[str, list[tuple[str, ...]]]


class WebOfScience(HierarchicalBuilder):
    """Lower-cased abstracts, split 64/16/20 with the seeds of HGCLR's release."""

    layout = "Meta-data/Data.xlsx of the Mendeley archive (or Data.txt), or one Parquet file a split"
    subfolders = ("Meta-data", "WebOfScience/Meta-data")

    def locate_native(self, folder: Path) -> Sequence[Path]:
        return first_file([folder / "Data.xlsx", folder / "Data.txt"])

    @cached_property
    def _all_rows(self) -> list[Row]:
        table = read_table(self.files[0], expect=["Y1,Y2,Domain,area,Abstract"])
        codes = list(zip(table.cells("Y1"), table.cells("Y2"), strict=True))
        # A class is its code. A few codes carry several area names, and take the commonest.
        names: defaultdict[tuple[str, str], Counter[tuple[str, ...]]] = defaultdict(Counter)
        for code, paths in zip(codes, read_paths(table, ["Domain", "area"]), strict=True):
            names[code].update(paths)
        path_of = {code: counts.most_common(1)[0][0] for code, counts in names.items()}
        texts = table.texts(["Abstract"])
        return [(text.lower(), [path_of[code]]) for text, code in zip(texts, codes, strict=True)]

    def native_rows(self, split: str) -> list[Row]:
        from sklearn.model_selection import train_test_split

        order = np.random.RandomState(7).permutation(len(self._all_rows))
        rest, test = train_test_split(order, test_size=0.2, random_state=0)
        parts = [*train_test_split(rest, test_size=0.2, random_state=0), test]
        return [self._all_rows[index] for index in parts[SPLITS.index(split)]]


class Amazon(HierarchicalBuilder):
    """A product's title and a review of it. No product is in two splits."""

    layout = "train.csv, validation.csv and test.csv, or one table called data.csv or train_40k.csv"

    def locate_native(self, folder: Path) -> Sequence[Path]:
        divided = all_or_none(folder / f"{split}.csv" for split in SPLITS)
        return divided or first_file([folder / "data.csv", folder / "train_40k.csv"])

    def native_rows(self, split: str) -> Iterator[Row]:
        if len(self.files) > 1:
            yield from _reviews(read_table(self.files[SPLITS.index(split)]))
            return
        table = read_table(self.files[0])
        for product, row in zip(table.column("productId"), _reviews(table), strict=True):
            tenth = zlib.crc32(product.encode()) % 10
            if split == ("train" if tenth < 7 else "validation" if tenth == 7 else "test"):
                yield row


def _reviews(table: Table) -> Iterator[Row]:
    return zip(table.texts(["Title", "Text"]), read_paths(table, ["Cat1", "Cat2", "Cat3"]), strict=True)
