"""The tables of what fine-tuning adds, and of what each step of `fast` does."""

from statistics import fmean

from benchmarks.ablations import IMAGES, WHOLE
from benchmarks.data import EVERYDAY
from benchmarks.finetuning import FAST, FULL, REGRESSION, WITH_PARTS
from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.texts import EIGHT


def _sets(rows: Rows) -> dict[str, Rows]:
    return {title(name): rows.where(dataset=name) for name in rows.distinct("dataset")} | {"**Mean**": rows}


def _gain(rows: Rows, method: str, over: str, measure: str = "path_accuracy") -> str:
    return f"{100 * (rows.where(method=method).mean(measure) - rows.where(method=over).mean(measure)):+.1f}"


def labelled(rows: Rows) -> Lines:
    lines = [["Set", REGRESSION, "`fast`", "`full`", "Gain", "Macro-F1: `fast`", "`full`", "CPU s"]]
    for label, own in _sets(rows).items():
        right = [own.where(method=method).cell("path_accuracy") for method in (REGRESSION, FAST, FULL)]
        macro = [own.where(method=method).cell("macro_f1") for method in (FAST, FULL)]
        lines.append(
            [label, *right, _gain(own, FULL, FAST), *macro, own.where(method=FULL).cell("cpu_seconds")]
        )
    return lines


def parts(without: Rows, added: Rows) -> Lines:
    rows = Rows(without.where(seed=tuple(added.distinct("seed"))).rows + added.rows)
    lines = [["Right/Macro-F1", "`full`", WITH_PARTS, "Gain in Macro-F1", "CPU s"]]
    for label, own in _sets(rows).items():
        scores = [own.where(method=method).cell("path_accuracy", "macro_f1") for method in (FULL, WITH_PARTS)]
        seconds = own.where(method=WITH_PARTS).cell("cpu_seconds")
        lines.append([label, *scores, _gain(own, WITH_PARTS, FULL, "macro_f1"), seconds])
    return lines


def taught(rows: Rows) -> Lines:
    lines = [["Set", "`fast`'s estimate", "`fast`", "`full`", "Gain", "ECE: `fast`", "`full`"]]
    for label, own in _sets(rows).items():
        fast, full = own.where(method=FAST), own.where(method=FULL)
        estimate = fmean(middle for _, middle, _ in fast.values("interval"))
        right = [one.cell("path_accuracy") for one in (fast, full)]
        errors = [f"{100 * one.mean('calibration_error'):.0f}" for one in (fast, full)]
        lines.append([label, f"{100 * estimate:.0f}", *right, _gain(own, FULL, FAST), *errors])
    return lines


def left_out(rows: Rows) -> Lines:
    groups = [rows.where(dataset=tuple(names)) for names in (EVERYDAY, EIGHT, IMAGES)]
    lines = [["Left out", "Ten everyday sets", "Eight tuning sets", "Four image sets"]]
    lines.append([WHOLE, *(group.where(method=WHOLE).cell("acc") for group in groups)])
    steps = [step for step in rows.distinct("method") if step != WHOLE]
    return lines + [[step, *(_gain(group, step, WHOLE, "acc") for group in groups)] for step in steps]
