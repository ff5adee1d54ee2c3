"""The stages of each preset. Validation keeps the better of a stage's start and end."""

import copy
import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from contrasort.modeling.path_scoring import PathDecoder
from contrasort.trainers.hierarchy import evaluation
from contrasort.trainers.hierarchy.contrast import train_branch
from contrasort.trainers.hierarchy.evaluation import BASELINE_ROW, answer_rows, embed, headline, score_answers
from contrasort.trainers.hierarchy.examples import Examples
from contrasort.trainers.hierarchy.finetuning import (
    derive_keep_threshold,
    fine_tune,
    kept_tokens,
    start_classifier,
)
from contrasort.trainers.hierarchy.ridge import blocks
from contrasort.trainers.hierarchy.run import HGCLRRun
from contrasort.trainers.hierarchy.solving import HeadSolver, Solved
from contrasort.trainers.metrics import hierarchical_scores
from contrasort.trainers.processes import process_count
from contrasort.trainers.record import MODEL_ROW, trainer_settings

logger = logging.getLogger(__name__)

SOLVED_ROW = "Solved head"
CONTRAST_ROW = "With the contrastive stage"
TUNED_ROW = "Fine-tuned"
_SOLVED_LOSS = "ridge regression and label prototypes, mixed by held-out cross-entropy"
_CONTRAST_LOSS = "NT-Xent and cross-entropy between texts and the label encoder's vectors"
_MIN_JUDGES = 10  # Fewer validation rows than this cannot tell two models apart.
_BASELINE_ROWS = 20_000
_COPIED_CELLS = 20_000_000
_COPIED_LOGIT = 10.0
_PAPER_WARM_UP = 2_000
# The published rate needs thousands of steps to lift any sigmoid past the threshold.
_PAPER_ROWS = 10_000
_MAX_HEAD_RATE_MULTIPLIER = 100.0


def run_paper(run: HGCLRRun) -> None:
    """The published method: one linear head and the encoder, trained together from their start."""
    sample = run.train.take(
        np.random.default_rng(run.settings.seed).permutation(len(run.train))[:_BASELINE_ROWS]
    )
    untrained = embed(run.model, sample.tokens + run.validation.tokens, cache=True)
    _score_baseline(run, sample, *np.split(untrained, [len(sample)]))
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
    _fine_tune(run, defaults, head_rate_multiplier=multiplier, patience=6)
    run.losses = _hgclr_losses(run)
    _calibrate(run, embed(run.model, run.validation.tokens))
    run.doubts = evaluation.doubts(run.validation, run.answers)


def run_solved(run: HGCLRRun, *, fine_tuned: bool) -> None:
    """`fast`, and with `fine_tuned`, `full`. Both end by refitting the head on the validation rows too."""
    model, settings, everything = run.model, run.settings, run.train + run.validation
    embeddings = embed(model, everything.tokens, cache=True, quantize=settings.quantize)
    train, held = np.split(embeddings, [len(run.train)])
    _score_baseline(run, run.train, train, held)
    logger.info("Solving the head for %s categories.", f"{len(model.config.taxonomy):,}")
    solver = _solver(run, train)
    solved = solver.solve(run.train, train)
    run.losses = [_SOLVED_LOSS]
    loss = _judge(run, SOLVED_ROW, held)
    if len(run.validation) >= _MIN_JUDGES:
        loss = _contrast(run, solver, solved, train, held, loss)
    start, mix = run.model, solved.mix
    if fine_tuned and len(run.validation) < _MIN_JUDGES:
        run.notes.append(
            "There are too few validation rows to check fine-tuning, so the encoder stays frozen."
        )
    elif fine_tuned and (tuned := _tune_from(run, solved, train, loss)):
        solver, mix, embeddings = tuned
    _calibrate(run, embeddings[len(run.train) :])
    run.doubts = _held_out_doubts(run, start, solved)
    if run.validation:
        logger.info("Refitting on all %s rows.", f"{len(everything):,}")
        rows = everything.distinct_rows()
        solver.refit(everything.take(rows), embeddings[rows], mix)
    run.facts["refitted_on_validation"] = bool(run.validation)


def _solver(run: HGCLRRun, embeddings: np.ndarray) -> HeadSolver:
    return HeadSolver(run.model, embeddings.mean(0), seed=run.settings.seed, quantize=run.settings.quantize)


def _contrast(
    run: HGCLRRun, solver: HeadSolver, solved: Solved, train: np.ndarray, held: np.ndarray, start_loss: float
) -> float:
    config, head = run.model.config, run.model.path_head
    assert head is not None
    targets = solver.targets(run.train)
    branch, run.history = train_branch(
        config, solver.node_names, solver.unit(train), targets, solved, seed=run.settings.seed
    )
    head.branch = branch.to(run.model.device)
    loss = _judge(run, CONTRAST_ROW, held)
    run.facts["contrastive_stage"] = _verdict("the contrastive stage", start_loss, loss)
    if loss >= start_loss:
        head.branch = None
        return start_loss
    config.hidden_features = branch[0].out_features
    run.losses.append(_CONTRAST_LOSS)
    return loss


