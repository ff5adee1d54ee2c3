"""What validation does for a run: scoring its stages, choosing between them, and calibrating."""

import logging
import math
from dataclasses import replace

import numpy as np

from contrasort.algorithms.calibration import fit_calibration
from contrasort.algorithms.metrics import hierarchical_scores
from contrasort.algorithms.several_labels import log_odds, matching_threshold
from contrasort.files.examples import Examples
from contrasort.inference.taxonomy_answers import answer_tokens
from contrasort.model_cards import MODEL_ROW
from contrasort.modeling.path_scoring import PathDecoder
from contrasort.trainers.hgclr import evaluation
from contrasort.trainers.hgclr.evaluation import BASELINE_ROW, headline, score_answers
from contrasort.trainers.hgclr.run import HGCLRRun, ValidationScore
from contrasort.trainers.hgclr.solving import Solved

logger = logging.getLogger(__name__)

_BEFORE_REFIT = 0.9  # The final head learns more rows, and gives more labels at the same threshold.


def validate(run: HGCLRRun, row: str, held: np.ndarray) -> tuple[HGCLRRun, ValidationScore]:
    """Score the model under the label `row`, given the validation rows' embeddings."""
    if not run.validation:
        return run, ValidationScore(math.inf, 0.0, np.zeros(0, bool))
    answers = answer_tokens(run.model, run.validation.tokens, held)
    scores = headline(score_answers(run.model, run.validation.paths, answers))
    right = evaluation.is_right(run.validation.paths, answers).astype(bool)
    loss = evaluation.log_loss(run.model, run.validation, held)
    return run.with_scores(row, scores), ValidationScore(loss, scores["micro_f1"], right)


def improves(stage: str, start: ValidationScore, end: ValidationScore, *, or_f1: bool = False) -> bool:
    """Whether to keep a stage. It must lower the validation loss, or with `or_f1` may raise Micro-F1."""
    kept = end.loss < start.loss or (or_f1 and end.micro_f1 > start.micro_f1)
    message = "%s takes the validation loss from %.3f to %.3f, and Micro-F1 from %.1f to %.1f: %s."
    figures = (start.loss, end.loss, 100 * start.micro_f1, 100 * end.micro_f1)
    logger.info(message, stage, *figures, "kept" if kept else "undone")
    return kept


def score_baseline(run: HGCLRRun, examples: Examples, embeddings: np.ndarray, held: np.ndarray) -> HGCLRRun:
    if not run.validation:
        return run
    predicted = evaluation.nearest_mean(examples.paths, embeddings, held)
    return run.with_scores(BASELINE_ROW, headline(hierarchical_scores(run.validation.paths, predicted)))


def calibrate(run: HGCLRRun, held: np.ndarray) -> HGCLRRun:
    """Fit the model's calibration on the validation rows, and take its final answers and scores there."""
    model, validation = run.model, run.validation
    if not validation:
        return run.with_warning(
            "No label has a row to spare for validation, so there are no scores, and the confidences are "
            "not calibrated. Add more examples."
        )
    expected, model.config.calibration = model.config.calibration, None
    raw = answer_tokens(model, validation.tokens, held)
    right = evaluation.is_right(validation.paths, raw)
    model.config.calibration = fit_calibration(
        [answer.confidence for answer in raw], right, expected=expected
    )
    answers = answer_tokens(model, validation.tokens, held)
    if not any(answer.paths for answer in answers):
        run = run.with_warning(
            "Every prediction on the validation rows is empty: no category passes the threshold. "
            "Train for longer or at a higher rate, or use the fast preset."
        )
    scores = {MODEL_ROW: {}, **run.scores} | {
        MODEL_ROW: headline(score_answers(model, validation.paths, answers))
    }
    found = evaluation.find_suspects(validation, answers, run.train.end_counts() + validation.end_counts())
    judged = {*zip(validation.places, validation.texts, strict=True)}
    others = [suspect for suspect in run.suspects if (suspect.place, suspect.text) not in judged]
    return replace(run, answers=answers, scores=scores, suspects=[*others, *found])


def review_training_rows(run: HGCLRRun, solved: Solved) -> HGCLRRun:
    """Use held-out training scores to set the threshold, calibrate, find label errors and score checks."""
    config, rows = run.model.config, run.train.take(solved.rows)
    if config.multi_path:
        further = _BEFORE_REFIT * float(np.mean([len(paths) - 1 for paths in rows.paths]))
        config.threshold = matching_threshold(
            log_odds(solved.scores + solved.adjustment, solved.mix.competition), further
        )
    answers = evaluation.decoded(run.model, solved.scores)
    if run.validation:  # Otherwise every label has one example, and leave-one-out is always wrong.
        right = evaluation.is_right(rows.paths, answers)
        config.calibration = fit_calibration([answer.confidence for answer in answers], right)
    decoder = PathDecoder(config)
    answers = [replace(answer, confidence=decoder.calibrated(answer.confidence)) for answer in answers]
    return replace(
        run,
        suspects=evaluation.find_suspects(rows, answers, run.train.end_counts()),
        guesses={
            text: answer for text, answer in zip(rows.texts, answers, strict=True) if text in run.checks
        },
    )
