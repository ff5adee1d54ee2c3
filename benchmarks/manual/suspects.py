"""The table of planted label errors. It takes the rows of its part."""

from itertools import product

from benchmarks.manual.rows import Lines, Rows, title


def _scores(rows: Rows) -> str:
    """Precision and recall, of the counts summed over the runs."""
    found, listed, planted = (sum(rows.values(name)) for name in ("found", "listed", "planted"))
    return f"{100 * found / listed:.0f}/{100 * found / planted:.0f}" if listed else ""


def planted(rows: Rows) -> Lines:
    methods = rows.distinct("method")

    def line(name: str, case: str, own: Rows) -> list[str]:
        counts = [f"{own.mean(count):.0f}" for count in ("planted", "listed")]
        return [name, case, *counts, *(_scores(own.where(method=method)) for method in methods)]

    return [
        ["Set", "Changed to", "Planted", "Listed", *(f"{method}: precision/recall" for method in methods)],
        *(
            line(title(name), case, rows.where(dataset=name, case=case))
            for name, case in product(rows.distinct("dataset"), rows.distinct("case"))
        ),
        *(line("**All**", case, rows.where(case=case)) for case in rows.distinct("case")),
    ]
