"""The tables of what fine-tuning adds, and of what each step of `fast` does."""

from benchmarks.ablations import IMAGES, WHOLE
from benchmarks.data import EVERYDAY
from benchmarks.finetuning import AUTO, FAST, FULL, REGRESSION, WITH_PARTS
from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.texts import EIGHT
from contrasort.trainers.clustering.full import START_ROW
from contrasort.trainers.clustering.result import UNTRAINED_ROW


def _sets(rows: Rows) -> dict[str, Rows]:
    return {title(name): rows.where(dataset=name) for name in rows.distinct("dataset")} | {"**Mean**": rows}


def _gain(rows: Rows, method: str, over: str, measure: str = "path_accuracy") -> str:
    return f"{100 * (rows.where(method=method).mean(measure) - rows.where(method=over).mean(measure)):+z.1f}"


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


def automatic(rows: Rows) -> Lines:
    lines = [["Set", "Fine-tuning", "`fast`", "`auto`", "Gain", "ECE: `fast`", "`auto`"]]
    for label, own in _sets(rows).items():
        both = own.where(method=FAST), own.where(method=AUTO)
        outcome = "" if own is rows else ", ".join(both[1].distinct("fine_tuning"))
        right, errors = ([one.cell(name) for one in both] for name in ("path_accuracy", "calibration_error"))
        lines.append([label, outcome, *right, _gain(own, AUTO, FAST), *errors])
    return lines


def _groups(rows: Rows) -> dict[str, Rows]:
    """Each set, with the mean of the everyday ones after the last of them."""
    names = rows.distinct("dataset")
    everyday = tuple(name for name in names if name in EVERYDAY)
    groups = {title(name): name for name in everyday} | {"**Mean**": everyday}
    groups |= {title(name): name for name in names if name not in everyday}
    return {label: rows.where(dataset=chosen) for label, chosen in groups.items()}


def unlabelled(texts: Rows, photos: Rows) -> Lines:
    lines = [["Set", "k-means", "`fast`", "`full`", "Gain"]]
    for label, own in _groups(Rows(texts.rows + photos.rows)).items():
        scores = [
            own.where(method=method).cell("acc") for method in ((UNTRAINED_ROW, "k-means"), START_ROW, FULL)
        ]
        lines.append([label, *scores, _gain(own, FULL, START_ROW, "acc")])
    return lines


def known(rows: Rows) -> Lines:
    lines = [["Set", "Known rows", REGRESSION, "`fast`", "`auto`", "Gain"]]
    for label, own in _groups(rows).items():
        scores = [own.where(method=method).cell("acc") for method in (REGRESSION, FAST, AUTO)]
        lines.append([label, f"{own.mean('known'):.0f}", *scores, _gain(own, AUTO, FAST, "acc")])
    return lines


def corrected(rows: Rows) -> Lines:
    lines = [["Set", "Corrected rows", "Kept", "Before", "`edit`", "`edit --fine-tune`", "Gain"]]
    for label, own in _groups(rows).items():
        counts = [f"{own.where(method=FULL).mean(name):.0f}" for name in ("corrected", "kept")]
        scores = [own.where(method=method).cell("acc") for method in own.distinct("method")]
        lines.append([label, *counts, *scores, _gain(own, FULL, FAST, "acc")])
    return lines


def left_out(rows: Rows) -> Lines:
    groups = [rows.where(dataset=tuple(names)) for names in (EVERYDAY, EIGHT, IMAGES)]
    lines = [["Left out", "Ten everyday sets", "Eight tuning sets", "Four image sets"]]
    lines.append([WHOLE, *(group.where(method=WHOLE).cell("acc") for group in groups)])
    steps = [step for step in rows.distinct("method") if step != WHOLE]
    return lines + [[step, *(_gain(group, step, WHOLE, "acc") for group in groups)] for step in steps]
