"""The tables of the papers' experiments. Each function takes the rows of its part."""

from benchmarks.manual.rows import Lines, Rows, title
from benchmarks.papers.cc import PIXELS_ROW
from benchmarks.papers.cc import VARIANTS as CC_VARIANTS
from benchmarks.papers.hgclr import VARIANTS as HGCLR_VARIANTS
from benchmarks.papers.sccl_curves import BOTH, PUBLISHED
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW

_PAPER = "contrasort paper"
_SCORES = ("acc", "nmi", "ari")


def _flags(config: dict[str, object]) -> str:
    return " ".join(f"`--{name} {str(value).lower()}`" for name, value in config.items())


def curves(rows: Rows) -> Lines:
    steps = rows.distinct("case")
    lines = [["ACC after so many steps", "", *(f"{step:,}" for step in steps), "The paper's figure"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        for method in own.distinct("method"):
            scores = [own.where(method=method, case=step).cell("acc") for step in steps]
            lines.append([title(name), method, *scores, f"{100 * PUBLISHED[name]:.1f}" * (method == BOTH)])
    return lines


def sccl(rows: Rows) -> Lines:
    lines = [["Set", "Variant", "ACC", "NMI", "ARI", "Cosine of a text with its views"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        lines.append([title(name), UNTRAINED_ROW, *map(own.where(method=UNTRAINED_ROW).cell, _SCORES), ""])
        for case in own.distinct("case"):
            scores = map(own.where(case=case, method=_PAPER).cell, _SCORES)
            lines.append(["", f"`{case}`", *scores, own.where(case=case).cell("view_cosine")])
    return lines


def hgclr(rows: Rows) -> Lines:
    lines = [["Variant", "Flags", "Validation", "Test", "The paper's figure"]]
    for variant, (config, published) in {BASELINE_ROW: ({}, ""), **HGCLR_VARIANTS}.items():
        splits = (rows.where(method=variant, case=split) for split in ("validation", "test"))
        lines.append(
            [variant, _flags(config), *(split.cell("micro_f1", "macro_f1") for split in splits), published]
        )
    return lines


def cc(rows: Rows) -> Lines:
    return [["Variant", "Flags", "k-means on the untrained ResNet", "ACC", "The paper's figure"]] + [
        [
            variant,
            _flags(config),
            *(rows.where(case=variant, method=method).cell("acc") for method in (UNTRAINED_ROW, _PAPER)),
            published,
        ]
        for variant, (config, published) in CC_VARIANTS.items()
    ]


def scratch(rows: Rows) -> Lines:
    labels = {UNTRAINED_ROW: "k-means on the untrained ResNet", PIXELS_ROW: PIXELS_ROW, _PAPER: "This run"}
    return [
        ["", "ACC", "NMI", "ARI"],
        *([label, *map(rows.where(method=method).cell, _SCORES)] for method, label in labels.items()),
        ["The paper's figures: ResNet-34, 224 pixels, 60,000 images, 1,000 epochs", "79.0", "70.5", "63.7"],
    ]
