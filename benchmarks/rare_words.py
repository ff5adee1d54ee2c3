"""What it costs that a model holds no rare word."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

from benchmarks import teaching
from benchmarks.data import EVERYDAY
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort import HierarchicalClassifier, TextClusterer
from contrasort.algorithms.metrics import clustering_scores
from contrasort.inference import words

FLOORS = {"Words of two rows": 2, "With the floor": words.LEAST_ROWS}


def _measured(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth, size = teaching.load(plan, name)
    *_, given = teaching.chosen_answers(plan, texts[:size], truth[:size], seed)
    for method, rows in FLOORS.items():
        facts, options = (
            {"dataset": name, "method": method, "seed": seed},
            {"preset": "fast", "random_state": seed},
        )
        with patch.object(words, "LEAST_ROWS", rows):
            labels = TextClusterer(len(set(truth)), **options).fit(texts).labels_  # type: ignore[arg-type]
            yield {**facts, "case": "Clusters, count given", "acc": clustering_scores(truth, labels)["acc"]}
            for case, known in (("300 answers", given), ("Three quarters labelled", truth[:size])):
                model = HierarchicalClassifier(**options).fit(texts[:size], known)  # type: ignore[arg-type]
                right = np.array(model.assign(texts[size:]).fitted_columns()["label"]) == truth[size:]
                yield {**facts, "case": case, "acc": right.mean()}


def floor(plan: Plan) -> list[Row]:
    """`fast` on the everyday sets, with the floor on rare words and with every word of two rows."""
    names = ["snips"] if plan.quick else EVERYDAY
    return [row for seed in plan.seeds for name in names for row in plan.step(_measured, name, seed)]
