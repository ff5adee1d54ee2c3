"""The table of what `--by` finds."""

from benchmarks.manual.rows import Lines, Rows


def simulations(rows: Rows) -> Lines:
    methods = rows.distinct("method")
    measures = {"found": "Found", "anything_else": "False alarms"}
    lines = [
        ["Case", "Simulations", *(f"{title}, {method}" for method in methods for title in measures.values())]
    ]
    for case in rows.distinct("case"):
        own = rows.where(case=case)
        counts = (own.where(method=method).cell(measure) for method in methods for measure in measures)
        lines.append([case, own.cell("simulations"), *counts])
    return lines
