"""What fine-tuning adds to `train` on the everyday sets, with most rows labelled or with 300 answers."""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import teaching
from benchmarks.data import EVERYDAY, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import unit_embeddings
from contrasort import HierarchicalClassifier
from contrasort.algorithms.metrics import calibration_error, hierarchical_scores
from contrasort.files.examples import numbered
from contrasort.files.tables import parse_paths
from contrasort.inference.taxonomy_answers import answer_texts
from contrasort.trainers.hgclr import evaluation
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings

SETS = ("hwu64", "massive_en", "mtop_en", "review_aspects")
FAST, FULL, WITH_PARTS = "contrasort fast", "contrasort full", "With the Graphormer and the selector"
AUTO, REGRESSION = "contrasort auto", "Logistic regression"
_PARTS = {"graph_encoder": "graphormer", "positives": "hierarchy"}
_LABELLED_SHARE = 0.7


def _training(plan: Plan) -> dict[str, Any]:
    return {"max_steps": 2, "per_device_train_batch_size": 8} if plan.quick else {}


def _labelled(plan: Plan, name: str, method: str, seed: int) -> Iterator[Row]:
    texts, labels = load_texts(plan.data, name, 300 if plan.quick else None)
    paths, size = parse_paths(labels), round(_LABELLED_SHARE * len(texts))
    settings = HGCLRSettings(
        preset="fast" if method == FAST else "full",
        seed=seed,
        config=_PARTS if method == WITH_PARTS else {},
        training=_training(plan),
    )
    began = time.process_time()
    run = fit_hgclr(numbered(texts[:size], paths[:size], name), None, settings)
    seconds, answers = (
        time.process_time() - began,
        answer_texts(run.model, texts[size:], cache=method == FAST),
    )
    scores = evaluation.headline(evaluation.score_answers(run.model, paths[size:], answers))
    yield {"dataset": name, "method": method, "seed": seed, **scores, "cpu_seconds": seconds}
    if method == FAST:
        known, others = (unit_embeddings(part) for part in (texts[:size], texts[size:]))
        regression = LogisticRegression(C=100, max_iter=300).fit(known, labels[:size])
        scores = hierarchical_scores(paths[size:], parse_paths(regression.predict(others).tolist()))
        yield {"dataset": name, "method": REGRESSION, **evaluation.headline(scores)}


def _rows(plan: Plan, methods: tuple[str, ...]) -> list[Row]:
    names = SETS[:1] if plan.quick else SETS
    cases = product(plan.seeds, names, methods)
    return [row for seed, name, method in cases for row in plan.step(_labelled, name, method, seed)]


def labelled(plan: Plan) -> list[Row]:
    """The first 70% of a set is labelled, and the rest scored: `full`, `fast` and logistic regression."""
    return _rows(plan, (FAST, FULL))


def parts(plan: Plan) -> list[Row]:
    """The same, with HGCLR's Graphormer and token selector added to `full`."""
    return _rows(plan, (WITH_PARTS,))


def _taught(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth, size = teaching.load(plan, name)
    *_, given = teaching.chosen_answers(plan, texts[:size], truth[:size], seed)
    for method, preset in ((FAST, "fast"), (AUTO, "auto")):
        model = HierarchicalClassifier(preset=preset, random_state=seed, training_args=_training(plan))
        scores = teaching.scored(model, texts, truth, given)
        yield {"dataset": name, "method": method, "seed": seed, **scores, "fine_tuning": _outcome(model)}


def _outcome(model: HierarchicalClassifier) -> str:
    return str(model.model_.config.training_run["settings"].get("fine_tuning", "not tried"))


def taught(plan: Plan) -> list[Row]:
    """`auto` beside `fast` after 300 chosen answers, scored as the answers are."""
    names = ["snips"] if plan.quick else EVERYDAY
    return [row for seed in plan.seeds for name in names for row in plan.step(_taught, name, seed)]


def _auto(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    texts, truth, size = teaching.load(plan, name)
    for method, preset in ((FAST, "fast"), (AUTO, "auto")):
        model = HierarchicalClassifier(preset=preset, random_state=seed, training_args=_training(plan))
        answers = model.fit(texts[:size], truth[:size]).predict_columns(texts[size:])
        right = np.array(answers["label"]) == truth[size:]
        scores = {
            "path_accuracy": right.mean(),
            "calibration_error": calibration_error(answers["confidence"], right),
        }
        yield {"dataset": name, "method": method, "seed": seed, **scores, "fine_tuning": _outcome(model)}


def auto(plan: Plan) -> list[Row]:
    """`auto` beside `fast`, with three quarters of a set labelled. The last quarter is scored."""
    names = ["snips"] if plan.quick else EVERYDAY
    return [row for seed in plan.seeds for name in names for row in plan.step(_auto, name, seed)]
