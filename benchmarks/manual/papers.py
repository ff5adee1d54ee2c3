"""The table of SCCL's training curves."""

from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.papers.sccl_curves import BOTH, PUBLISHED


def curves(rows: Rows) -> Lines:
    steps = rows.distinct("case")
    lines = [["Set", "Objective", *(f"{step:,} steps" for step in steps), "The paper's figure"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        for method in own.distinct("method"):
            scores = [own.where(method=method, case=step).cell("acc") for step in steps]
            lines.append([title(name), method, *scores, f"{100 * PUBLISHED[name]:.1f}" * (method == BOTH)])
    return lines
