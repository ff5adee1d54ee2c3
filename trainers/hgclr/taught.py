"""`fast` for a sheet that is mostly unlabelled: the path head is distilled from the tutor's lesson."""

import logging
from copy import deepcopy
from dataclasses import replace

import numpy as np

from contrasort.algorithms.calibration import WIDE, calibrated, fit_calibration
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import Examples
from contrasort.inference.taxonomy_answers import embed
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.trainers.hgclr import evaluation, validating
from contrasort.trainers.hgclr.lesson_head import LessonHead
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.solving import name_tokens
from contrasort.trainers.teaching.holding_out import LEAST_HELD
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import EXPECTED_CALIBRATION, Labels, Taught, either

logger = logging.getLogger(__name__)

TEACHERS = "the teacher's labels"
TAUGHT_LOSS = "kernel ridge regression and names over the neighbour graph, distilled by ridge regression"


def run_taught(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> HGCLRRun:
    """Fit on every labelled row, and calibrate on their leave-one-out scores."""
    model, settings, train = run.model, run.settings, run.train
    logger.info("Learning %s categories from the whole sheet.", f"{len(tree):,}")
    tutor, taught = teach_sheet(run, unlabelled, tree)
    head, scored, scores = LessonHead.of(tutor, taught), np.ones(len(taught.rows), bool), taught.held_out
    if model.config.multi_path and len(taught.rows):
        head, scored, scores = head.blended()
    head.install(model)
    run = replace(run, losses=[TAUGHT_LOSS]).with_facts(unlabelled_rows=len(unlabelled))
    if run.replies:
        run = with_trust(run, taught)
    model.config.calibration = list(EXPECTED_CALIBRATION)
    if (believed := taught.believed[scored]).any():
        run = _judge(run, taught, np.flatnonzero(scored)[believed], scores[believed])
    if run.validation:
        held = embed(model, run.validation.tokens, cache=True, quantize=settings.quantize)
        if train:
            run = validating.score_baseline(run, train, embed(model, train.tokens, cache=True), held)
        if len(run.validation) >= LEAST_HELD:
            run = replace(run, to_beat=validating.validate(run, "", held)[1])
        run = validating.calibrate(run, held)
    return with_guesses(run, head)


def with_trust(run: HGCLRRun, taught: Taught) -> HGCLRRun:
    """Record how many of the teacher's labels were overruled, and warn if any were."""
    theirs, overruled = taught.by_teacher, int(taught.overruled.sum())
    run = run.with_facts(teacher_rows=int(theirs.sum()), teacher_overruled=overruled)
    if not overruled:
        return run
    return run.with_warning(
        f"The teacher contradicts the categories' names{' and your answers' * bool(run.train)} more often "
        f"than a good one would, so {overruled:,} of its {theirs.sum():,} labels were overruled."
    )


def sharing_encoder(model: Model) -> Model:
    """A copy that shares the encoder, but has its own config and word features, and takes a path head."""
    other = deepcopy(model, {id(part): part for part in (model.encoder, model.preprocessor)})
    other.config.head = "paths"
    return other


def sheet_tutor(run: HGCLRRun, unlabelled: list[str]) -> TextTutor:
    """A tutor of the training rows followed by the `unlabelled` ones, with the current encoder."""
    return TextTutor(
        run.model,
        run.train.texts + unlabelled,
        either(*_labels(run, unlabelled)),
        classes=len(run.model.config.ends()),
        seed=run.settings.seed,
        quantize=run.settings.quantize,
        wanted=name_tokens(run.model) if run.model.config.multi_path else (),
    )


def _labels(run: HGCLRRun, unlabelled: list[str]) -> tuple[Labels, Labels]:
    """Each row's labels from a person, and from the teacher."""
    replies = [run.replies.get(text, ()) for text in run.train.texts + unlabelled]
    return [*run.train.paths, *[[]] * len(unlabelled)], replies


def teach_sheet(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> tuple[TextTutor, Taught]:
    tutor, (labels, replies) = sheet_tutor(run, unlabelled), _labels(run, unlabelled)
    ends = [tree.nodes[end] for end in run.model.config.ends()]
    return tutor, tutor.teach(labels, tree, ends=ends, replies=replies)


def checks_among(run: HGCLRRun, taught: Taught) -> np.ndarray:
    """Mask of the lesson's labelled rows whose text is a random check."""
    texts = run.train.texts
    return np.array([row < len(texts) and texts[row] in run.checks for row in taught.rows], bool)


def with_believed_replies(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> HGCLRRun:
    """For a sheet that is mostly labelled: the replies that are not overruled join the training rows."""
    _, taught = teach_sheet(replace(run, model=sharing_encoder(run.model)), unlabelled, tree)
    texts = [unlabelled[row - len(run.train)] for row in taught.rows[taught.by_teacher & ~taught.overruled]]
    tokens = run.model.tokenize(texts, max_length=run.model.reach) if texts else []
    more = Examples(texts, [list(run.replies[text]) for text in texts], [TEACHERS] * len(texts), tokens)
    return replace(with_trust(run, taught), train=run.train + more)


def with_guesses(run: HGCLRRun, head: LessonHead) -> HGCLRRun:
    """Predict the random checks by cross-validation."""
    if not (wanted := checks_among(run, head.taught)).any():
        return run
    scores = head.held_out(wanted, listed=run.settings.taxonomy is not None)
    texts = run.train.take(head.taught.rows[wanted]).texts
    return replace(run, guesses=dict(zip(texts, evaluation.decoded(run.model, scores), strict=True)))


def _judge(run: HGCLRRun, taught: Taught, places: np.ndarray, scores: np.ndarray) -> HGCLRRun:
    """Calibrate on held-out `scores`, and flag the person's labels that are probably wrong."""
    config = run.model.config
    config.calibration = None
    raw = evaluation.decoded(run.model, scores)
    paths = [[taught.ends[end] for end in np.flatnonzero(own)] for own in taught.targets[places]]
    confidence, right = [answer.confidence for answer in raw], evaluation.is_right(paths, raw)
    config.calibration = fit_calibration(confidence, right, expected=EXPECTED_CALIBRATION, spread=WIDE)
    sure, persons = calibrated(confidence, config.calibration), np.flatnonzero(~taught.by_teacher[places])
    answers = [replace(raw[at], confidence=float(sure[at])) for at in persons]
    rows = run.train.take(taught.rows[places[persons]])
    return replace(run, suspects=evaluation.find_suspects(rows, answers, run.train.end_counts()))
