"""The manual's tables of what a teacher gives."""

from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.teacher import AUTO, CALLS, CONFUSED, EVERY_ROW, FAST, NAMES, PERFECT, TRUSTED


def _accuracy(rows: Rows, *methods: str) -> str:
    return "/".join(rows.where(method=method).cell("path_accuracy") for method in methods)


def replayed(rows: Rows) -> Lines:
    return [["Set", EVERY_ROW, NAMES, *(f"{calls:,} rows" for calls in CALLS)]] + [
        [
            title(name),
            *(_accuracy(own, method) for method in (EVERY_ROW, NAMES)),
            *(_accuracy(own.where(case=calls), FAST, TRUSTED) for calls in CALLS),
        ]
        for name in rows.distinct("dataset")
        for own in [rows.where(dataset=name)]
    ]


def tuned(rows: Rows) -> Lines:
    cases = {
        f"{title(name)}, {calls:,} rows": rows.where(dataset=name, case=calls)
        for name in rows.distinct("dataset")
        for calls in rows.where(dataset=name).distinct("case")
    }
    return [["Set", FAST, AUTO]] + [
        [
            name,
            *(own.where(method=method).cell("path_accuracy", "calibration_error") for method in (FAST, AUTO)),
        ]
        for name, own in (cases | {"**Mean**": rows}).items()
    ]


def simulated(rows: Rows) -> Lines:
    return [["Set", NAMES, PERFECT, "The confused teacher on every row", CONFUSED]] + [
        [
            title(name),
            _accuracy(own, NAMES),
            _accuracy(own.where(case=PERFECT), FAST, TRUSTED),
            _accuracy(own.where(case=CONFUSED), EVERY_ROW),
            _accuracy(own.where(case=CONFUSED), FAST, TRUSTED),
        ]
        for name in rows.distinct("dataset")
        for own in [rows.where(dataset=name)]
    ]
