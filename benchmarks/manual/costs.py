"""The tables of time and memory. Each function takes the rows of its parts."""

from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.throughput import OWN_ROW, RELEASE_ROW


def processes(rows: Rows) -> Lines:
    return [["Program", "Seconds", "Peak MiB", "ACC"]] + [
        [method, *map(rows.where(method=method).cell, ("seconds", "peak_MiB", "acc"))]
        for method in rows.distinct("method")
    ]


def report(rows: Rows) -> Lines:
    headings = ["Agreement on the map", "In the embedding", "True neighbours in “More like this”"]
    lines = [["Set", "Rows", "Seconds", "MB", *headings]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        agreement = (own.where(method=method).cell("agreement") for method in ("map", "embedding", "codes"))
        lines.append([title(name), *map(own.cell, ("rows", "seconds", "file_mb")), *agreement])
    return lines


_STEPS = {
    "answer": "An answer shows the next row",
    "learning": "The model catches up after the last answer",
    "rename": "A rename shows",
    "merge": "A merge shows",
    **{view: f"The file opens at {view.capitalize()}" for view in ("overview", "groups", "rows")},
}


def waits(rows: Rows) -> Lines:
    return [["Page", "Rows", "Wait", "Times", "Median", "Longest"]] + [
        [
            case.capitalize(),
            own.cell("rows"),
            words,
            *map(own.cell, ("times", "median_seconds", "longest_seconds")),
        ]
        for case in rows.distinct("case")
        for step, words in _STEPS.items()
        if step in rows.where(case=case).distinct("step")
        for own in [rows.where(case=case, step=step)]
    ]


def throughput(rows: Rows) -> Lines:
    lines = [["Method", "Batch", "The release's way", "contrasort", "Ratio"]]
    for name in rows.distinct("dataset"):
        release, own = (rows.where(dataset=name, method=method) for method in (RELEASE_ROW, OWN_ROW))
        rates = [way.mean("items_per_second") for way in (release, own)]
        lines.append(
            [name, own.cell("batch"), *(f"{rate:.3g}" for rate in rates), f"{rates[1] / rates[0]:.2f}"]
        )
    return lines
