"""The tables of how well the presets sort things. Each function takes the rows of its parts."""

from benchmarks.data import EVERYDAY
from benchmarks.everyday import WARD_ROW
from benchmarks.manual.rows import FAST, Lines, Rows, title
from benchmarks.taxonomies import SVM_ROW
from benchmarks.texts import EIGHT
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW
from contrasort.trainers.hgclr.full import TUNED_ROW
from contrasort.trainers.hgclr.solved import CONTRAST_ROW, SOLVED_ROW

# Zhang et al. (2021), with DistilBERT.
_PAPER = Rows(
    {"dataset": name, "acc": acc}
    for name, acc in zip(EIGHT, (0.882, 0.852, 0.755, 0.462, 0.898, 0.758, 0.831, 0.782), strict=True)
)
_SETS = {**{title(name): name for name in EIGHT}, "**Mean of the eight**": EIGHT, "CLINC150": "clinc150"}
_KMEANS = (UNTRAINED_ROW, "k-means")
_CASES = ("count given", "count found")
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
    lines[0] += ["Count found: BERTopic", "contrasort", "Its clusters"]
    for label, sets in {**{title(name): name for name in EVERYDAY}, "**Mean**": tuple(EVERYDAY)}.items():
        given, found = (ours.where(dataset=sets, case=case) for case in _CASES)
        peer_given, peer_found = (bertopic.where(dataset=sets, case=case).cell("acc") for case in _CASES)
        counts = [f"{rows.mean('clusters'):.0f}" * (sets in EVERYDAY) for rows in (given, found)]
        lines.append([label, counts[0], *_acc(given, _KMEANS), peer_given, *_acc(given, WARD_ROW, FAST)])
        lines[-1] += [peer_found, *_acc(found, FAST), counts[1]]
    return lines


def tuning_sets(given: Rows, found: Rows, bertopic: Rows) -> Lines:
    lines = [["Set", "Classes", "k-means", "BERTopic", "The SCCL paper's"]]
    lines[0] += ["contrasort", "Count found: BERTopic", "contrasort", "Its clusters"]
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
    lines, leads = [["Set", "Classes", "k-means", "contrasort", "Lead"]], []
    for label, rows in sets.items():
        leads.append(100 * (rows.where(method=FAST).mean("acc") - rows.where(method=_KMEANS).mean("acc")))
        lines.append(
            [label, rows.where(method=FAST).cell("clusters"), *_acc(rows, _KMEANS, FAST), f"{leads[-1]:+.1f}"]
        )
    return [*lines, ["**Mean**", "", "", "", f"{sum(leads) / len(leads):+.1f}"]]


def encoders(rows: Rows) -> Lines:
    names, default = rows.distinct("dataset"), rows.where(case=rows.distinct("case")[0])
    lines = [["Encoder", *map(title, names), "Mean", "Mean of k-means", "Cost"]]
    for encoder in rows.distinct("case"):
        own = rows.where(case=encoder)
        each = [own.where(dataset=name, method=FAST).cell("acc") for name in names]
        cost = own.mean("cpu_seconds") / default.mean("cpu_seconds")
        lines.append([f"`{encoder}`", *each, *_acc(own, FAST, _KMEANS), f"{cost:.1f}"])
    return lines


