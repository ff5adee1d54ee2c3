"""`full`: fine-tunes a copy of `fast`'s model, and fits its head again as `fast` did."""

from dataclasses import replace

import numpy as np
from scipy import sparse, special

from contrasort.algorithms.calibration import calibrated, with_mean
from contrasort.algorithms.geometry import multi_hot, unit
from contrasort.algorithms.teaching import as_sure, surest
from contrasort.configuration.taxonomy import NONE, Taxonomy
from contrasort.inference.engine import inference
from contrasort.inference.taxonomy_answers import answer_texts, cut, embed
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.trainers.hgclr import finetuning, validating
from contrasort.trainers.hgclr.label_vectors import tokenize_paths, with_label_vectors
from contrasort.trainers.hgclr.lesson_head import LessonHead
from contrasort.trainers.hgclr.run import HGCLRRun, ValidationScore
from contrasort.trainers.hgclr.solved import SOLVED_LOSS, refit
from contrasort.trainers.hgclr.solving import HeadSolver
from contrasort.trainers.hgclr.taught import (
    TAUGHT_LOSS,
    checks_among,
    sharing_encoder,
    sheet_tutor,
    teach_sheet,
    with_guesses,
)
from contrasort.trainers.hgclr.tuning import Rows, planned_steps, train_phase
from contrasort.trainers.record import trainer_settings
from contrasort.trainers.teaching.holding_out import LEAST_HELD, NO_GAIN, Comparison, hold_out
from contrasort.trainers.teaching.texts import TextTutor
from contrasort.trainers.teaching.tutor import Taught
from contrasort.trainers.trainer import ContrastiveTrainer

TUNED_ROW = "Fine-tuned"
_VALIDATED_PART = 2 / 3
# Oversample validation rows in the shorter second phase, so that all rows are seen about equally often.
_VALIDATION_REPEATS = 3
# More token dropout with pseudo-labels, so that they are learnt from other words than produced them.
_GUESSED_TOKEN_DROPOUT = 0.25
_LEAST_AGREEMENT = 0.5
_COSINE_SCALE = 24.0
_NAME_EVERY = 8  # With a teacher, add one category name as an example per this many rows.
_CALIBRATED_ROWS = 3000


def tune_solved(fast: HGCLRRun) -> HGCLRRun:
    """Train and validate; then, if that gained, train on with the validation rows too."""
    if fast.to_beat is None:
        return fast.with_warning(
            "There are too few validation rows to check fine-tuning, so the encoder stays frozen."
        )
    settings, size, everything = fast.settings, len(fast.train), fast.train + fast.validation
    token_ids = cut(everything.tokens, fast.model.config.max_length)
    targets, steps = finetuning.node_targets(fast.model, everything), planned_steps(len(everything))
    frozen = embed(fast.model, fast.train.tokens, cache=True, quantize=settings.quantize)
    model = with_label_vectors(fast.model, token_ids[:size], frozen, targets[:size], settings)
    rows = Rows(token_ids, targets, np.arange(size))
    first = train_phase(
        model, rows, settings, steps=steps, part=(0, _VALIDATED_PART), validation=fast.validation
    )

    # The encoder has overfitted the training rows, so the mix is fitted on the validation rows.
    run = replace(fast, model=sharing_encoder(model))
    train, held = np.split(embed(model, everything.tokens, quantize=settings.quantize), [size])
    solver = HeadSolver(run.model, train.mean(0), seed=settings.seed, quantize=settings.quantize)
    mix = solver.solve(run.train, train, holdout=(run.validation, held)).mix
    run, score = validating.validate(run, TUNED_ROW, held)
    if not _is_better(fast, score):
        return _undone(replace(fast, scores=run.scores), NO_GAIN)
    run = validating.calibrate(run, held)

    order = np.concatenate([rows.order, *[np.arange(size, len(everything))] * _VALIDATION_REPEATS])
    second = train_phase(model, replace(rows, order=order), settings, steps=steps, part=(_VALIDATED_PART, 1))
    embeddings = embed(model, everything.tokens, cache=True, quantize=settings.quantize)
    solver = HeadSolver(run.model, embeddings.mean(0), seed=settings.seed, quantize=settings.quantize)
    refit(run, solver, embeddings, mix)
    return _kept(run, model, [first, second], SOLVED_LOSS)


