"""The manual's tables of what answers and names give."""

from benchmarks.data import EVERYDAY
from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.teaching import BY_NAMES, CHOSEN, COSINES, RANDOM, REGRESSION, UNTUNED

_MEAN = "**Mean of the ten**"
_SETS = {**{title(name): name for name in EVERYDAY}, _MEAN: tuple(EVERYDAY)}
_ALL_SETS = _SETS | {title(name): name for name in UNTUNED}
_COUNTS = (100, 300)


def answers(rows: Rows) -> Lines:
    methods = {CHOSEN: "chosen", RANDOM: "random", REGRESSION: "regression"}
    header = [f"{count}, {word}" for count in _COUNTS for word in methods.values()]
    return [["Set", *header, "300, chosen: ECE"]] + [
        [
            label,
            *(
                rows.where(dataset=sets, case=count, method=method).cell("path_accuracy")
                for count in _COUNTS
                for method in methods
            ),
            rows.where(dataset=sets, case=_COUNTS[-1], method=CHOSEN).cell("calibration_error"),
        ]
        for label, sets in _ALL_SETS.items()
    ]


def names(rows: Rows) -> Lines:
    methods = (BY_NAMES, *COSINES)
    return [["Set", *methods]] + [
        [label, *(rows.where(dataset=sets, method=method).cell("path_accuracy") for method in methods)]
        for label, sets in _SETS.items()
    ]
