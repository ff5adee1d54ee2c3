"""The manual's tables of what a teacher gives."""

from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.teacher import CALLS, CONFUSED, EVERY_ROW, FAST, NAMES, PERFECT, TRUSTED


def _accuracy(rows: Rows, method: str) -> str:
    return rows.where(method=method).cell("path_accuracy")


def replayed(rows: Rows) -> Lines:
    header = ["Set", EVERY_ROW, NAMES, *(f"{calls:,} replies" for calls in CALLS)]
    return [[*header, f"{CALLS[-1]:,} replies, all trusted"]] + [
        [
            title(name),
            *(_accuracy(own, method) for method in (EVERY_ROW, NAMES)),
            *(_accuracy(own.where(case=calls), FAST) for calls in CALLS),
            _accuracy(own.where(case=CALLS[-1]), TRUSTED),
        ]
        for name in rows.distinct("dataset")
        for own in [rows.where(dataset=name)]
    ]


def simulated(rows: Rows) -> Lines:
    return [["Set", NAMES, "Perfect teacher", "Confused teacher", "Its own accuracy"]] + [
        [
            title(name),
            _accuracy(own, NAMES),
            _accuracy(own.where(case=PERFECT), FAST),
            *(_accuracy(own.where(case=CONFUSED), method) for method in (FAST, EVERY_ROW)),
        ]
        for name in rows.distinct("dataset")
        for own in [rows.where(dataset=name)]
    ]
