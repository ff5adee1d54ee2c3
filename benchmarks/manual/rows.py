"""Picks rows of results, and turns them into the cells of a table."""

from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

from benchmarks.data import EVERYDAY, OTHER_LANGUAGES
from benchmarks.results import Row, cell

Lines = list[list[str]]
FAST = "contrasort fast"
_TITLES = {
    **EVERYDAY,
    **OTHER_LANGUAGES,
    "agnews": "AgNews",
    "searchsnippets": "SearchSnippets",
    "stackoverflow": "StackOverflow",
    "biomedical": "Biomedical",
    "googlenews": "GoogleNews",
    "clinc150": "CLINC150",
    "cifar10": "CIFAR-10",
    "reuters21578": "Reuters",
    "wos": "WOS",
    "mams": "MAMS",
}


class Rows:
    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = list(rows)

    def where(self, **wanted: Any) -> "Rows":
        """The rows with these values; a tuple allows any of its own."""
        choices = {key: value if isinstance(value, tuple) else (value,) for key, value in wanted.items()}
        return Rows(row for row in self.rows if all(row.get(key) in choices[key] for key in choices))

    def by_method(self, *, fast: str = "contrasort") -> dict[str, "Rows"]:
        """Each method's rows. `fast` is the name to show for that preset."""
        return {own.replace(FAST, fast): self.where(method=own) for own in self.distinct("method")}

    def values(self, name: str) -> list[Any]:
        return [row[name] for row in self.rows if row.get(name) is not None]

    def distinct(self, name: str) -> list[Any]:
        return list(dict.fromkeys(self.values(name)))

    def mean(self, name: str) -> float:
        return fmean(self.values(name))

    def cell(self, *names: str) -> str:
        """The mean of each measure, joined by slashes; empty if it was not measured."""
        return "/".join(filter(None, (cell(name, self.values(name)) for name in names)))

    def spread(self, name: str) -> str:
        """The mean of a fraction, and its standard deviation over the seeds."""
        values = self.values(name)
        return self.cell(name) + (f" ± {100 * stdev(values):.1f}" if len(values) > 1 else "")


def title(dataset: str) -> str:
    """`wos, level 1` as `WOS, level 1`, and `googlenews-ts` as `GoogleNews-TS`."""
    name, comma, rest = dataset.partition(",")
    name, dash, variant = name.partition("-")
    return _TITLES.get(name, name.capitalize()) + dash + variant.upper() + comma + rest


def by_set(heading: str, measure: str, variants: dict[str, Rows]) -> Lines:
    """A line for each of the `variants`, and a column for each set."""
    names = dict.fromkeys(name for own in variants.values() for name in own.distinct("dataset"))
    return [[heading, *map(title, names)]] + [
        [label, *(own.where(dataset=name).spread(measure) for name in names)]
        for label, own in variants.items()
    ]


def markdown(lines: Sequence[Sequence[str]]) -> str:
    """The first line is the header. Columns of figures are set flush right."""
    numeric = [
        all(text.lstrip("*+-")[:1] in "0123456789" for text in column)
        for column in zip(*lines[1:], strict=True)
    ]
    rule = "|" + "|".join("--:" if right else "---" for right in numeric) + "|\n"
    header, *body = (f"| {' | '.join(line)} |\n" for line in lines)
    return "".join([header, rule, *body])
