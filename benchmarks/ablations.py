"""What each step of clustering's `fast` adds: the recipe again, with one step left out."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from benchmarks.data import EVERYDAY, load_images
from benchmarks.plan import Plan
from benchmarks.results import Row
from benchmarks.texts import EIGHT, load
from contrasort.algorithms import partition, self_training, smoothing
from contrasort.algorithms.metrics import clustering_scores
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.sccl.recipe import fit_sccl
from contrasort.trainers.sccl.settings import SCCLSettings

IMAGES = {"flowers": None, "cifar10": None, "clothing": None, "digits": 600}
WHOLE = "Nothing"
# What each variant replaces: a module, a name in it, and the stand-in.
_LEFT_OUT: dict[str, list[tuple[Any, str, Any]]] = {
    WHOLE: [],
    "Words": [],
    "Smoothing": [(smoothing, "_ROUNDS", 0)],
    "The long tail": [(partition, "evenness_of", lambda *_: 1.0)],
    "All trees but two": [(partition, "_TREES", 1)],
    "Equal sizes": [(self_training, "_BALANCING_ROUNDS", 0)],
}
_NO_SELF_TRAINING = "Self-training, with equal sizes"


def _left_out(plan: Plan, name: str, seed: int) -> Iterator[Row]:
    truth: Any
    if name in IMAGES:
        images, truth = load_images(plan.data, name, IMAGES[name])
        result = fit_cc(images, CCSettings(preset="fast", num_clusters=len(set(truth)), seed=seed))
    else:
        texts, truth = load(plan, name)
        result = fit_sccl(texts, SCCLSettings(preset="fast", num_clusters=len(set(truth)), seed=seed))
    for variant, replacements in _LEFT_OUT.items():
        words = None if variant == "Words" else result.words
        with ExitStack() as stack:
            for replacement in replacements:
                stack.enter_context(patch.object(*replacement))
            start, rule = self_training.smoothed_self_training(
                result.embeddings, words, len(set(truth)), seed=seed
            )
        answers = {variant: rule.scores(result.embeddings, words).argmax(axis=1)}
        answers |= {_NO_SELF_TRAINING: start.clusters} if variant == WHOLE else {}
        for method, clusters in answers.items():
            scores = clustering_scores(truth, result.inputs.by_row(clusters, -1))
            yield {"dataset": name, "method": method, "seed": seed, **scores}


def clustering(plan: Plan) -> list[Row]:
    """Clustering's `fast` with the count given, less one step at a time."""
    names = ["tweet"] if plan.quick else [*EVERYDAY, *EIGHT, *IMAGES]
    return [row for seed in plan.seeds for name in names for row in plan.step(_left_out, name, seed)]
