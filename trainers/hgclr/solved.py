"""`fast` for labelled rows: a solved head, and a contrastive correction if validation prefers that."""

import logging
from dataclasses import replace

import numpy as np

from contrasort.inference.taxonomy_answers import embed
from contrasort.trainers.hgclr import validating
from contrasort.trainers.hgclr.label_contrast import train_branch
from contrasort.trainers.hgclr.mixing import Mix
from contrasort.trainers.hgclr.run import HGCLRRun, ValidationScore
from contrasort.trainers.hgclr.solving import HeadSolver, Solved
from contrasort.trainers.teaching.holding_out import LEAST_HELD

logger = logging.getLogger(__name__)

SOLVED_ROW = "Solved head"
CONTRAST_ROW = "With the contrastive stage"
SOLVED_LOSS = "ridge regression and label prototypes, mixed by held-out cross-entropy"
_CONTRAST_LOSS = "NT-Xent and cross-entropy between texts and the label encoder's vectors"


def run_solved(run: HGCLRRun) -> HGCLRRun:
    """Solve the head, try the contrastive stage, calibrate, and refit with the validation rows."""
    model, settings, everything = run.model, run.settings, run.train + run.validation
    embeddings = embed(model, everything.tokens, cache=True, quantize=settings.quantize)
    train, held = np.split(embeddings, [len(run.train)])
    run = validating.score_baseline(run, run.train, train, held)
    logger.info("Solving the head for %s categories.", f"{len(model.config.taxonomy):,}")
    solver = HeadSolver(model, train.mean(0), seed=settings.seed, quantize=settings.quantize)
    solved = solver.solve(run.train, train)
    run = validating.review_training_rows(replace(run, losses=[SOLVED_LOSS]), solved)
    run, score = validating.validate(run, SOLVED_ROW, held)
    if len(run.validation) >= LEAST_HELD:
        run, score = _contrast(run, solver, solved, train, held, score)
        run = replace(run, to_beat=score)
    run = validating.calibrate(run, held)
    if run.validation:
        refit(run, solver, embeddings, solved.mix)
    return run.with_facts(refitted_on_validation=bool(run.validation))


def refit(run: HGCLRRun, solver: HeadSolver, embeddings: np.ndarray, mix: Mix) -> None:
    """Solve the head on the training and validation rows, whose `embeddings` these are."""
    everything = run.train + run.validation
    logger.info("Refitting on all %s rows.", f"{len(everything):,}")
    rows = everything.distinct_rows()
    solver.refit(everything.take(rows), embeddings[rows], mix)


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
