"""The tables of what fine-tuning adds."""

from benchmarks.finetuning import AUTO, FAST, FULL
from benchmarks.manual.rows import Lines, Rows, title
from contrasort.trainers.clustering.full import START_ROW


def _sets(rows: Rows) -> dict[str, Rows]:
    return {title(name): rows.where(dataset=name) for name in rows.distinct("dataset")} | {"**Mean**": rows}


def _gain(rows: Rows, method: str, over: str, measure: str = "path_accuracy") -> str:
    return f"{100 * (rows.where(method=method).mean(measure) - rows.where(method=over).mean(measure)):+z.1f}"


def automatic(rows: Rows) -> Lines:
    lines = [["Set", "Fine-tuned model", "`fast`", "`auto`", "Gain"]]
    for label, own in _sets(rows).items():
        outcome = "" if own is rows else ", ".join(own.where(method=AUTO).distinct("fine_tuning"))
        scores = [own.where(method=method).cell("path_accuracy") for method in (FAST, AUTO)]
        lines.append([label, outcome, *scores, _gain(own, AUTO, FAST)])
    return lines


def unlabelled(rows: Rows) -> Lines:
    lines = [["Set", "`fast`", "`full`", "Gain"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        scores = [own.where(method=method).cell("acc") for method in (START_ROW, FULL)]
        lines.append([title(name), *scores, _gain(own, FULL, START_ROW, "acc")])
    return lines
