"""The tables of how well the presets sort things. Each function takes the rows of its parts."""

from benchmarks.data import EVERYDAY
from benchmarks.everyday import WARD_ROW
from benchmarks.manual.rows import FAST, Lines, Rows, by_set, title
from benchmarks.taxonomies import SVM_ROW
from benchmarks.texts import EIGHT
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW

# Zhang et al. (2021), with DistilBERT.
_PAPER = Rows(
    {"dataset": name, "acc": acc}
    for name, acc in zip(EIGHT, (0.882, 0.852, 0.755, 0.462, 0.898, 0.758, 0.831, 0.782), strict=True)
)
_SETS = {**{title(name): name for name in EIGHT}, "**Mean of the eight**": EIGHT, "CLINC150": "clinc150"}
_KMEANS = (UNTRAINED_ROW, "k-means")
_CASES = ("count given", "count found")
_COUNT_FOUND = ("BERTopic, count found", "contrasort, count found", "Clusters found")
_F1 = ("micro_f1", "macro_f1")


def _acc(rows: Rows, *methods: object) -> list[str]:
    return [rows.where(method=method).cell("acc") for method in methods]


def headline(everyday: Rows, everyday_peer: Rows, given: Rows, found: Rows, peer: Rows, speed: Rows) -> Lines:
    lines = [["Short texts", "contrasort", "BERTopic", "k-means", WARD_ROW]]
    for case in _CASES:
        own = everyday.where(case=case)
        simple = _acc(own, _KMEANS, WARD_ROW) if case == "count given" else ["", ""]
        lines.append(
            [
                f"ACC on ten everyday sets, {case}",
                *_acc(own, FAST),
                everyday_peer.where(case=case).cell("acc"),
                *simple,
            ]
        )
    for case, own in zip(_CASES, (given.where(dataset=EIGHT), found.where(dataset=EIGHT)), strict=True):
        simple = _acc(own, _KMEANS) if case == "count given" else [""]
        theirs = peer.where(dataset=EIGHT, case=case).cell("acc")
        lines.append([f"ACC on eight tuning sets, {case}", *_acc(own, FAST), theirs, *simple, ""])
    for label, measure in (("Seconds for 20,000 titles", "seconds"), ("Peak memory, MiB", "peak_MiB")):
        lines.append(
            [label, *(speed.where(method=name).cell(measure) for name in ("contrasort", "BERTopic")), "", ""]
        )
    return lines


def other_headlines(trees: Rows, photos: Rows) -> Lines:
    amazon, cifar = (
        trees.where(dataset="amazon", case=None),
        photos.where(dataset="cifar10", case="count given"),
    )
    scores = [amazon.where(method=name).cell("micro_f1") for name in (FAST, SVM_ROW, "HiClass", BASELINE_ROW)]
    return [
        ["Taxonomies and images", "contrasort", SVM_ROW, "HiClass", "Untrained encoder"],
        ["Micro-F1 on Amazon reviews, 522 categories", *scores],
        ["ACC on 5,000 CIFAR-10 images", *_acc(cifar, FAST), "", "", *_acc(cifar, _KMEANS)],
    ]


def everyday(ours: Rows, bertopic: Rows) -> Lines:
    lines = [["Set", "Classes", "k-means", "BERTopic", WARD_ROW, "contrasort"]]
    lines[0] += _COUNT_FOUND
    for label, sets in {**{title(name): name for name in EVERYDAY}, "**Mean**": tuple(EVERYDAY)}.items():
        given, found = (ours.where(dataset=sets, case=case) for case in _CASES)
        peer_given, peer_found = (bertopic.where(dataset=sets, case=case).cell("acc") for case in _CASES)
        counts = [f"{rows.mean('clusters'):.0f}" * (sets in EVERYDAY) for rows in (given, found)]
        lines.append([label, counts[0], *_acc(given, _KMEANS), peer_given, *_acc(given, WARD_ROW, FAST)])
        lines[-1] += [peer_found, *_acc(found, FAST), counts[1]]
    return lines


def tuning_sets(given: Rows, found: Rows, bertopic: Rows) -> Lines:
    lines = [["Set", "Classes", "k-means", "BERTopic", "SCCL paper"]]
    lines[0] += ["contrasort", *_COUNT_FOUND]
    for label, sets in _SETS.items():
        own, auto = given.where(dataset=sets), found.where(dataset=sets)
        peer_given, peer_found = (bertopic.where(dataset=sets, case=case).cell("acc") for case in _CASES)
        counts = [f"{rows.mean('clusters'):.0f}" * (sets is not EIGHT) for rows in (own, auto)]
        lines.append(
            [label, counts[0], *_acc(own, _KMEANS), peer_given, _PAPER.where(dataset=sets).cell("acc")]
        )
        lines[-1] += [*_acc(own, FAST), peer_found, *_acc(auto, FAST), counts[1]]
    return lines


def untuned(texts: Rows) -> Lines:
    sets = {title(name): texts.where(dataset=name) for name in texts.distinct("dataset")}
    lines, leads = [["Set", "Classes", "k-means", "contrasort", "Difference"]], []
    for label, rows in sets.items():
        leads.append(100 * (rows.where(method=FAST).mean("acc") - rows.where(method=_KMEANS).mean("acc")))
        lines.append(
            [label, rows.where(method=FAST).cell("clusters"), *_acc(rows, _KMEANS, FAST), f"{leads[-1]:+.1f}"]
        )
    return [*lines, ["**Mean**", "", "", "", f"{sum(leads) / len(leads):+.1f}"]]


def side_by_side(rows: Rows) -> Lines:
    return by_set("Method", "acc", rows.by_method())


def taxonomies(rows: Rows) -> Lines:
    lines = [["Set", "Method", "Micro-F1", "Macro-F1", "Accuracy", "ECE"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name, case=None)
        for place, method in enumerate(own.distinct("method")):
            scores = map(own.where(method=method).cell, (*_F1, "path_accuracy", "calibration_error"))
            lines.append(["" if place else title(name), "contrasort" if method == FAST else method, *scores])
    return lines


def images(photos: Rows, others: Rows) -> Lines:
    rows = Rows(photos.rows + others.rows)
    lines = [["Set", "Clusters", "k-means", WARD_ROW, "contrasort"]]
    for case in rows.distinct("case"):
        for name in rows.where(case=case).distinct("dataset"):
            own = rows.where(dataset=name, case=case)
            lines.append(
                [f"{title(name)}, {case}", own.cell("clusters"), *_acc(own, _KMEANS, WARD_ROW, FAST)]
            )
    return lines


def updating(rows: Rows) -> Lines:
    rows = rows.where(method="default")
    groups = {size.capitalize(): rows.where(size=size) for size in rows.distinct("size")} | {"**All**": rows}
    measures = {
        "false_group": "Trials with a false group, %",
        "topics_found": "New topics found, %",
        "old_rows_kept": "Other rows unchanged, %",
    }
    return [["First batch", "Trials", *measures.values()]] + [
        [label, str(len(own.rows)), *map(own.cell, measures)] for label, own in groups.items()
    ]
