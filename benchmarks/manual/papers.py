"""The tables of the papers' ablations, and of SCCL's training curves."""

from benchmarks.manual.rows import Lines, Rows, by_set, title
from benchmarks.papers.sccl import OBJECTIVES, PAPER_ROW
from benchmarks.papers.sccl_curves import OTHER_STARTS, PUBLISHED
from contrasort.trainers.clustering.result import UNTRAINED_ROW

_BOTH = OBJECTIVES["joint"]


def sccl(rows: Rows) -> Lines:
    trained = {case: rows.where(case=case, method=PAPER_ROW) for case in rows.distinct("case")}
    return by_set("Variant", "acc", {"No training": rows.where(case=_BOTH, method=UNTRAINED_ROW)} | trained)


def hgclr(rows: Rows) -> Lines:
    return by_set("Variant", "macro_f1", rows.by_method(fast="No fine-tuning"))


def cc(rows: Rows) -> Lines:
    return by_set("Variant", "acc", rows.by_method())


def curves(rows: Rows) -> Lines:
    rows = Rows(row for row in rows.rows if row["method"] != OTHER_STARTS)
    steps = sorted(rows.distinct("case"))
    lines = [["Set", "Objective", *(f"{step:,} steps" for step in steps), "The paper's figure"]]
    for name in rows.distinct("dataset"):
        for method, own in rows.where(dataset=name).by_method().items():
            scores = [own.where(case=step).cell("acc", "nmi") for step in steps]
            published = Rows([PUBLISHED[name]]).cell("acc", "nmi")
            lines.append([title(name), method, *scores, published * (method == _BOTH)])
    return lines


def starts(rows: Rows) -> Lines:
    lines = [["Set", "Steps", "Worst start", "Best start", "From the classes", "Its excess inertia, %"]]
    for name in rows.distinct("dataset"):
        of_set = rows.where(dataset=name, method=OTHER_STARTS)
        for step in of_set.distinct("case"):
            own = of_set.where(case=step)
            scores = map(own.cell, ("worst_acc", "best_acc", "acc"))
            lines.append([title(name), f"{step:,}", *scores, f"{100 * own.mean('excess_inertia'):+.1f}"])
    return lines
