"""HGCLR's ablations, and its figure of the classifier's label vectors."""

from collections.abc import Iterator
from typing import Any

from benchmarks.data import load_intent_splits, load_splits
from benchmarks.papers.figures import draw, layout
from benchmarks.plan import Plan
from benchmarks.results import Row
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER
from contrasort.inference.taxonomy_answers import answer_texts
from contrasort.trainers.hgclr import evaluation
from contrasort.trainers.hgclr.recipe import fit_hgclr
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.train_hgclr import PAPER_SETTINGS

# A variant's config values, and the paper's Micro-F1 and Macro-F1 on the full WOS development set.
VARIANTS: dict[str, tuple[dict[str, Any], str]] = {
    "HGCLR": ({}, "87.46/81.52"),
    "Flat head": ({"positives": "none"}, "85.75/79.36"),
    "GCN": ({"graph_encoder": "gcn"}, "87.06/80.63"),
    "GAT": ({"graph_encoder": "gat"}, "87.18/81.45"),
    "No graph encoder": ({"graph_encoder": "none"}, "86.67/80.11"),
    "No contrast": ({"contrastive_weight": 0}, "86.72/80.97"),
    "No names": ({"name_embedding": "none"}, "86.40/80.40"),
    "No spatial encoding": ({"spatial_encoding": False}, "86.88/80.42"),
    "No edge encoding": ({"edge_encoding": False}, "87.25/80.54"),
    "Dropout positives": ({"positives": "dropout"}, "86.94/79.91"),
    "Random masking": ({"positives": "random"}, "87.19/81.16"),
    "Adversarial positives": ({"positives": "adversarial"}, "86.67/80.24"),
    "Noise on log π": ({"gumbel_input": "log_probabilities"}, ""),
}
_DRAWN = ("Flat head", "HGCLR")
_SHORT_TRAINING = {
    "num_train_epochs": 3,
    "learning_rate": 5e-5,
    "lr_scheduler_type": "linear",
    "warmup_steps": 10,
}


def _train(plan: Plan, variant: str, seed: int) -> Iterator[Row]:
    config = VARIANTS[variant][0]
    options: dict[str, Any]
    if plan.size == "whole":
        name, splits, options = (
            "wos",
            load_splits(plan.data, "wos"),
            {"config": PAPER_SETTINGS["wos"] | config},
        )
    else:
        domains, each = (1, 2) if plan.quick else (3, 12)
        name, splits = "clinc150", load_intent_splits(plan.data, domains=domains, each=each)
        options = {
            "encoder": DEFAULT_TEXT_ENCODER,
            "head_rate_multiplier": 300.0,
            "config": config,
            "training": {"max_steps": 2} if plan.quick else _SHORT_TRAINING,
        }
    train, validation, test = splits
    run = fit_hgclr(train, validation, HGCLRSettings(preset="paper", seed=seed, **options))
    nodes = run.model.config.tree().nodes
    answers = answer_texts(run.model, test.texts)
    scores = evaluation.headline(evaluation.score_answers(run.model, test.paths, answers, nodes=nodes))
    facts = {"dataset": name, "seed": seed}
    yield facts | {
        "case": "validation",
        "method": evaluation.BASELINE_ROW,
        **run.scores[evaluation.BASELINE_ROW],
    }
    yield facts | {"case": "validation", "method": variant, **next(iter(run.scores.values()))}
    yield facts | {"case": "test", "method": variant, **scores}
    assert run.label_vectors is not None
    children = [node for node, path in enumerate(nodes) if len(path) > 1]
    yield layout(run.label_vectors[children], [nodes[node][0] for node in children])


def ablations(plan: Plan) -> Iterator[Row]:
    """HGCLR with each of its parts replaced or left out."""
    panels = {}
    for variant in _DRAWN if plan.quick else VARIANTS:
        runs = [plan.step(_train, variant, seed) for seed in plan.seeds]
        panels[variant] = runs[0][-1]
        for rows in runs:
            yield from rows[:-1]
    draw(plan.figure, {variant: panels[variant] for variant in _DRAWN})
