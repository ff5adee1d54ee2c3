"""The SCCL recipe: from texts to a fitted `SCCLModel`, for each preset."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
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
from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.counts import check_count
from contrasort.trainers.clustering.result import Clustering, Inputs, TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.sccl.finetuning import Views, fine_tune
from contrasort.trainers.sccl.settings import SCCLSettings

logger = logging.getLogger(__name__)

PAPER_ENCODER = "sentence-transformers/distilbert-base-nli-stsb-mean-tokens"
_PAPER_CONFIG = {"max_length": 32, "pooling": "mean"}
_PAPER_TRAINING = {"max_steps": 3000, "per_device_train_batch_size": 400, "learning_rate": 1e-5}
# The release's "virtual" mode, where the two views differ only by dropout.
_DROPOUT_CONFIG = {"clustering_weight": 0.5}
_DROPOUT_TRAINING = {"max_steps": 1000}
_FULL_TRAINING = {"per_device_train_batch_size": 128, "learning_rate": 2e-5, "warmup_steps": 0.05}
_FULL_EPOCHS = 4
_FULL_STEP_RANGE = (50, 1000)
_FULL_STABLE_SHARE = 0.002
_MAX_TERMS = 3000


def fit_sccl(texts: Sequence[str], settings: SCCLSettings) -> Clustering:
    """Cluster `texts`, in which "" is a blank row. Duplicates count once in training."""
    settings = _with_preset(settings)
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
    views = None if settings.preset == "fast" else _views(model, items, token_ids, settings)

    logger.info("Embedding %s distinct texts with %s.", f"{len(items):,}", model.config.encoder_name)
    embeddings = embed_tokens(model, token_ids, cache=True, quantize=settings.quantize)
    if settings.preset == "paper":
        state = stages.start_from_kmeans(model, embeddings, settings)
    else:
        fit_words(model, token_ids, max_terms=_MAX_TERMS, ignore=_function_tokens(model))
        state = stages.cluster_frozen(model, embeddings, word_matrix(model, token_ids), settings, seeding)
    state = state.with_log(TrainingLog(notes=tuple(notes)))
    if views is not None:
        fine_tuned = partial(_fine_tuned, state, views, settings)
        state = fine_tuned() if settings.preset == "paper" else stages.or_fast(state, fine_tuned)
    inputs = Inputs.of_texts(texts, item_of_row)
    return stages.finish(state, inputs, settings, untrained=embeddings, seeding=seeding, texts=items)


def _with_preset(settings: SCCLSettings) -> SCCLSettings:
    """Fill in what the preset decides, and refuse what cannot work."""
    preset = resolve_preset(settings.preset)
    paper = preset == "paper"
    augmentation = settings.augmentation or ("contextual" if paper else "deletion")
    config = dict(settings.config)
    if paper:
        config = _PAPER_CONFIG | (_DROPOUT_CONFIG if augmentation == "dropout" else {}) | config
    SCCLConfig(**config)
    if config.get("objective") == "sequential" and not paper:
        raise InputError("The sequential objective is an ablation of the paper. Use it with --preset paper.")
    if preset != "fast":
        check_augmenter(augmentation)
    stable_share = settings.stable_share
    return replace(
        settings,
        preset=preset,
        encoder=settings.encoder or (PAPER_ENCODER if paper else DEFAULT_TEXT_ENCODER),
        augmentation=augmentation,
        stable_share=(0 if paper else _FULL_STABLE_SHARE) if stable_share is None else stable_share,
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


def _fine_tuned(start: FitState, views: Views, settings: SCCLSettings) -> FitState:
    defaults: dict[str, Any]
    if settings.preset == "paper":
        defaults = _PAPER_TRAINING | (_DROPOUT_TRAINING if settings.augmentation == "dropout" else {})
        refit: Callable[[FitState], FitState] = partial(stages.refit_by_kmeans, seed=settings.seed)
    else:
        steps = _FULL_EPOCHS * len(start.sample) // _FULL_TRAINING["per_device_train_batch_size"]
        defaults = _FULL_TRAINING | {"max_steps": int(np.clip(steps, *_FULL_STEP_RANGE))}
        refit = stages.refit_by_self_training
        views = replace(views, partition=start.partition, sample=start.sample)
        start = start.with_answers("Before fine-tuning")

    def train(model: SCCLModel) -> stages.Trained:
        embeddings, log = fine_tune(
            model,
            views,
            defaults={"seed": settings.seed, "save_steps": 100, **defaults},
            overrides=settings.training,
            head_rate_multiplier=settings.head_rate_multiplier,
            stable_share=settings.stable_share or 0,
        )
        log += TrainingLog(
            settings={"augmentation": f"{settings.augmentation}, rate {settings.augmentation_rate}"}
        )
        if settings.preset == "paper" and model.centroids is not None:
            log += TrainingLog(
                answers={"The trained centroids, before refitting": head_answers(model, embeddings)[0]}
            )
        return stages.Trained(embeddings, log)

    return stages.keep_better(start, train, refit=refit, always_keep=settings.keep_trained)
