"""The table of planted copies."""

from benchmarks.manual.rows import Lines, Rows, title


def _scores(rows: Rows) -> str:
    return "/".join(f"{100 * rows.mean(measure):.1f}" for measure in ("precision", "recall"))


def planted(rows: Rows) -> Lines:
    methods = rows.distinct("method")
    return [["Set", "Copies", *methods]] + [
        [title(name), own.cell("planted"), *(_scores(own.where(method=method)) for method in methods)]
        for name in rows.distinct("dataset")
        for own in [rows.where(dataset=name)]
    ]
