"""The SCCL recipe: from texts to a fitted `SCCLModel`, for each preset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from transformers import set_seed

from contrasort.configuration.configuration_sccl import SCCLConfig
from contrasort.configuration.errors import InputError
from contrasort.inference.cluster_answers import head_answers
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model, text_warnings
from contrasort.inference.text_embedding import distinct_texts, embed_tokens
from contrasort.inference.words import fit_words, word_matrix
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.arguments import resolve_preset
from contrasort.trainers.augmentation import check_augmenter, make_views
from contrasort.trainers.clustering import full, stages
from contrasort.trainers.clustering.counts import check_count
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import Clustering, Inputs, TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import LEAST_GUESSED_RIGHT, RATE_BY_WIDTH, is_soon_done, or_fast
from contrasort.trainers.sccl.finetuning import Views, fine_tune, fine_tune_on_pairs
from contrasort.trainers.sccl.settings import SCCLSettings

logger = logging.getLogger(__name__)

PAPER_ENCODER = "sentence-transformers/distilbert-base-nli-stsb-mean-tokens"
_PAPER_CONFIG = {"max_length": 32, "pooling": "mean"}
_PAPER_TRAINING = {"max_steps": 3000, "per_device_train_batch_size": 400, "learning_rate": 1e-5}
# The release's "virtual" mode, where the two views differ only by dropout.
_DROPOUT_CONFIG = {"clustering_weight": 0.5}
_DROPOUT_TRAINING = {"max_steps": 1000}
# Given any of these, `full` trains with the paper's losses and heads.
_PAPER_LOSS_VALUES = {
    "objective",
    "instance_weight",
    "clustering_weight",
    "consistency_weight",
    "temperature",
    "alpha",
}
_FULL_AUGMENTATION = "deletion"
_LEAST_STEPS = 120
_HEADS_RATE = 2e-5
_LEAST_KNOWN = 100
_MAX_TERMS = 3000


def fit_sccl(texts: Sequence[str], settings: SCCLSettings) -> Clustering:
    """Cluster `texts`, in which "" is a blank row. Duplicates count once in training."""
    is_auto, settings = settings.preset == "auto", _with_preset(settings)
    check_count(settings.num_clusters, len(set(texts) - {""}))
    set_seed(settings.seed)
    model = load_text_model(SCCLModel, str(settings.encoder), **settings.config)
    items, token_ids, item_of_row = distinct_texts(model, texts)
    filled = item_of_row[item_of_row >= 0]
    notes = text_warnings(model, [items[item] for item in filled], [token_ids[item] for item in filled])
    if len(items) < (settings.num_clusters or 2):
        raise InputError(
            f"This encoder reads the texts as only {len(items)} distinct item{'s' * (len(items) > 1)}, too "
            f"few for {settings.num_clusters or 2} clusters. Ask for fewer, or choose another --encoder."
        )
    seeding = Seeding.of(settings.seeds, model, item_of_row) if settings.seeds else None
    views = _views(model, items, token_ids, settings) if settings.preset == "paper" else None

    logger.info("Embedding %s distinct texts with %s.", f"{len(items):,}", model.config.encoder_name)
    embeddings = embed_tokens(model, token_ids, cache=True, quantize=settings.quantize)
    if settings.preset == "paper":
        state = stages.start_from_kmeans(model, embeddings, settings)
    else:
        fit_words(model, token_ids, max_terms=_MAX_TERMS, ignore=_function_tokens(model))
        state = stages.cluster_frozen(model, embeddings, word_matrix(model, token_ids), settings, seeding)
    state = state.with_log(TrainingLog(notes=tuple(notes)))
    is_chosen = is_auto and _is_worth_tuning(state, token_ids, seeding)
    if views is not None:
        state = _paper(state, views, settings)
    elif settings.preset == "full" or is_chosen:
        train = partial(train_on_pairs, items=items, settings=settings)
        state = or_fast(state, partial(full.tuned, state, train, settings, seeding), is_chosen=is_chosen)
        settings = replace(settings, preset="full") if state.log.losses else settings
    inputs = Inputs.of_texts(texts, item_of_row)
    return stages.finish(state, inputs, settings, untrained=embeddings, seeding=seeding, texts=items)


def _with_preset(settings: SCCLSettings) -> SCCLSettings:
    """Fill in what the preset decides, and refuse what cannot work."""
    preset = resolve_preset(settings.preset)
    paper = preset == "paper"
    augmentation = settings.augmentation or ("contextual" if paper else _FULL_AUGMENTATION)
    config = dict(settings.config)
    if paper:
        config = _PAPER_CONFIG | (_DROPOUT_CONFIG if augmentation == "dropout" else {}) | config
    SCCLConfig(**config)
    if config.get("objective") == "sequential" and not paper:
        raise InputError("The sequential objective is an ablation of the paper. Use it with --preset paper.")
    if preset != "fast":
        check_augmenter(augmentation)
    return replace(
        settings,
        preset=preset,
        encoder=settings.encoder or (PAPER_ENCODER if paper else DEFAULT_TEXT_ENCODER),
        augmentation=augmentation,
        config=config,
    )


def _function_tokens(model: SCCLModel) -> list[int]:
    """Tokens that say how a thing is put and not what it is about: punctuation and English stop words."""
    return [
        token_id
        for token, token_id in model.preprocessor.get_vocab().items()
        if token.lstrip("Ġ▁").lower() in ENGLISH_STOP_WORDS or not any(map(str.isalnum, token))
    ]


def _views(model: SCCLModel, items: list[str], token_ids: list[list[int]], settings: SCCLSettings) -> Views:
    if settings.augmentation == "dropout":
        return Views(token_ids, [token_ids])
    first, second = on_main_process(
        lambda: make_views(
            items,
            str(settings.augmentation),
            rate=settings.augmentation_rate,
            seed=settings.seed,
            models=settings.augmentation_models,
        )
    )
    return Views(token_ids, [model.tokenize(first), model.tokenize(second)])


def _is_worth_tuning(fast: FitState, token_ids: list[list[int]], seeding: Seeding | None) -> bool:
    """Whether `auto` goes on: where that was measured to gain, and is soon done."""
    if seeding is None or fast.lesson is None or len(seeding.items) < _LEAST_KNOWN:
        return False
    if softmax(fast.lesson.logits, axis=1).max(axis=1).mean() < LEAST_GUESSED_RIGHT:
        return False
    length = float(np.mean([len(row) for row in token_ids]))
    steps = full.planned_steps(len(fast.sample), least=_LEAST_STEPS)
    return is_soon_done(fast.model, length=length, steps=steps, embedded=len(token_ids))


def train_on_pairs(
    model: SCCLModel, pairs: Pairs, *, items: list[str], settings: SCCLSettings
) -> stages.Trained:
    """`full`'s training of `model`, on pairs of the distinct texts `items`."""
    settings = replace(settings, augmentation=settings.augmentation or _FULL_AUGMENTATION)
    views = replace(_views(model, items, model.tokenize(items), settings), pairs=pairs)
    rate = RATE_BY_WIDTH / model.config.embedding_size
    defaults = full.training_defaults(pairs, least_steps=_LEAST_STEPS, rate=rate)
    if _PAPER_LOSS_VALUES & set(settings.config):
        return _trained(model, views, settings, defaults | {"learning_rate": _HEADS_RATE})
    return _trained(model, views, settings, defaults, on_pairs=True)


