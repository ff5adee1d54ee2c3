"""The HGCLR recipe: from labelled texts to a calibrated classifier, under any preset."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import chain
from typing import Any

import torch

from contrasort.algorithms.teaching import MOST_ANSWERS
from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.configuration.errors import InputError
from contrasort.configuration.own_vectors import vector_size
from contrasort.configuration.taxonomy import Path, Taxonomy
from contrasort.configuration.text_cleaning import NonAnswer
from contrasort.files.examples import Examples
from contrasort.files.taxonomies import place_in_taxonomy
from contrasort.inference.reading import open_reader, token_warnings
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.trainers.economy import or_fast
from contrasort.trainers.hgclr.auto import is_worth_tuning
from contrasort.trainers.hgclr.examples import (
    labelled_and_not,
    split_off_validation,
    unseen_labels_note,
    usable,
)
from contrasort.trainers.hgclr.full import tune_solved, tune_taught
from contrasort.trainers.hgclr.outline import likely_typos, objections, outline
from contrasort.trainers.hgclr.paper import run_paper
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.hgclr.settings import HGCLRSettings
from contrasort.trainers.hgclr.solved import run_solved
from contrasort.trainers.hgclr.taught import TEACHERS, run_taught, with_believed_replies
from contrasort.trainers.record import record_run
from contrasort.trainers.settings import resolve_preset

logger = logging.getLogger(__name__)

PAPER_ENCODER = "google-bert/bert-base-uncased"
_CHECKED_TEXTS = 20_000
_PAPER_CONFIG = {"head": "nodes", "decoding": "threshold", "pooling": "cls", "max_length": 512}
_SOLVED_CONFIG = {"head": "paths", "decoding": "paths"}


def fit_hgclr(
    sheet: Examples,
    validation: Examples | None,
    settings: HGCLRSettings,
    checks: Collection[str] = (),
    replies: Mapping[str, Sequence[Path]] | None = None,
) -> HGCLRRun:
    """Train a classifier. Rows without paths are unlabelled. Without `validation`, some are split off.

    Args:
        checks: Labelled texts that also get a held-out prediction.
        replies: A teacher's labels of some of the texts.
    """
    is_split = validation is None
    notes: list[str] = []
    sheet = _placed(sheet, settings)
    train, unlabelled = labelled_and_not(sheet, notes)
    replies = replies or {}
    said = [paths for paths in replies.values() if paths]
    taught = _is_taught(train, unlabelled, settings, has_teacher=bool(said))
    preset = resolve_preset(settings.preset)
    if validation is not None:
        validation = usable(_placed(validation, settings, beside=train), "validation", notes)
        notes += unseen_labels_note(train, validation)
    elif taught:
        validation = Examples()
    else:
        train, validation = split_off_validation(train, seed=settings.seed, first=checks)
    everything = train + validation
    # Non-answers such as NA are not trained on, but keep their labels.
    coded = sheet.take(row for row, text in enumerate(sheet.texts) if isinstance(text, NonAnswer))
    paths = [*everything.end_counts(), *coded.end_counts(), *(settings.taxonomy or ()), *chain(*said)]
    tree = Taxonomy(paths, settings.codes, settings.descriptions)
    notes += objections(tree, everything, partly=taught)
    notes += [] if settings.taxonomy else likely_typos(everything)
    answered = set(everything.texts)
    logger.info(
        outline(
            tree, [*everything.paths, *(paths for text, paths in replies.items() if text not in answered)]
        )
    )
    for note in notes:
        logger.warning(note)
    torch.manual_seed(settings.seed)
    if vector_size(sheet.texts) and not train:
        raise InputError("Without an encoder, the categories' names say nothing. Label a few rows of each.")
    model, read = _new_model(preset, settings, _taxonomy_values([*everything.paths, *said], tree), sheet)
    model.require_readable(validation.texts)
    reach = (
        model.config.max_length
        if preset == "paper"
        else max(model.config.embedded_length, model.config.word_length)
    )
    train, validation = (
        replace(part, tokens=model.tokenize(part.texts, max_length=reach)) for part in (train, validation)
    )
    others = unlabelled[:: 1 + len(unlabelled) // _CHECKED_TEXTS]
    tokens = train.tokens + validation.tokens + (model.tokenize(others) if others else [])
    notes += read + token_warnings(model, everything.texts + others, tokens)
    run = HGCLRRun(model, settings, train, validation, notes, checks=checks, replies=replies)
    if taught:
        run = run_taught(run, unlabelled, tree)
    else:
        if preset != "paper" and any(map(replies.get, unlabelled)):
            run = with_believed_replies(run, unlabelled, tree)
        run = run_paper(run) if preset == "paper" else run_solved(run)
        run = replace(run, suspects=[own for own in run.suspects if own.place != TEACHERS])
    is_chosen = settings.preset == "auto" and is_worth_tuning(run, taught=taught, unlabelled=unlabelled)
    if preset == "full" or is_chosen:
        stage = partial(tune_taught, run, unlabelled, tree) if taught else partial(tune_solved, run)
        run = or_fast(run, stage, is_chosen=is_chosen)
        preset = "full" if run.facts.get("fine_tuning") == "kept" else preset
    if is_split and run.answers:  # The last stage's predictions, from before the refit on these rows.
        held_out = {
            text: own for text, own in zip(validation.texts, run.answers, strict=True) if text in checks
        }
        run = replace(run, guesses={**run.guesses, **held_out})
    if run.model.preprocessor is not None:
        run.model.preprocessor.model_max_length = run.model.reach
    items = len(train) + len(set(unlabelled)) if taught else len(train if preset == "paper" else everything)
    facts = {**run.facts, "validation_rows": len(validation)}
    record_run(run.model, preset=preset, seed=settings.seed, items=items, losses=run.losses, settings=facts)
    run.model.config.training_run["scores"] = dict(run.scores)
    return run


def _is_taught(train: Examples, unlabelled: list[str], settings: HGCLRSettings, *, has_teacher: bool) -> bool:
    """Whether labels are so few that semi-supervised learning is used."""
    preset = resolve_preset(settings.preset)
    if not train and not settings.taxonomy:
        raise InputError(
            "No row has both a text and a label. Label some, or give a taxonomy to sort by its names."
        )
    if not train and preset != "fast" and (preset == "paper" or not has_teacher):
        raise InputError(f"The preset {settings.preset} needs labelled rows. Label some, or use fast.")
    return preset != "paper" and len(train) <= min(len(unlabelled), MOST_ANSWERS)


def _placed(examples: Examples, settings: HGCLRSettings, *, beside: Examples | None = None) -> Examples:
    """Spell the labels as the taxonomy does or, without one, as the examples `beside` them do."""
    if settings.taxonomy is not None:
        paths = place_in_taxonomy(examples.paths, settings.taxonomy, examples.places, settings.codes)
        return replace(examples, paths=paths)
    if beside is not None:
        return replace(examples, paths=place_in_taxonomy(examples.paths, list(beside.end_counts()), None))
    return examples


def _taxonomy_values(labels: Sequence[Sequence[Path]], tree: Taxonomy) -> dict[str, Any]:
    return {
        "taxonomy": tree.nodes,
        "inner_ends": sorted({tree.index[path] for path in chain(*labels)} - set(tree.leaves)),
        "multi_path": any(len(paths) > 1 for paths in labels),
        "codes": {code: tree.index[path] for code, path in tree.codes.items()} or None,
    }


def _new_model(
    preset: str, settings: HGCLRSettings, taxonomy: dict[str, Any], rows: Examples
) -> tuple[Model, list[str]]:
    if unknown := set(settings.config) - {field.name for field in fields(HGCLRConfig)}:
        raise InputError(f"HGCLRConfig has no value named {min(unknown)!r}. Check the spelling.")
    values: dict[str, Any] = dict(_PAPER_CONFIG if preset == "paper" else _SOLVED_CONFIG)
    if preset == "paper" and settings.config.get("graph_encoder") in ("gcn", "gat"):
        values["label_ids"] = (
            settings.config.get("name_embedding") == "none"
        )  # The release gives them no ids.
    values = {**values, **settings.config, **taxonomy, "head": values["head"]}
    HGCLRConfig(**values)  # Bad values are refused before any download.
    if preset == "paper":
        settings = replace(settings, encoder=settings.encoder or PAPER_ENCODER)
    return open_reader(Model, rows.texts, settings, values, task="classification", labels=rows.paths)
