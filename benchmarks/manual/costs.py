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
