"""What a user's corrections and names do for the clusters of the everyday sets."""

import tempfile
from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import texts
from benchmarks.data import EVERYDAY
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.algorithms.spelling import spell_out
from contrasort.estimators.text import TextClusterer

COSINE_ROW = "cosine to the names"
_CORRECTED, _DRAWS = 20, 5


def matched_clusters(truth: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """For each row, the cluster that is matched with its class, or -1 if there is none."""
    classes, ids = np.unique(truth, return_inverse=True)[1], np.unique(clusters)
    matched = np.full(classes.max() + 1, -1)
    rows, columns = linear_sum_assignment(contingency_matrix(classes, clusters), maximize=True)
    matched[rows] = ids[columns]
    return matched[classes]


def _moves(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    rows, truth = (np.array(column) for column in texts.load(plan, name))
    clusterer = TextClusterer(len(set(truth)), preset="fast", random_state=seed).fit(rows)
    generator = np.random.default_rng(seed)
    for _ in range(1 if plan.quick else _DRAWS):
        yield {"dataset": name, "seed": seed, **_corrected(clusterer.copy(), rows, truth, generator)}


def _corrected(
    clusterer: TextClusterer, rows: np.ndarray, truth: np.ndarray, generator: np.random.Generator
) -> Row:
    before = clusterer.labels_
    right, item_of_row = matched_clusters(truth, before), clusterer._result.inputs.item_of_row
    wrong = generator.permutation(np.flatnonzero((right != before) & (right >= 0)))
    chosen = wrong[np.sort(np.unique(item_of_row[wrong], return_index=True)[1])][:_CORRECTED]
    names = clusterer.cluster_names_
    clusterer.edit(move={int(row): int(right[row]) for row in chosen})
    # A cluster that was emptied has gone, and its name leads to the cluster that took its rows.
    ids = {new: names.index(old) for old, new in clusterer.renamed_.items()}
    ids |= {name: key for key, name in enumerate(names) if name not in clusterer.renamed_}
    earlier_id = np.array([ids[name] for name in clusterer.cluster_names_])
    after = earlier_id[clusterer.labels_]
    with tempfile.TemporaryDirectory() as folder:
        clusterer.save_pretrained(folder)
        kept = earlier_id[TextClusterer.from_pretrained(folder).predict(rows[chosen])] == right[chosen]
    others = ~np.isin(item_of_row, item_of_row[chosen])
    return {
        "corrected": len(chosen),
        "kept": int(kept.sum()),
        "old_rows_kept": float((after == before)[others].mean()),
        "became_right": int(((after == right) & (before != right))[others].sum()),
        "became_wrong": int(((after != right) & (before == right))[others].sum()),
    }


def _cosine(plan: Plan, name: str) -> Iterator[Row]:
    rows, truth = texts.load(plan, name)
    classes = sorted(set(truth))
    cosines = texts.unit_embeddings(rows) @ texts.unit_embeddings([spell_out(own) for own in classes]).T
    right = np.array(classes)[cosines.argmax(axis=1)] == truth
    yield {"dataset": name, "method": COSINE_ROW, "acc": float(right.mean())}


def _named(plan: Plan, name: str, given: bool, seed: int) -> Iterator[Row]:
    rows, truth = texts.load(plan, name)
    classes = sorted(set(truth))
    clusterer = TextClusterer(len(classes) if given else "auto", preset="fast", random_state=seed)
    found = clusterer.fit(rows, names=classes).fitted_columns()["cluster_name"]
    yield {
        "dataset": name,
        "method": "count given" if given else "count found",
        "seed": seed,
        "clusters": clusterer.n_clusters_,
        "acc": float(
            np.mean([own.casefold() == label.casefold() for own, label in zip(found, truth, strict=True)])
        ),
    }


def _sets(plan: Plan) -> list[str]:
    return ["snips"] if plan.quick else list(EVERYDAY)


def moves(plan: Plan) -> Iterator[Row]:
    """Twenty random wrong rows are moved to the cluster that is matched with their class, in five draws."""
    for seed, name in product(plan.seeds, _sets(plan)):
        yield from plan.step(_moves, name, seed)


def names(plan: Plan) -> Iterator[Row]:
    """The share of rows in the cluster of their class's name, when only the names are given."""
    for name in _sets(plan):
        yield from plan.step(_cosine, name)
        for seed, given in product(plan.seeds, (True, False)):
            yield from plan.step(_named, name, given, seed)
