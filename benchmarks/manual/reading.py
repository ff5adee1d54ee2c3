"""The tables of how texts are read. Each function takes the rows of its part."""

from itertools import product
from statistics import fmean

from benchmarks.manual.rows import Lines, Rows, title


def _changes(rows: Rows) -> Lines:
    """A line for each set that was fitted: the variant's ACC, the default's, and the difference."""
    default, variant = rows.distinct("method")
    scores = {
        title(name): [100 * rows.where(dataset=name, method=own).mean("acc") for own in (variant, default)]
        for name in rows.distinct("dataset")
        if rows.where(dataset=name).values("acc")
    }
    scores["**Mean**"] = [fmean(column) for column in zip(*scores.values(), strict=True)]
    return [
        ["Set", f"`{variant}`" if variant.startswith("--") else variant, "Default", "The default's lead"],
        *(
            [name, f"{other:.1f}", f"{own:.1f}", f"{own - other:+.1f}"]
            for name, (other, own) in scores.items()
        ),
    ]


chunks = quantized = _changes


def cleaning(rows: Rows) -> Lines:
    changed = [f"{count:,}" for count in rows.values("changed_rows") if count]
    column = ["Rows changed", *changed, ""]
    return [[line[0], count, *line[1:]] for line, count in zip(_changes(rows), column, strict=True)]


def fidelity(rows: Rows) -> Lines:
    columns = list(product(rows.distinct("method"), ("mean", "least")))
    lines = [["Encoder", *(f"{method}, {measure}" for method, measure in columns)]]
    for name in rows.distinct("case"):
        cosines = (rows.where(case=name, method=method).mean(measure) for method, measure in columns)
        lines.append([f"`{name}`", *(f"{cosine:.5f}" for cosine in cosines)])
    return lines


def rare_words(rows: Rows) -> Lines:
    without, floored = methods = rows.distinct("method")
    lines = [["Mean of ten everyday sets", *methods, "Change", "On the worst set"]]
    for case in rows.distinct("case"):
        own = rows.where(case=case)
        changes = [
            100 * (one.where(method=floored).mean("acc") - one.where(method=without).mean("acc"))
            for one in (own, *(own.where(dataset=name) for name in own.distinct("dataset")))
        ]
        scores = [own.where(method=method).cell("acc") for method in methods]
        lines.append([case, *scores, f"{changes[0]:+z.1f}", f"{min(changes):+z.1f}"])
    return lines
