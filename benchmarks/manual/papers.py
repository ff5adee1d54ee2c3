"""The tables of the papers' ablations, and of SCCL's training curves."""

from benchmarks.manual.rows import FAST, Lines, Rows, title
from benchmarks.papers.sccl_curves import BOTH, PUBLISHED
from contrasort.trainers.clustering.result import UNTRAINED_ROW


def _spreads(rows: Rows, measure: str, variants: dict[str, Rows]) -> Lines:
    """A line for each of the `variants`, and a column for each set."""
    names = rows.distinct("dataset")
    return [["Variant", *map(title, names)]] + [
        [label, *(own.where(dataset=name).spread(measure) for name in names)]
        for label, own in variants.items()
    ]


def sccl(rows: Rows) -> Lines:
    trained = {case: rows.where(case=case, method="contrasort paper") for case in rows.distinct("case")}
    return _spreads(rows, "acc", {"No training": rows.where(case=BOTH, method=UNTRAINED_ROW)} | trained)


def hgclr(rows: Rows) -> Lines:
    variants = {
        "No fine-tuning" if own == FAST else own: rows.where(method=own) for own in rows.distinct("method")
    }
    return _spreads(rows, "macro_f1", variants)


def cc(rows: Rows) -> Lines:
    return _spreads(rows, "acc", {method: rows.where(method=method) for method in rows.distinct("method")})


def curves(rows: Rows) -> Lines:
    steps = rows.distinct("case")
    lines = [["Set", "Objective", *(f"{step:,} steps" for step in steps), "The paper's figure"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        for method in own.distinct("method"):
            scores = [own.where(method=method, case=step).cell("acc") for step in steps]
            lines.append([title(name), method, *scores, f"{100 * PUBLISHED[name]:.1f}" * (method == BOTH)])
    return lines
