"""The manual's tables of shares, accuracy, waves, `(none)` and several labels a row."""

from benchmarks.checks import ALONE, ANSWERS, CORRECTED, COUNTED, LISTED, UNLISTED
from benchmarks.manual.rows import Lines, Rows, title


def _sets(rows: Rows) -> dict[str, Rows]:
    return {title(name): rows.where(dataset=name) for name in rows.distinct("dataset")} | {"**All**": rows}


def shares(rows: Rows) -> Lines:
    methods = (CORRECTED, COUNTED, ALONE)
    return [["Set", *methods]] + [
        [name, *(own.where(method=method).cell("holds", "half_width", "share_error") for method in methods)]
        for name, own in _sets(rows).items()
    ]


def accuracy(rows: Rows) -> Lines:
    cases = {f"{count} answers": rows.where(case=count) for count in ANSWERS} | _sets(rows)
    return [["Draws", "With a taxonomy", "Without"]] + [
        [
            name,
            *(own.where(method=method).cell("holds", "half_width", "error") for method in (LISTED, UNLISTED)),
        ]
        for name, own in cases.items()
    ]


def waves(rows: Rows) -> Lines:
    return [["Method", "Unchanged waves that show a change", "Halved groups found"]] + [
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
    methods = rows.distinct("method")
    return [["Set", "True labels a row", *methods]] + [
        [
            name,
            own.cell("true_labels"),
            *(own.where(method=method).cell("micro_f1", "labels") for method in methods),
        ]
        for name, own in list(_sets(rows).items())[:-1]
    ]