def tune_taught(fast: HGCLRRun, unlabelled: list[str], tree: Taxonomy) -> HGCLRRun:
    """Self-training. Checks are always held out, and so is a third of the answers without validation rows.

    A teacher's labels are all trained on: held out, they would reward a model for making the same errors.
    """
    settings, is_validated = fast.settings, bool(fast.validation)
    tutor, taught = teach_sheet(replace(fast, model=sharing_encoder(fast.model)), unlabelled, tree)
    checks = checks_among(fast, taught)
    has_teacher = bool(taught.by_teacher.any())
    held = checks if is_validated or has_teacher else hold_out(taught.targets, settings.seed, first=checks)
    must_gain = settings.preset == "auto" and not has_teacher
    if must_gain and not (fast.to_beat if is_validated else held.sum() >= LEAST_HELD):
        return _undone(fast, "Too few answers can be held out to check fine-tuning, so it was left out.")
    trained_on = tutor.without(taught, held)
    model, trainer = _train_on_lesson(fast, tutor, trained_on)

    frozen = LessonHead.of(tutor, taught)
    frozen = frozen.blended()[0] if fast.model.config.multi_path else frozen

    run = replace(fast, model=sharing_encoder(model))
    tutor = sheet_tutor(run, unlabelled)
    tuned = tutor.again(taught, trained_on, tree)
    cosines = tutor.pool.plain @ unit(_label_vectors(model)[fast.model.config.ends()]).T
    if np.mean(cosines.argmax(axis=1) == taught.lesson.logits.argmax(axis=1)) < _LEAST_AGREEMENT:
        return _undone(fast, "Fine-tuning lost what the frozen encoder had learnt, so it was undone.")
    # The encoder has learnt some of a teacher's errors, so ensemble with the frozen lesson and label vectors.
    beside = trained_on.lesson.logits + _COSINE_SCALE * cosines if has_teacher else 0.0
    # Training answers would give an overconfident temperature, so match the frozen model's confidence.
    scale = as_sure(tuned.lesson.logits + beside, taught.lesson.logits)
    head = LessonHead.of(tutor, tuned)
    head = replace(head, blend=frozen.blend, further=frozen.further, scale=scale, beside=beside)
    head.install(run.model)
    run.model.config.calibration = fast.model.config.calibration
    if is_validated:
        vectors = embed(model, run.validation.tokens, cache=True, quantize=settings.quantize)
        run, score = validating.validate(run, TUNED_ROW, vectors)
        if not _is_better(fast, score):
            return _undone(replace(fast, scores=run.scores), NO_GAIN)
        return _kept(with_guesses(validating.calibrate(run, vectors), head), model, [trainer], TAUGHT_LOSS)
    comparison = Comparison.of(taught.right_if_held_out[held], tuned.right_if_held_out[held])
    if held.sum() >= LEAST_HELD and not comparison.keeps(must_gain=must_gain):
        return _undone(fast, NO_GAIN)
    _calibrate_like(fast, run.model, unlabelled, comparison.log_odds)
    return _kept(with_guesses(run, head), model, [trainer], TAUGHT_LOSS)


