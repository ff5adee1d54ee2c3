"""What fine-tuning adds to `train` on the everyday sets, with most rows labelled or with 300 answers."""

import time
from collections.abc import Iterator
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import teaching
from benchmarks.data import EVERYDAY, load_texts
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import unit_embeddings
from contrasort import HierarchicalClassifier
from contrasort.algorithms.metrics import calibration_error, hierarchical_scores
from contrasort.configuration.taxonomy import Path
from contrasort.files.examples import numbered
from contrasort.files.tables import parse_paths
from contrasort.inference.taxonomy_answers import answer_texts
from contrasort.trainers.hgclr import evaluation, full
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings

SETS = ("hwu64", "massive_en", "mtop_en", "review_aspects")
FAST, FULL = "contrasort fast", "contrasort full"
AUTO, REGRESSION = "contrasort auto", "Logistic regression"
# `full`'s config values with and without HGCLR's parts.
PARTS: dict[str, dict[str, Any]] = {
    "Neither": {"contrastive_weight": 0.0},
    "Graphormer": {"contrastive_weight": 0.0, "graph_encoder": "graphormer"},
    "Contrastive loss": {},
    "Both, with the selector": {"graph_encoder": "graphormer", "positives": "hierarchy"},
}
_WITH_RARE_CLASSES = ("mtop_en", "massive_en", "review_aspects")
_LABELLED_SHARE = 0.7


def _training(plan: Plan) -> dict[str, Any]:
    return {"max_steps": 2, "per_device_train_batch_size": 8} if plan.quick else {}


def _fit_and_score(
    texts: list[str], paths: list[list[Path]], size: int, method: str, **values: Any
) -> dict[str, float]:
    """Fit to the first `size` rows with these settings, and score the others."""
    began = time.process_time()
    settings = HGCLRSettings(preset="fast" if method == FAST else "full", **values)
    run = fit_hgclr(numbered(texts[:size], paths[:size], "the labelled rows"), None, settings)
    seconds = time.process_time() - began
    answers = answer_texts(run.model, texts[size:], cache=method == FAST)
    scores = evaluation.headline(evaluation.score_answers(run.model, paths[size:], answers))
    return {**scores, "cpu_seconds": seconds}


def _labelled(plan: Plan, name: str, method: str, seed: int) -> Iterator[Row]:
    texts, labels = load_texts(plan.data, name, 300 if plan.quick else None)
    paths, size = parse_paths(labels), round(_LABELLED_SHARE * len(texts))
    scores = _fit_and_score(texts, paths, size, method, seed=seed, training=_training(plan))
    yield {"dataset": name, "method": method, "seed": seed, **scores}
    if method == FAST:
        known, others = (unit_embeddings(part) for part in (texts[:size], texts[size:]))
        regression = LogisticRegression(C=100, max_iter=300).fit(known, labels[:size])
        plain = hierarchical_scores(paths[size:], parse_paths(regression.predict(others).tolist()))
        yield {"dataset": name, "method": REGRESSION, **evaluation.headline(plain)}


def labelled(plan: Plan) -> list[Row]:
    """The first 70% of a set is labelled, and the rest scored: `full`, `fast` and logistic regression."""
    cases = product(plan.seeds, SETS[:1] if plan.quick else SETS, (FAST, FULL))
    return [row for seed, name, method in cases for row in plan.step(_labelled, name, method, seed)]


def _with_parts(plan: Plan, name: str, method: str, seed: int) -> Iterator[Row]:
    texts, labels = load_texts(plan.data, name, plan.by_size(quick=300, reduced=2500, whole=None))
    order = np.random.default_rng(seed).permutation(len(texts))
    texts, paths = [texts[row] for row in order], parse_paths([labels[row] for row in order])
    size = plan.by_size(quick=200, reduced=1000, whole=round(_LABELLED_SHARE * len(texts)))
    training = {"max_steps": 60} if plan.size == "reduced" else _training(plan)
    with patch.object(full, "_is_better", return_value=True):  # An ablation keeps what it trained.
        scores = _fit_and_score(
            texts, paths, size, method, seed=seed, config=PARTS.get(method, {}), training=training
        )
    yield {"dataset": name, "method": method, "seed": seed, **scores}


def parts(plan: Plan) -> list[Row]:
    """`full` with and without HGCLR's Graphormer and contrastive loss. Each seed has its own split."""
    cases = product(plan.seeds, SETS[:1] if plan.quick else _WITH_RARE_CLASSES, (FAST, *PARTS))
    return [row for seed, name, method in cases for row in plan.step(_with_parts, name, method, seed)]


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