def _trained(
    model: SCCLModel,
    views: Views,
    settings: SCCLSettings,
    defaults: dict[str, Any],
    *,
    on_pairs: bool = False,
) -> stages.Trained:
    with_heads = partial(fine_tune, head_rate_multiplier=settings.head_rate_multiplier)
    embeddings, log = (fine_tune_on_pairs if on_pairs else with_heads)(
        model,
        views,
        defaults={"seed": settings.seed, "save_steps": 100, **defaults},
        overrides=settings.training,
        stable_share=settings.stable_share or 0,
    )
    augmentation = f"{settings.augmentation}, rate {settings.augmentation_rate}"
    return stages.Trained(embeddings, log + TrainingLog(settings={"augmentation": augmentation}))


def _paper(start: FitState, views: Views, settings: SCCLSettings) -> FitState:
    def train(model: SCCLModel) -> stages.Trained:
        defaults = _PAPER_TRAINING | (_DROPOUT_TRAINING if settings.augmentation == "dropout" else {})
        embeddings, log = _trained(model, views, settings, defaults)
        if model.centroids is not None:
            log += TrainingLog(
                answers={"The trained centroids, before refitting": head_answers(model, embeddings)[0]}
            )
        return stages.Trained(embeddings, log)

    refit = partial(stages.refit_by_kmeans, seed=settings.seed)
    return stages.keep_better(start, train, refit=refit, always_keep=settings.keep_trained)
