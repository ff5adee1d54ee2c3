"""`fast` for a sheet that is mostly unlabelled: the path head is distilled from the tutor's lesson."""

import logging
from dataclasses import replace

import numpy as np
import torch
from scipy import optimize, special

from contrasort.algorithms.estimates import WIDE, fit_calibration
from contrasort.algorithms.linear_rule import LinearRule
from contrasort.algorithms.teaching import MOST_ANSWERS, distil
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.files.examples import Examples
from contrasort.inference.taxonomy_answers import embed
from contrasort.inference.words import saved_part
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.path_scoring import PathDecoder
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.hgclr import evaluation, validating
from contrasort.trainers.hgclr.evidence import fill_votes
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.hgclr.solving import ENDS_PER_TERM
from contrasort.trainers.teaching.holding_out import LEAST_HELD
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import EXPECTED_CALIBRATION, Taught, Tutor

logger = logging.getLogger(__name__)

TAUGHT_LOSS = "kernel ridge regression and names over the neighbour graph, distilled by ridge regression"
_COMPETITION = 0.5


def run_taught(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> HGCLRRun:
    """Learn from every labelled row. Without validation rows, each is scored with its own label left out."""
    model, config, settings, train = run.model, run.model.config, run.settings, run.train
    logger.info("Learning %s categories from the whole sheet.", f"{len(tree):,}")
    tutor, taught = teach_sheet(run, unlabelled, tree)
    scale, offset = install_lesson(model, tutor, taught)
    run = replace(run, losses=[TAUGHT_LOSS], unsettled=tutor.unsettled(taught)).with_facts(
        unlabelled_rows=len(unlabelled)
    )
    config.calibration = list(EXPECTED_CALIBRATION)
    scores = scale * (taught.held_out - taught.lesson.held_out.mean(axis=1, keepdims=True)) + offset
    judged = _judge(run, train.take(taught.rows), scores) if train else run
    if not run.validation:
        return judged
    held = embed(model, run.validation.tokens, cache=True, quantize=settings.quantize)
    if train:
        run = validating.score_baseline(run, train, embed(model, train.tokens, cache=True), held)
    if len(run.validation) >= LEAST_HELD:
        run = replace(run, to_beat=validating.validate(run, "", held)[1])
    return validating.calibrate(replace(run, suspects=judged.suspects), held)


def teach_sheet(run: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> tuple[TextTutor, Taught]:
    """The lesson of the training rows, over the embeddings that the model gives now."""
    settings, train = run.settings, run.train
    labels = [*train.paths, *[[]] * len(unlabelled)]
    ends = [tree.nodes[end] for end in run.model.config.ends()]
    options = {"classes": len(ends), "seed": settings.seed}
    tutor = TextTutor(run.model, train.texts + unlabelled, labels, quantize=settings.quantize, **options)
    return tutor, tutor.teach(labels, tree, ends=ends)


def install_lesson(model: Model, tutor: Tutor, taught: Taught) -> tuple[float, float]:
    """Distil the lesson into a path head. Returns the scale and offset that its scores were given."""
    pool = tutor.pool
    words = saved_part(pool.words, model)
    rule = on_main_process(lambda: distil(taught.lesson, pool.plain, words))
    scale, offset = 1.0, 0.0
    if model.config.multi_path:
        scale, offset = _fit_for_several(_centred(taught.lesson.held_out.T).T, taught.targets)
    _install(model, rule, pool.centre, scale, offset)
    return scale, offset


def unsettled_share(
    model: Model, labelled: Examples, unlabelled: list[str], tree: Taxonomy, settings: HGCLRSettings
) -> float | None:
    """The tutor's `unsettled`, for a sheet that another recipe learns. None beyond what a tutor can take."""
    if len(labelled) > MOST_ANSWERS:
        return None
    labels = [*labelled.paths, *[[]] * len(unlabelled)]
    options = {"classes": len(tree), "seed": settings.seed}
    tutor = TextTutor(model, labelled.texts + unlabelled, labels, quantize=settings.quantize, **options)
    model.words, model.config.num_terms, model.config.pair_buckets = None, 0, 0
    return tutor.unsettled(tutor.teach(labels, tree))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=0)


def _fit_for_several(scores: np.ndarray, targets: np.ndarray) -> tuple[float, float]:
    """The scale and offset under which a softmax's `scores` best serve as sigmoids that partly compete."""

    def cost(values: np.ndarray) -> float:
        moved = np.exp(values[0]) * scores + values[1]
        odds = moved - _COMPETITION * special.logsumexp(moved, axis=1, keepdims=True)
        return float((np.logaddexp(0, odds) - targets * odds).sum() + values[0] ** 2 + (values[1] / 10) ** 2)

    best = optimize.minimize(cost, [0.0, 0.0]).x
    return float(np.exp(best[0])), float(best[1])


@torch.no_grad()
def _install(model: Model, rule: LinearRule, centre: np.ndarray, scale: float, offset: float) -> None:
    config = model.config
    config.ends_per_term, config.name_terms = min(len(rule.bias), ENDS_PER_TERM), 1
    model.build_heads()
    head = model.path_head
    assert head is not None
    head.centre.copy_(torch.from_numpy(centre))
    head.linear.weight.copy_(torch.from_numpy(scale * _centred(rule.weight)))
    head.linear.bias.copy_(torch.from_numpy(scale * _centred(rule.bias) + offset))
    head.rivalry.fill_(_COMPETITION)
    if rule.word_weight is not None:
        fill_votes(head, rule.word_weight.T, lambda votes: scale * votes)


def _judge(run: HGCLRRun, rows: Examples, scores: np.ndarray) -> HGCLRRun:
    """Calibrate on the labelled `rows`' held-out `scores`, which then stand in for validation."""
    model = run.model
    assert model.path_head is not None
    logits = model.path_head.node_logits(torch.from_numpy(scores).float().to(model.device))
    model.config.calibration, decoder = None, PathDecoder(model.config)
    raw = decoder(logits)
    model.config.calibration = fit_calibration(
        [answer.confidence for answer in raw],
        evaluation.is_right(rows.paths, raw),
        expected=EXPECTED_CALIBRATION,
        spread=WIDE,
    )
    answers = [replace(answer, confidence=decoder.calibrated(answer.confidence)) for answer in raw]
    suspects = evaluation.find_suspects(rows, answers, run.train.end_counts())
    return replace(run, validation=rows, answers=answers, suspects=suspects).with_facts(
        held_out="one at a time"
    )
