"""The manual's tables of what answers, names and corrections give, and of the waits in a review."""

from benchmarks.corrections import COSINE_ROW
from benchmarks.data import EVERYDAY
from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.teaching import AT_ONCE, BY_NAMES, CHOSEN, COSINES, IN_ROUNDS, RANDOM, REGRESSION, UNTUNED

_MEAN = "**Mean of the ten**"
_SETS = {**{title(name): name for name in EVERYDAY}, _MEAN: tuple(EVERYDAY)}
_ALL_SETS = _SETS | {title(name): name for name in UNTUNED}
_COUNTS = (100, 300)


def answers(rows: Rows) -> Lines:
    methods = {CHOSEN: "chosen", RANDOM: "random", REGRESSION: "regression"}
    return [["Set", *(f"{count}, {word}" for count in _COUNTS for word in methods.values())]] + [
        [
            label,
            *(
                rows.where(dataset=sets, case=count, method=method).cell("path_accuracy")
                for count in _COUNTS
                for method in methods
            ),
        ]
        for label, sets in _ALL_SETS.items()
    ]


def _estimate(rows: Rows, *, together: bool) -> list[str]:
    error = f"{100 * rows.mean('calibration_error'):.0f}"
    held = [row["interval"][0] <= row["unlabelled_right"] <= row["interval"][2] for row in rows.rows]
    truth = f"{100 * rows.mean('unlabelled_right'):.1f}"
    if together:
        return [truth, f"{sum(held)} of {len(held)} hold it", error]
    low, middle, high = (100 * value for value in rows.rows[0]["interval"])
    return [truth, f"{middle:.0f} ({low:.0f} to {high:.0f}){'' if held[0] else ', a miss'}", error]


def estimates(rows: Rows) -> Lines:
    lines = [["Set", *(name for count in _COUNTS for name in (f"Right, after {count}", "Estimate", "ECE"))]]
    for label, sets in _ALL_SETS.items():
        parts = (rows.where(dataset=sets, case=count, method=CHOSEN) for count in _COUNTS)
        lines.append([label, *(text for own in parts for text in _estimate(own, together=label == _MEAN))])
    parts = (rows.where(dataset=tuple(EVERYDAY), case=count, method=RANDOM) for count in _COUNTS)
    return [
        *lines,
        ["The ten, random answers", *(text for own in parts for text in _estimate(own, together=True))],
    ]


def names(rows: Rows) -> Lines:
    methods = (BY_NAMES, *COSINES)
    return [["Set", *methods]] + [
        [label, *(rows.where(dataset=sets, method=method).cell("path_accuracy") for method in methods)]
        for label, sets in _ALL_SETS.items()
    ]


def photos(rows: Rows) -> Lines:
    methods = (AT_ONCE, IN_ROUNDS, RANDOM, REGRESSION)
    return [["Set", *methods]] + [
        [title(name), *(rows.where(dataset=name, method=method).cell("path_accuracy") for method in methods)]
        for name in rows.distinct("dataset")
    ]


def named_clusters(rows: Rows) -> Lines:
    methods = ("count given", "count found", COSINE_ROW)
    return [["Set", "`--names`, count given", "`--names`, count found", "Cosine with the names"]] + [
        [label, *(rows.where(dataset=sets, method=method).cell("acc") for method in methods)]
        for label, sets in _SETS.items()
    ]


def moves(rows: Rows) -> Lines:
    measures = ("kept", "old_rows_kept", "became_right", "became_wrong")
    return [["Set", "Kept, of 20", "Others that stay", "Become right", "Become wrong"]] + [
        [label, *map(rows.where(dataset=sets).cell, measures)] for label, sets in _SETS.items()
    ]


def waits(rows: Rows) -> Lines:
    header = ["Folder", "Seconds to start", "To take an answer", "To learn", "Peak MiB"]
    return [header] + [
        [
            f"`{case}`, {own.cell('rows')} rows",
            own.cell("start_seconds"),
            own.cell("answer_median", "answer_longest"),
            own.cell("learning_median", "learning_longest"),
            own.cell("peak_MiB"),
        ]
        for case in rows.distinct("case")
        for own in [rows.where(case=case)]
    ]
