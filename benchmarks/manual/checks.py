"""The manual's tables of shares, accuracy, waves, `(none)` and several labels a row."""

from benchmarks import codes
from benchmarks.checks import ALONE, ANSWERS, CORRECTED, COUNTED
from benchmarks.manual.rows import Lines, Rows, title

_INTERVAL = ("Coverage, %", "Half-width", "Mean absolute error")


def shares(rows: Rows) -> Lines:
    return [["Method", *_INTERVAL]] + [
        [method, *map(rows.where(method=method).cell, ("holds", "half_width", "share_error"))]
        for method in (CORRECTED, COUNTED, ALONE)
    ]


def accuracy(rows: Rows) -> Lines:
    cases = {str(count): rows.where(case=count) for count in ANSWERS} | {"**All**": rows}
    return [["Answers", *_INTERVAL]] + [
        [label, *map(own.cell, ("holds", "half_width", "error"))] for label, own in cases.items()
    ]


def waves(rows: Rows) -> Lines:
    return [["Method", "False alarms", "Halved categories detected"]] + [
        [method, *(f"{sum(own):.0f} of {len(own)}" for own in found)]
        for method in rows.distinct("method")
        for found in [[rows.where(method=method, case=case).values("found") for case in ("same", "halved")]]
    ]


def none(rows: Rows) -> Lines:
    methods = rows.distinct("method")
    return [["Set", *methods]] + [
        [
            title(name),
            *(rows.where(dataset=name, method=method).cell("f1", "path_accuracy") for method in methods),
        ]
        for name in rows.distinct("dataset")
    ]


def several(rows: Rows) -> Lines:
    methods = (codes.OURS, codes.REGRESSION)
    return [["Set", *methods]] + [
        [title(name), *(rows.where(dataset=name, method=method).cell("micro_f1") for method in methods)]
        for name in rows.distinct("dataset")
    ]
