"""Flagging rows that fit no cluster, and seeding with a few labelled rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score

from benchmarks.data import load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores
from contrasort.algorithms.partition import kmeans
from contrasort.estimators.text import TextClusterer
from contrasort.files.tables import read_table

_KNOWN_A_CLASS = 5
_QUICK_CLASSES = 5
_QUICK_ROWS = 200


def _clinc(plan: Plan, split: str) -> tuple[np.ndarray, ...]:
    """Texts, intents and domains. The files are in order of intent."""
    table = read_table(plan.data / "clinc150" / f"{split}.csv")
    texts, intents, domains = (np.array(table.column(name)) for name in ("text", "intent", "domain"))
    rows = np.arange(len(texts))
    if plan.quick:
        rows = rows[np.isin(intents, list(dict.fromkeys(intents))[:_QUICK_CLASSES])]
        rows = rows[:: 1 + len(rows) // _QUICK_ROWS]
    return texts[rows], intents[rows], domains[rows]


def _out_of_scope(plan: Plan, seed: int) -> Iterator[Row]:
    """Fit on the training split, then tell the out-of-scope rows from those of the test split."""
    texts, intents, domains = _clinc(plan, "train")
    inside, outside = _clinc(plan, "test")[0], _clinc(plan, "out_of_scope")[0]
    probes, strange = np.append(inside, outside), np.arange(len(inside) + len(outside)) >= len(inside)
    facts = {"dataset": "clinc150", "case": "out of scope", "seed": seed}
    clusterer = TextClusterer(len(set(intents)), preset="fast", random_state=seed).fit(texts)
    columns = clusterer.predict_columns(probes, flag_outliers=True)
    flagged = np.array(columns["outlier"])
    yield facts | {
        "method": "contrasort fast",
        "auroc": roc_auc_score(strange, -np.array(columns["similarity"])),
        "outliers_flagged": float(flagged[strange].mean()),
        "others_flagged": float(flagged[~strange].mean()),
    }
    fitted, found = (clusterer._assign(rows, cache=True) for rows in (texts, probes))
    centres = kmeans(unit(fitted.embeddings), clusterer.n_clusters_, seed=seed, starts=1).cluster_centers_
    similarity = (unit(found.embeddings) @ unit(centres).T).max(axis=1)[found.inputs.item_of_row]
    yield facts | {"method": "k-means on the untrained encoder", "auroc": roc_auc_score(strange, -similarity)}
    paths = clusterer.tree()
    yield facts | {
        "case": "the tree's groups against the domains",
        "method": "contrasort fast",
        "clusters": len({path[0] for path in paths}),
        "nmi": normalized_mutual_info_score(domains, [paths[cluster][0] for cluster in clusterer.labels_]),
    }


def _seeding(plan: Plan, name: str, auto: bool, seed: int) -> Iterator[Row]:
    """Score the rows other than five random ones a class, with and without those five's labels."""
    texts, truth = (np.array(column) for column in load_texts(plan.data, name))
    generator = np.random.default_rng(seed)
    if plan.quick:
        rows = generator.permutation(np.flatnonzero(np.isin(truth, np.unique(truth)[:_QUICK_CLASSES])))
        texts, truth = texts[rows[:_QUICK_ROWS]], truth[rows[:_QUICK_ROWS]]
    known = np.zeros(len(truth), bool)
    for label in np.unique(truth):
        known[generator.permutation(np.flatnonzero(truth == label))[:_KNOWN_A_CLASS]] = True
    for method, labels in (
        ("no labels", None),
        ("five labels a class", np.where(known, truth.astype(str), "")),
    ):
        clusterer = TextClusterer("auto" if auto else len(set(truth)), preset="fast", random_state=seed)
        clusters = clusterer.fit(texts, known=labels).labels_
        yield {
            "dataset": name,
            "case": "seeding, count not given" if auto else "seeding, count given",
            "method": method,
            "seed": seed,
            "clusters": clusterer.n_clusters_,
            "acc": clustering_scores(truth[~known].tolist(), clusters[~known].tolist())["acc"],
        }


def run(plan: Plan) -> list[Row]:
    """Rows that fit no cluster, and five labelled rows a class."""
    rows: list[Row] = []
    for seed in plan.seeds:
        rows += plan.step(_out_of_scope, seed)
        for name in ("agnews", "stackoverflow"):
            rows += plan.step(_seeding, name, False, seed) + plan.step(_seeding, name, True, seed)
    return rows
