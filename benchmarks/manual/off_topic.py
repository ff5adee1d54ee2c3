"""The table of confidence in off-topic rows. It takes the rows of its part."""

from itertools import product

from benchmarks.manual.rows import Lines, Rows

_MEASURES = {"off_topic_sure": "off topic", "right_rows_sure": "right", "calibration_error": "ECE"}


def sure(rows: Rows) -> Lines:
    columns, methods = list(product(rows.distinct("case"), _MEASURES)), rows.distinct("method")

    def line(name: str, own: Rows) -> list[str]:
        pairs = ([own.where(case=case, method=way).cell(what) for way in methods] for case, what in columns)
        return [name, *map(" → ".join, pairs)]

    return [
        ["Fitted", *(f"{encoder}: {_MEASURES[measure]}" for encoder, measure in columns)],
        *(line(name, rows.where(dataset=name)) for name in rows.distinct("dataset")),
        line("**Mean**", rows),
    ]
