"""The tables of time and memory. Each function takes the rows of its parts."""

from benchmarks.manual.rows import Lines, Rows, title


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
