"""The stages of each preset. Validation keeps the better of a stage's start and end."""

import copy
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from contrasort.inference.taxonomy_answers import embed
from contrasort.runtime.processes import process_count
from contrasort.trainers.hgclr import validating
from contrasort.trainers.hgclr.finetuning import (
    derive_keep_threshold,
    fine_tune,
    kept_tokens,
    start_at_base_rates,
    start_classifier,
)
from contrasort.trainers.hgclr.label_contrast import train_branch
from contrasort.trainers.hgclr.mixing import Mix
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.solving import HeadSolver, Solved
from contrasort.trainers.hgclr.validating import ValidationScore
from contrasort.trainers.record import trainer_settings
from contrasort.trainers.trainer import OUT_OF_MEMORY, unless_out_of_memory

logger = logging.getLogger(__name__)

SOLVED_ROW = "Solved head"
CONTRAST_ROW = "With the contrastive stage"
TUNED_ROW = "Fine-tuned"
_SOLVED_LOSS = "ridge regression and label prototypes, mixed by held-out cross-entropy"
_CONTRAST_LOSS = "NT-Xent and cross-entropy between texts and the label encoder's vectors"
_MIN_VALIDATION_ROWS = 10  # Fewer validation rows than this cannot tell two models apart.
_BASELINE_ROWS = 20_000
_COPIED_CELLS = 20_000_000
_COPIED_LOGIT = 10.0
_KEEP_SHARE = 0.5
_PAPER_WARM_UP = 2_000
# The published rate needs thousands of steps to lift any sigmoid past the threshold.
_PAPER_ROWS = 10_000
_MAX_HEAD_RATE_MULTIPLIER = 100.0


