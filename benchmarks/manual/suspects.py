"""The table of planted label errors. It takes the rows of its part."""

from benchmarks.manual.rows import Lines, Rows
from benchmarks.suspects import BASELINE_ROW, OUR_ROW


def _scores(rows: Rows) -> str:
    """Precision and recall, of the counts summed over the runs."""
    found, listed, planted = (sum(rows.values(name)) for name in ("found", "listed", "planted"))
    return f"{100 * found / listed:.0f}/{100 * found / planted:.0f}" if listed else ""


def planted(rows: Rows) -> Lines:
    return [["Label changed to", "contrasort", "Logistic regression"]] + [
        [case, *(_scores(rows.where(case=case, method=method)) for method in (OUR_ROW, BASELINE_ROW))]
        for case in rows.distinct("case")
    ]