def _train_on_lesson(
    fast: HGCLRRun, tutor: TextTutor, taught: Taught
) -> tuple[Model, ContrastiveTrainer | None]:
    """Half of each batch is labelled rows, and half unlabelled ones with the lesson's probabilities.

    A teacher's labels are noisy, so they are not oversampled, and category names are added as examples.
    """
    settings, config = fast.settings, fast.model.config
    chances = special.softmax(taught.lesson.logits, axis=1)
    guessed = surest(chances, np.setdiff1d(np.arange(len(chances)), taught.items))
    lineages = multi_hot([config.tree().lineage(end) for end in config.ends()], len(config.taxonomy))
    chances[chances < 0.01 * chances.max(axis=1, keepdims=True)] = 0
    targets = (sparse.csr_matrix(np.vstack([taught.targets, chances[guessed]])) @ lineages).minimum(1)
    items, known = np.concatenate([taught.items, guessed]), len(taught.items)
    token_ids = [tutor.token_ids[item] for item in items]
    frozen = embed(fast.model, token_ids, cache=True, quantize=settings.quantize)
    model = with_label_vectors(fast.model, token_ids, frozen, targets, settings)
    model.config.token_dropout = settings.config.get("token_dropout", _GUESSED_TOKEN_DROPOUT)
    order = np.concatenate([np.arange(max(known, len(guessed))) % known, np.arange(known, len(items))])
    if taught.by_teacher.any():
        named = [at for at, end in enumerate(taught.ends) if end != (NONE,)]
        token_ids += tokenize_paths(model, [taught.ends[at] for at in named])
        targets = sparse.vstack([targets, lineages[named]], "csr")
        names = len(items) + np.arange(len(items) // _NAME_EVERY) % len(named)
        order = np.concatenate([np.arange(len(items)), np.flatnonzero(~taught.by_teacher), names])
    return model, train_phase(
        model, Rows(token_ids, targets, order), settings, steps=planned_steps(2 * known)
    )


def _calibrate_like(fast: HGCLRRun, model: Model, unlabelled: list[str], gain: float) -> None:
    """Match `model`'s mean confidence on unlabelled rows to `fast`'s, plus the held-out `gain` in log-odds.

    Active learning picks hard rows, so calibrating on held-out answers alone would be underconfident.
    """
    some = unlabelled[:: 1 + len(unlabelled) // _CALIBRATED_ROWS]
    slope, model.config.calibration = (model.config.calibration or [1.0])[0], None
    before, after = (
        [answer.confidence for answer in answer_texts(own, some, cache=True, quantize=fast.settings.quantize)]
        for own in (fast.model, model)
    )
    model.config.calibration = with_mean(after, slope, calibrated(before, [1.0, gain]).mean())


def _is_better(fast: HGCLRRun, score: ValidationScore) -> bool:
    """Compare on the validation rows. Under `auto`, accuracy must rise by more than its standard error."""
    if fast.to_beat is None:
        return True
    if fast.settings.preset == "auto":
        return Comparison.of(fast.to_beat.right, score.right).keeps(must_gain=True)
    return validating.improves("Fine-tuning", fast.to_beat, score, or_f1=True)


def _label_vectors(model: Model) -> np.ndarray:
    with inference(model):
        return model.label_vectors().cpu().numpy()


def _undone(fast: HGCLRRun, note: str) -> HGCLRRun:
    return fast.with_facts(fine_tuning="undone").with_warning(note)


def _kept(run: HGCLRRun, trained: Model, phases: list[ContrastiveTrainer | None], head_loss: str) -> HGCLRRun:
    config, history, done = trained.config, [], 0
    trainers = [trainer for trainer in phases if trainer]
    for trainer in trainers:
        history += [row | {"step": done + row["step"]} for row in trainer.history]
        done += trainer.state.global_step
    views = (
        "texts" if config.positives == "none" else f"texts with their positive samples ({config.positives})"
    )
    losses = [f"cross-entropy of {views} over the label vectors"]
    losses += ["supervised contrast among them"] * bool(config.contrastive_weight)
    facts = {name: value for name, value in run.facts.items() if name != "contrastive_stage"}
    return replace(
        run,
        losses=[*losses, head_loss],
        facts=facts | trainer_settings(trainers[0]) | {"steps": done, "fine_tuning": "kept"},
        history=history,
        label_vectors=_label_vectors(trained),
        kept_tokens=finetuning.kept_tokens(trained, run.validation or run.train, seed=run.settings.seed),
    )