def run_paper(run: HGCLRRun) -> HGCLRRun:
    """The published method: one linear head and the encoder, trained together from their start."""
    sample = run.train.take(
        np.random.default_rng(run.settings.seed).permutation(len(run.train))[:_BASELINE_ROWS]
    )
    untrained = embed(run.model, sample.tokens + run.validation.tokens, cache=True)
    run = validating.score_baseline(run, sample, *np.split(untrained, [len(sample)]))
    batch = max(1, 12 // process_count())
    steps_an_epoch = math.ceil(len(run.train) / 12)
    defaults = {
        "per_device_train_batch_size": batch,
        "learning_rate": 3e-5,
        "warmup_steps": _PAPER_WARM_UP if len(run.train) >= _PAPER_ROWS else steps_an_epoch,
        "num_train_epochs": 100,
    }
    if run.settings.training.get("max_steps", 0) > 0:
        defaults["warmup_steps"] = min(defaults["warmup_steps"], run.settings.training["max_steps"] // 10)
    multiplier = min(_MAX_HEAD_RATE_MULTIPLIER, max(1.0, (_PAPER_ROWS / len(run.train)) ** 2))
    if len(run.train) < _PAPER_ROWS:
        start_at_base_rates(run.model, run.train)
    run = _fine_tune(run, defaults, head_rate_multiplier=multiplier, patience=6)
    return validating.calibrate(
        replace(run, losses=_hgclr_losses(run)), embed(run.model, run.validation.tokens)
    )


def run_solved(run: HGCLRRun, *, fine_tuned: bool) -> HGCLRRun:
    """`fast`, and with `fine_tuned`, `full`. Both end by refitting the head on the validation rows too."""
    model, settings, everything = run.model, run.settings, run.train + run.validation
    embeddings = embed(model, everything.tokens, cache=True, quantize=settings.quantize)
    train, held = np.split(embeddings, [len(run.train)])
    run = validating.score_baseline(run, run.train, train, held)
    logger.info("Solving the head for %s categories.", f"{len(model.config.taxonomy):,}")
    solver = _solver(run, train)
    solved = solver.solve(run.train, train)
    run = validating.review_training_rows(replace(run, losses=[_SOLVED_LOSS]), solved)
    run, score = validating.validate(run, SOLVED_ROW, held)
    mix = solved.mix
    if len(run.validation) >= _MIN_VALIDATION_ROWS:
        run, score = _contrast(run, solver, solved, train, held, score)
        if fine_tuned:
            tuned = unless_out_of_memory(partial(_tune_from, run, solved, train, score))
            run, kept = tuned or (run.with_warning(OUT_OF_MEMORY), None)
            solver, mix, embeddings = kept or (solver, mix, embeddings)
    elif fine_tuned:
        run = run.with_warning(
            "There are too few validation rows to check fine-tuning, so the encoder stays frozen."
        )
    run = validating.calibrate(run, embeddings[len(run.train) :])
    if run.validation:
        logger.info("Refitting on all %s rows.", f"{len(everything):,}")
        rows = everything.distinct_rows()
        solver.refit(everything.take(rows), embeddings[rows], mix)
    return run.with_facts(refitted_on_validation=bool(run.validation))


def _solver(run: HGCLRRun, embeddings: np.ndarray) -> HeadSolver:
    return HeadSolver(run.model, embeddings.mean(0), seed=run.settings.seed, quantize=run.settings.quantize)


def _contrast(
    run: HGCLRRun,
    solver: HeadSolver,
    solved: Solved,
    train: np.ndarray,
    held: np.ndarray,
    before: ValidationScore,
) -> tuple[HGCLRRun, ValidationScore]:
    config, head = run.model.config, run.model.path_head
    assert head is not None
    targets = solver.targets(run.train)
    branch, history = train_branch(
        config, solver.node_names, solver.unit(train), targets, solved, seed=run.settings.seed
    )
    head.branch = branch.to(run.model.device)
    run, after = validating.validate(replace(run, history=history), CONTRAST_ROW, held)
    if not validating.improves("The contrastive stage", before, after):
        head.branch = None
        return run.with_facts(contrastive_stage="undone"), before
    config.hidden_features = branch[0].out_features
    return replace(run, losses=[*run.losses, _CONTRAST_LOSS]).with_facts(contrastive_stage="kept"), after


def _tune_from(
    run: HGCLRRun, solved: Solved, train: np.ndarray, before: ValidationScore
) -> tuple[HGCLRRun, tuple[HeadSolver, Mix, np.ndarray] | None]:
    """Fine-tune a copy of the model, and solve its head. If it is kept, also returns what refitting needs."""
    start, model = run.model, copy.deepcopy(run.model)
    assert start.path_head is not None
    config = model.config
    model.words = None
    config.head, config.num_terms, config.hidden_features, config.calibration = "nodes", 0, 0, None
    torch.manual_seed(run.settings.seed)
    model.build_heads()
    model.read_names()
    some = np.random.default_rng(run.settings.seed).permutation(len(solved.rows))
    some = some[: _COPIED_CELLS // len(config.taxonomy)]
    logits = start.path_head.node_logits(torch.from_numpy(solved.scores[some]).to(start.device))
    start_classifier(
        model, train[solved.rows[some]], logits.clamp(-_COPIED_LOGIT, _COPIED_LOGIT).cpu().numpy()
    )
    defaults = {
        "per_device_train_batch_size": max(1, 32 // process_count()),
        "learning_rate": 5e-5,
        "lr_scheduler_type": "linear",
        "warmup_steps": 0.06,
        "num_train_epochs": 4,
    }
    run = _fine_tune(replace(run, model=model), defaults, head_rate_multiplier=100.0, patience=2)

    # The encoder has overfitted the training rows, so the mix is fitted on the validation rows.
    embeddings = embed(model, (run.train + run.validation).tokens)
    train, held = np.split(embeddings, [len(run.train)])
    solver = _solver(run, train)
    mix = solver.solve(run.train, train, holdout=(run.validation, held)).mix
    # That mix has seen the validation rows, which biases its loss down, so F1 must not fall either.
    run, after = validating.validate(run, TUNED_ROW, held)
    if not validating.improves("Fine-tuning", before, after, guard_f1=True):
        run = replace(run, model=start, label_vectors=None, kept_tokens=()).with_facts(fine_tuning="undone")
        return run.with_warning(
            "Fine-tuning did not improve on the frozen encoder in validation, so it was undone."
        ), None
    run = replace(run, losses=[*_hgclr_losses(run), _SOLVED_LOSS]).with_facts(fine_tuning="kept")
    return run, (solver, mix, embeddings)


def _fine_tune(
    run: HGCLRRun, defaults: Mapping[str, Any], *, head_rate_multiplier: float, patience: int
) -> HGCLRRun:
    model, settings = run.model, run.settings
    if "keep_threshold" not in settings.config:
        model.config.keep_threshold = derive_keep_threshold(
            model.config, run.train, keep_share=settings.keep_share or _KEEP_SHARE, seed=settings.seed
        )
    multiplier = settings.head_rate_multiplier or head_rate_multiplier
    trainer = fine_tune(
        model,
        run.train,
        run.validation,
        defaults={"seed": settings.seed, **defaults},
        overrides=settings.training,
        rate_multipliers={"classifier": multiplier},
        patience=settings.patience or patience,
    )
    assert model.classifier is not None
    return replace(
        run.with_facts(**trainer_settings(trainer), head_rate_multiplier=multiplier),
        history=trainer.history,
        label_vectors=model.classifier.weight.detach().float().cpu().numpy(),
        kept_tokens=kept_tokens(model, run.validation or run.train, seed=settings.seed),
    )


def _hgclr_losses(run: HGCLRRun) -> list[str]:
    config = run.model.config
    if config.positives == "none":
        return ["binary cross-entropy of the texts"]
    contrast = ["NT-Xent between texts and their positive samples"] if config.contrastive_weight else []
    return [
        f"binary cross-entropy of the texts and of their positive samples ({config.positives})",
        *contrast,
    ]