def full_taxonomies(rows: Rows) -> Lines:
    lines = [["Set", "Validation: untrained", "`fast`", "Fine-tuned", "Test: `fast`", "`full`"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name)
        stages = [
            own.where(case="validation, full", method=row) for row in (BASELINE_ROW, CONTRAST_ROW, TUNED_ROW)
        ]
        stages += [own.where(method=method) for method in (FAST, "contrasort full")]
        lines.append([title(name), *(stage.cell(*_F1) for stage in stages)])
    return lines


def taxonomies(rows: Rows) -> Lines:
    lines = [["Set", "Method", "Micro-F1", "Macro-F1", "Whole path", "ECE", "CPU s"]]
    for name in rows.distinct("dataset"):
        own = rows.where(dataset=name, case=None)
        for place, method in enumerate(own.distinct("method")):
            one = own.where(method=method)
            embedding = f" + {own.mean('embedding_cpu_seconds'):.0f}" * (method in (FAST, BASELINE_ROW))
            scores = [one.cell(measure) for measure in (*_F1, "path_accuracy", "calibration_error")]
            lines.append(
                ["" if place else title(name), method, *scores, f"{one.mean('cpu_seconds'):.0f}{embedding}"]
            )
    return lines


def taxonomy_stages(rows: Rows) -> Lines:
    names = rows.distinct("dataset")
    sets = [*names, tuple(names)]
    return [["Micro/Macro-F1", *map(title, names), "Mean"]] + [
        [stage, *(rows.where(dataset=one, case="validation, fast", method=stage).cell(*_F1) for one in sets)]
        for stage in (SOLVED_ROW, CONTRAST_ROW)
    ]


def zero_shot(rows: Rows) -> Lines:
    cases = rows.distinct("case")
    return [["Whole paths right", *(f"Intents {case}" for case in cases)]] + [
        [method, *(rows.where(method=method, case=case).cell("path_accuracy") for case in cases)]
        for method in rows.distinct("method")
    ]


def images(photos: Rows, others: Rows) -> Lines:
    rows = Rows(photos.rows + others.rows)
    lines = [["Set", "Clusters", "k-means", WARD_ROW, "`fast`"]]
    for case in rows.distinct("case"):
        for name in rows.where(case=case).distinct("dataset"):
            own = rows.where(dataset=name, case=case)
            lines.append(
                [f"{title(name)}, {case}", own.cell("clusters"), *_acc(own, _KMEANS, WARD_ROW, FAST)]
            )
    return lines


def uneven(rows: Rows) -> Lines:
    return [["Large class", "k-means ACC", "Together", "`fast` ACC", "Together"]] + [
        [
            case.capitalize(),
            *(
                rows.where(case=case, method=method).cell(measure)
                for method in (_KMEANS, FAST)
                for measure in ("acc", "large_class_together")
            ),
        ]
        for case in rows.distinct("case")
    ]


def outliers(rows: Rows) -> Lines:
    own = rows.where(case="out of scope")
    return [["Method", "AUROC", "Out-of-scope rows flagged, %", "Test rows flagged, %"]] + [
        [method, *map(own.where(method=method).cell, ("auroc", "outliers_flagged", "others_flagged"))]
        for method in own.distinct("method")
    ]


def tree(rows: Rows) -> Lines:
    own = rows.where(case="the tree's groups against the domains")
    return [["Groups", "NMI with the ten domains"], [own.cell("clusters"), own.cell("nmi")]]


def updating(rows: Rows) -> Lines:
    parts = {title(name): rows.where(dataset=name) for name in rows.distinct("dataset")}
    parts |= {f"Fitted on {size}": rows.where(size=size) for size in rows.distinct("size")}
    parts |= {model.capitalize(): rows.where(model=model) for model in rows.distinct("model")}
    measures = {
        "false_group": "Opens a false group, %",
        "topics_found": "New topics found, %",
        "groups_a_topic": "Groups a topic",
        "old_rows_kept": "Old rows that stay, %",
    }
    lines = [["Splits", "Number", *measures.values()]]
    for name, own in (parts | {"**All**": rows}).items():
        each = [own.where(method=encoder) for encoder in own.distinct("method")]
        cells = ("/".join(some.cell(measure) or "-" for some in each) for measure in measures)
        lines.append([name, str(len(each[0].rows)), *cells])
    return lines


def seeding(rows: Rows) -> Lines:
    return [["Set", "No labels", "Five a class"]] + [
        [f"{title(name)}, {count}", *_acc(own, "no labels", "five labels a class")]
        for count in ("count given", "count not given")
        for name in rows.distinct("dataset")
        if (own := rows.where(dataset=name, case=f"seeding, {count}")).rows
    ]
