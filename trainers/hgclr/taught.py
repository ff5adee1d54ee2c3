"""`fast` for a sheet that is mostly unlabelled: the path head is distilled from the tutor's lesson."""

import logging
from dataclasses import replace

import numpy as np

from contrasort.algorithms.calibration import WIDE, calibrated, fit_calibration
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import Examples
from contrasort.inference.taxonomy_answers import embed
from contrasort.trainers.hgclr import evaluation, validating
from contrasort.trainers.hgclr.lesson_head import LessonHead
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.solving import name_tokens
from contrasort.trainers.teaching.holding_out import LEAST_HELD
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import EXPECTED_CALIBRATION, Taught

logger = logging.getLogger(__name__)

TAUGHT_LOSS = "kernel ridge regression and names over the neighbour graph, distilled by ridge regression"


def run_taught(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> HGCLRRun:
    """Learn from every labelled row. Each is then scored without its own label, to calibrate on."""
    model, settings, train = run.model, run.settings, run.train
    logger.info("Learning %s categories from the whole sheet.", f"{len(tree):,}")
    tutor, taught = teach_sheet(run, unlabelled, tree)
    head, rows, scores = LessonHead.of(tutor, taught), taught.rows, taught.held_out
    if model.config.multi_path and len(rows):
        head, fitted_on, scores = head.blended()
        rows = rows[fitted_on]
    head.install(model)
    run = replace(run, losses=[TAUGHT_LOSS]).with_facts(unlabelled_rows=len(unlabelled))
    model.config.calibration = list(EXPECTED_CALIBRATION)
    if train:
        run = _judge(run, train.take(rows), scores)
    if run.validation:
        held = embed(model, run.validation.tokens, cache=True, quantize=settings.quantize)
        if train:
            run = validating.score_baseline(run, train, embed(model, train.tokens, cache=True), held)
        if len(run.validation) >= LEAST_HELD:
            run = replace(run, to_beat=validating.validate(run, "", held)[1])
        run = validating.calibrate(run, held)
    return with_guesses(run, head)


def teach_sheet(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> tuple[TextTutor, Taught]:
    """The lesson of the training rows, over the embeddings that the model gives now."""
    settings, train = run.settings, run.train
    labels = [*train.paths, *[[]] * len(unlabelled)]
    ends = [tree.nodes[end] for end in run.model.config.ends()]
    tutor = TextTutor(
        run.model,
        train.texts + unlabelled,
        labels,
        classes=len(ends),
        seed=settings.seed,
        quantize=settings.quantize,
        wanted=name_tokens(run.model) if run.model.config.multi_path else (),
    )
    return tutor, tutor.teach(labels, tree, ends=ends)


def checks_among(run: HGCLRRun, taught: Taught) -> np.ndarray:
    """Which of the lesson's answers are of a check's text."""
    return np.array([run.train.texts[row] in run.checks for row in taught.rows], bool)


def with_guesses(run: HGCLRRun, head: LessonHead) -> HGCLRRun:
    """Guess the checks by cross-validation."""
    if not (wanted := checks_among(run, head.taught)).any():
        return run
    scores = head.held_out(wanted, listed=run.settings.taxonomy is not None)
    texts = run.train.take(head.taught.rows[wanted]).texts
    return replace(run, guesses=dict(zip(texts, evaluation.decoded(run.model, scores), strict=True)))


def _judge(run: HGCLRRun, rows: Examples, scores: np.ndarray) -> HGCLRRun:
    """Calibrate on the labelled `rows`' held-out `scores`, and find those that are probably mislabelled."""
    config = run.model.config
    config.calibration = None
    raw = evaluation.decoded(run.model, scores)
    confidence, right = [answer.confidence for answer in raw], evaluation.is_right(rows.paths, raw)
    config.calibration = fit_calibration(confidence, right, expected=EXPECTED_CALIBRATION, spread=WIDE)
    pairs = zip(raw, calibrated(confidence, config.calibration).tolist(), strict=True)
    answers = [replace(answer, confidence=sure) for answer, sure in pairs]
    return replace(run, suspects=evaluation.find_suspects(rows, answers, run.train.end_counts()))
