"""SCCL's eight sets of short texts, and CLINC150."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

import datasets

from contrasort.configuration.errors import InputError
from contrasort.dataset_scripts.builders.base import BenchmarkBuilder, Example, all_or_none, first_file
from contrasort.files.tables import read_table

_CLINC_KEYS = {"train": "train", "validation": "val", "test": "test", "out_of_scope": "oos_test"}


class ShortText(BenchmarkBuilder):
    """Lines of `label<TAB>text`, without quoting."""

    columns: ClassVar = {"text": datasets.Value("string"), "label": datasets.Value("string")}
    layout = "its file from rashadulrakib/short-text-clustering-enhancement, under the upstream name"
    subfolders = ("short_text", "data")

    def locate(self, folder: Path) -> Sequence[Path]:
        usual = Path(self.benchmark.location).relative_to("short_text")
        return first_file([folder / usual, folder / usual.name])

    def rows(self, split: str) -> Iterator[Example]:
        [path] = self.files
        for number, line in enumerate(path.read_bytes().decode("utf-8-sig").split("\n"), 1):
            label, tab, text = line.partition("\t")
            if tab:
                yield {"text": text.strip(), "label": label.strip()}
            elif line.strip():
                raise InputError(
                    f"Line {number} of {path.name} has no tab. Each line must be label<TAB>text."
                )


class Clinc(BenchmarkBuilder):
    """`label` is the intent. Requests that are out of scope have the label and domain `oos`."""

    columns: ClassVar = {name: datasets.Value("string") for name in ("text", "label", "domain")}
    layout = "data_full.json and domains.json, or train.csv, validation.csv, test.csv and out_of_scope.csv"
    subfolders = ("data",)

    def locate(self, folder: Path) -> Sequence[Path]:
        native = all_or_none([folder / "data_full.json", folder / "domains.json"])
        return native or all_or_none(folder / f"{split}.csv" for split in _CLINC_KEYS)

    def splits(self) -> Sequence[str]:
        return list(_CLINC_KEYS)

    def rows(self, split: str) -> Iterator[Example]:
        if self.files[0].suffix == ".csv":
            table = read_table(self.folder / f"{split}.csv", expect=["text,intent,domain"])
            rows = list(zip(*map(table.column, ("text", "intent", "domain")), strict=True))
        else:
            data, domains = (json.loads(path.read_bytes()) for path in self.files)
            domain_of = {intent: domain for domain, intents in domains.items() for intent in intents}
            rows = [(text, intent, domain_of.get(intent, "")) for text, intent in data[_CLINC_KEYS[split]]]
        for text, intent, domain in rows:
            yield {"text": text, "label": intent or "oos", "domain": domain or "oos"}
