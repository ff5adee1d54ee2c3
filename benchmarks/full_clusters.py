"""What fine-tuning adds to `cluster` when the user has taught: by known rows, or by corrections."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.cluster import contingency_matrix

from benchmarks import texts
from benchmarks.data import EVERYDAY, load_images
from benchmarks.finetuning import AUTO, FAST, FULL, REGRESSION, SETS
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import ImageClusterer, TextClusterer
from contrasort.algorithms.geometry import unit
from contrasort.algorithms.metrics import clustering_scores

_IMAGES = ("clothing", "digits")
_KNOWN_A_CLASS = 5
_CORRECTED_SHARE = 0.05


def _load(plan: Plan, name: str, seed: int, preset: str) -> tuple[Any, list[Any], np.ndarray]:
    items, truth = load_images(plan.data, name, 600) if name in _IMAGES else texts.load(plan, name)
    training = {"max_steps": 1, "per_device_train_batch_size": 4} if plan.quick else None
    kind = ImageClusterer if name in _IMAGES else TextClusterer
    clusterer = kind(len(set(truth)), preset=preset, random_state=seed, training_args=training)
    return clusterer, items, np.array(truth).astype(str)


def _cases(plan: Plan, reduced: Sequence[str]) -> Iterator[tuple[int, str]]:
    return product(plan.seeds, plan.by_size(quick=["snips"], reduced=reduced, whole=[*EVERYDAY, *_IMAGES]))


def known_rows(truth: np.ndarray, seed: int) -> np.ndarray:
    """Whether each row is known: five of each class, or half of a small one."""
    order, known = np.random.default_rng(seed).permutation(len(truth)), np.zeros(len(truth), np.bool_)
    for label in np.unique(truth):
        own = order[truth[order] == label]
        known[own[: min(_KNOWN_A_CLASS, (len(own) + 1) // 2)]] = True
    return known


def _known(plan: Plan, name: str, seed: int, with_auto: bool) -> Iterator[Row]:
    answers = {}
    for method, preset in [(AUTO, "auto")] * with_auto + [(FAST, "fast")]:
        clusterer, items, truth = _load(plan, name, seed, preset)
        given = known_rows(truth, seed)
        clusterer.fit(items, known=np.where(given, truth, ""))
        answers[method] = np.array(clusterer.cluster_names_)[clusterer.labels_]
    frozen = clusterer._result
    vectors = unit(frozen.embeddings)[frozen.inputs.item_of_row]
    regression = LogisticRegression(C=100, max_iter=300).fit(vectors[given], truth[given])
    for method, labels in (answers | {REGRESSION: regression.predict(vectors)}).items():
        scores = clustering_scores(truth[~given], labels[~given])
        yield {"dataset": name, "method": method, "seed": seed, "known": int(given.sum()), **scores}


def known(plan: Plan) -> list[Row]:
    """`auto` beside `fast` and logistic regression, with five known rows a class. The others are scored."""
    reduced = [*(name for name in EVERYDAY if name != "cfpb"), "clothing"]
    return [row for seed, name in _cases(plan, reduced) for row in plan.step(_known, name, seed, True)]


def known_fast(plan: Plan) -> list[Row]:
    """The same without `auto`, which takes most of the time."""
    return [
        row for seed, name in _cases(plan, list(EVERYDAY)) for row in plan.step(_known, name, seed, False)
    ]


def _corrected(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    clusterer, items, truth = _load(plan, name, seed, "fast")
    labels, classes = clusterer.fit(items).labels_, np.unique(truth, return_inverse=True)[1]
    matched, places = linear_sum_assignment(contingency_matrix(classes, labels), maximize=True)
    cluster_of_class = np.full(classes.max() + 1, -1)
    cluster_of_class[matched] = np.unique(labels)[places]
    wanted, item_of_row = cluster_of_class[classes], clusterer._result.inputs.item_of_row
    is_single = np.bincount(item_of_row + 1)[item_of_row + 1] == 1
    wrong = np.random.default_rng(seed).permutation(
        np.flatnonzero((labels != wanted) & (wanted >= 0) & is_single)
    )
    rows = wrong[: min(round(_CORRECTED_SHARE * len(truth)), len(wrong) // 2)]
    # No cluster is asked to give up all its rows.
    rows = rows[np.isin(labels[rows], np.delete(labels, rows))]
    edited = clusterer.edit(move={int(row): int(wanted[row]) for row in rows}).labels_
    # Other rows follow the corrections, which can empty a small cluster too. Merging renumbers the rest.
    if empty := np.setdiff1d(np.arange(len(clusterer.cluster_names_)), edited).tolist():
        clusterer.edit(merge=[[int(edited[0]), *empty]])
    earlier_id = dict(zip(clusterer.labels_, edited, strict=True))
    tuned = np.array([earlier_id[label] for label in clusterer.fine_tune().labels_])
    for method, given in (("Before", labels), (FAST, edited), (FULL, tuned)):
        right = given == wanted
        counts = {"corrected": len(rows), "kept": int(right[rows].sum())}
        yield {
            "dataset": name,
            "method": method,
            "seed": seed,
            **counts,
            "acc": np.delete(right, rows).mean(),
        }


def corrected(plan: Plan) -> list[Row]:
    """A twentieth of the rows is corrected, and then fine-tuned on. The others are scored."""
    return [row for seed, name in _cases(plan, SETS) for row in plan.step(_corrected, name, seed)]
