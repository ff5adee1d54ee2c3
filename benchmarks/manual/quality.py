"""The tables of how well the presets sort things. Each function takes the rows of its parts."""

from benchmarks.manual.rows import FAST, Lines, Rows, title
from benchmarks.texts import EIGHT
from contrasort.trainers.clustering.result import UNTRAINED_ROW
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW
from contrasort.trainers.hgclr.presets import CONTRAST_ROW, SOLVED_ROW, TUNED_ROW

# Zhang et al. (2021), with DistilBERT.
_PAPER = Rows(
    {"dataset": name, "acc": acc}
    for name, acc in zip(EIGHT, (0.882, 0.852, 0.755, 0.462, 0.898, 0.758, 0.831, 0.782), strict=True)
)
_SETS = {**{title(name): name for name in EIGHT}, "**Mean of the eight**": EIGHT, "CLINC150": "clinc150"}
_KMEANS = (UNTRAINED_ROW, "k-means")
_BEFORE = "Before contrastive training"
_F1 = ("micro_f1", "macro_f1")


def _acc(rows: Rows, *methods: object) -> list[str]:
    return [rows.where(method=method).cell("acc") for method in methods]


def headline(given: Rows, found: Rows, bertopic: Rows, speed: Rows) -> Lines:
    lines = [["", "contrasort", "BERTopic", "k-means, untrained encoder", "SCCL, the paper's figure"]]
    for case, ours in (("count given", given), ("count found", found)):
        for label, sets in (("SCCL's eight sets", EIGHT), ("CLINC150", "clinc150")):
            fast, kmeans = _acc(ours.where(dataset=sets), FAST, _KMEANS)
            peer, paper = bertopic.where(dataset=sets, case=case), _PAPER.where(dataset=sets)
            known = [kmeans, paper.cell("acc")] if ours is given else ["", ""]
            lines.append([f"ACC on {label}, {case}", fast, peer.cell("acc"), *known])
    peer = speed.where(method="BERTopic")
    for label, method, measure in (
        ("Seconds for 20,000 titles", "contrasort", "seconds"),
        ("The same with `--quantize`", "contrasort --quantize", "seconds"),
        ("Peak memory, MiB", "contrasort", "peak_MiB"),
    ):
        lines.append([label, speed.where(method=method).cell(measure), peer.cell(measure), "", ""])
    return lines


def other_headlines(trees: Rows, photos: Rows) -> Lines:
    amazon, cifar = (
        trees.where(dataset="amazon", case=None),
        photos.where(dataset="cifar10", case="count given"),
    )
    return [
        ["", "contrasort", "The same encoder, untrained", "HiClass"],
        [
            "Micro-F1 on Amazon reviews, 522 categories",
            *(amazon.where(method=method).cell("micro_f1") for method in (FAST, BASELINE_ROW, "HiClass")),
        ],
        ["ACC on 5,000 CIFAR-10 images", *_acc(cifar, FAST, _KMEANS), ""],
    ]


def count_given(ours: Rows, bertopic: Rows) -> Lines:
    lines = [["Set", "Classes", "k-means", "BERTopic", "SCCL, the paper's figure"]]
    lines[0] += ["contrasort, before its contrastive stage", "contrasort", "Its range over seeds"]
    for label, sets in _SETS.items():
        rows, peer = ours.where(dataset=sets), bertopic.where(dataset=sets, case="count given")
        lines.append(
            [label, "" if sets is EIGHT else rows.cell("clusters"), *_acc(rows, _KMEANS), peer.cell("acc")]
        )
        lines[-1] += [_PAPER.where(dataset=sets).cell("acc"), *_acc(rows, _BEFORE, FAST)]
        lines[-1].append(rows.where(method=FAST).spread("acc"))
    return lines


def count_found(ours: Rows, bertopic: Rows) -> Lines:
    lines = [["Set", "BERTopic", "Its clusters", "Rows it leaves out, %", "contrasort", "Its clusters"]]
    for label, sets in _SETS.items():
        rows, peer = ours.where(dataset=sets, method=FAST), bertopic.where(dataset=sets, case="count found")
        theirs, own = ("" if sets is EIGHT else f"{one.mean('clusters'):.0f}" for one in (peer, rows))
        lines.append([label, peer.cell("acc"), theirs, peer.cell("unassigned"), rows.cell("acc"), own])
    return lines


def untuned(texts: Rows, photos: Rows) -> Lines:
    sets = {title(name): texts.where(dataset=name) for name in texts.distinct("dataset")}
    for row in photos.rows:
        label = f"{title(row['dataset'])}, {row['images']:,} images"
        sets[label] = photos.where(dataset=row["dataset"], images=row["images"])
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


def full_clusters(texts: Rows, photos: Rows) -> Lines:
    lines, every = [["Set", "k-means", "`fast`", "Fine-tuned", "`full`"]], Rows(texts.rows + photos.rows)
    for name in every.distinct("dataset"):
        rows = every.where(dataset=name)
        start, result = _acc(rows, "Before fine-tuning", "contrasort full")
        tuned = _acc(rows, "After fine-tuning (undone)")[0]
        lines.append(
            [title(name), *_acc(rows, _KMEANS), start, f"{tuned}, undone" if tuned else result, result]
        )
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
        for stage in (BASELINE_ROW, SOLVED_ROW, CONTRAST_ROW)
    ]


def images(rows: Rows) -> Lines:
    lines = [["Set", "Clusters", "k-means", "`fast` before its contrastive stage", "`fast`"]]
    for case in rows.distinct("case"):
        for name in rows.distinct("dataset"):
            own = rows.where(dataset=name, case=case)
            lines.append([f"{title(name)}, {case}", own.cell("clusters"), *_acc(own, _KMEANS, _BEFORE, FAST)])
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


def updating(rows: Rows) -> Lines:
    measures = ("old_rows_kept", "clusters_opened", "new_intents_found")
    return [["Case", "Old rows that keep their id, %", "Clusters opened", "New intents found, of 30"]] + [
        [case.capitalize(), *map(rows.where(case=case).cell, measures)]
        for case in rows.distinct("case")
        if case.startswith("update")
    ]


def seeding(rows: Rows) -> Lines:
    return [["Set", "No labels", "Five a class"]] + [
        [f"{title(name)}, {count}", *_acc(own, "no labels", "five labels a class")]
        for count in ("count given", "count not given")
        for name in rows.distinct("dataset")
        if (own := rows.where(dataset=name, case=f"seeding, {count}")).rows
    ]