def _tune_from(
    run: HGCLRRun, solved: Solved, train: np.ndarray, start_loss: float
) -> tuple[HeadSolver, Any, np.ndarray] | None:
    """Fine-tune a copy of the model, solve its head, and make it the run's model if validation prefers it."""
    start, model = run.model, copy.deepcopy(run.model)
    assert start.path_head is not None
    config = model.config
    run.model, model.words = model, None
    config.head, config.num_terms, config.hidden_features = "nodes", 0, 0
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
    _fine_tune(run, defaults, head_rate_multiplier=100.0, patience=2)

    # The encoder now knows the training rows by heart, so only the others can weigh the signals.
    embeddings = embed(model, (run.train + run.validation).tokens)
    train, held = np.split(embeddings, [len(run.train)])
    solver = _solver(run, train)
    mix = solver.solve(run.train, train, judges=(run.validation, held)).mix
    loss = _judge(run, TUNED_ROW, held)
    run.facts["fine_tuning"] = _verdict("fine-tuning", start_loss, loss)
    if loss >= start_loss:
        run.model, run.label_vectors, run.kept_tokens = start, None, []
        run.notes.append("Fine-tuning did not improve on the frozen encoder in validation, so it was undone.")
        return None
    run.losses = [*_hgclr_losses(run), _SOLVED_LOSS]
    return solver, mix, embeddings


def _fine_tune(
    run: HGCLRRun, defaults: Mapping[str, Any], *, head_rate_multiplier: float, patience: int
) -> None:
    model, settings = run.model, run.settings
    if "keep_threshold" not in settings.config:
        model.config.keep_threshold = derive_keep_threshold(
            model.config, run.train, keep_share=settings.keep_share, seed=settings.seed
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
    run.history = trainer.history
    run.facts |= trainer_settings(trainer) | {"head_rate_multiplier": multiplier}
    assert model.classifier is not None
    run.label_vectors = model.classifier.weight.detach().float().cpu().numpy()
    run.kept_tokens = kept_tokens(model, run.validation or run.train, seed=settings.seed)


def _hgclr_losses(run: HGCLRRun) -> list[str]:
    config = run.model.config
    if config.positives == "none":
        return ["binary cross-entropy of the texts"]
    contrast = ["NT-Xent between texts and their positive samples"] if config.contrastive_weight else []
    return [
        f"binary cross-entropy of the texts and of their positive samples ({config.positives})",
        *contrast,
    ]


def _judge(run: HGCLRRun, row: str, held: np.ndarray) -> float:
    """Note the model's validation scores under `row`, and return its loss there."""
    if not run.validation:
        return math.inf
    answers = answer_rows(run.model, run.validation.tokens, held)
    run.scores[row] = headline(score_answers(run.model, run.validation.paths, answers))
    return evaluation.log_loss(run.model, run.validation, held)


def _verdict(stage: str, start_loss: float, loss: float) -> str:
    verdict = "kept" if loss < start_loss else "undone"
    logger.info("Validation loss %.3f before %s, and %.3f after: %s.", start_loss, stage, loss, verdict)
    return verdict


def _score_baseline(run: HGCLRRun, examples: Examples, embeddings: np.ndarray, held: np.ndarray) -> None:
    if run.validation:
        predicted = evaluation.nearest_mean(examples.paths, embeddings, held)
        run.scores[BASELINE_ROW] = headline(hierarchical_scores(run.validation.paths, predicted))


def _calibrate(run: HGCLRRun, held: np.ndarray) -> None:
    model, validation = run.model, run.validation
    if not validation:
        run.notes.append(
            "No label has a row to spare for validation, so there are no scores, and the confidences are "
            "not calibrated. Add more examples."
        )
        return
    raw = answer_rows(model, validation.tokens, held)
    right = evaluation.is_right(validation.paths, raw)
    model.config.calibration = evaluation.fit_calibration([answer.confidence for answer in raw], right)
    run.answers = answer_rows(model, validation.tokens, held)
    run.scores = {MODEL_ROW: headline(score_answers(model, validation.paths, run.answers)), **run.scores}
    if not any(answer.paths for answer in run.answers):
        run.notes.append(
            "Every prediction on the validation rows is empty: no category passes the threshold. "
            "Train for longer or at a higher rate, or use the fast preset."
        )


def _held_out_doubts(run: HGCLRRun, model: Any, solved: Solved) -> list[evaluation.Doubt]:
    """Doubts about training rows, from their held-out scores, and about validation rows."""
    decoder, answers = PathDecoder(model.config), []
    for rows in blocks(len(solved.rows), 16 * len(model.config.taxonomy)):
        answers += decoder(
            model.path_head.node_logits(torch.from_numpy(solved.scores[rows]).to(model.device))
        )
    return evaluation.doubts(run.train.take(solved.rows) + run.validation, answers + run.answers)
