"""The SCCL recipe: from texts to a fitted `SCCLModel`, for each preset."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from transformers import set_seed

from contrasort.configuration.configuration_sccl import SCCLConfig
from contrasort.configuration.errors import InputError
from contrasort.inference.encoders import MULTILINGUAL_ENCODER
from contrasort.inference.reading import open_reader, token_warnings
from contrasort.inference.text_embedding import distinct_texts, embed_tokens
from contrasort.inference.words import fit_words
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.trainers.augmentation import check_augmenter
from contrasort.trainers.clustering import full, stages
from contrasort.trainers.clustering.counts import check_count
from contrasort.trainers.clustering.result import Clustering, Inputs, TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import LEAST_GUESSED_RIGHT, is_soon_done, or_fast
from contrasort.trainers.sccl.settings import FULL_AUGMENTATION, LEAST_STEPS, SCCLSettings
from contrasort.trainers.settings import resolve_preset

logger = logging.getLogger(__name__)

PAPER_ENCODER = "sentence-transformers/distilbert-base-nli-stsb-mean-tokens"
_PAPER_CONFIG = {"max_length": 32, "pooling": "mean"}
# The release's "virtual" mode, where the two views differ only by dropout.
_DROPOUT_CONFIG = {"clustering_weight": 0.5}
_LEAST_KNOWN = 100
_MAX_TERMS = 3000


def fit_sccl(texts: Sequence[str], settings: SCCLSettings) -> Clustering:
    """Cluster `texts`, in which "" is a blank row. Duplicates count once in training."""
    is_auto, settings = settings.preset == "auto", _with_preset(settings)
    check_count(settings.num_clusters, len(set(texts) - {""}))
    set_seed(settings.seed)
    model, notes = open_reader(SCCLModel, texts, settings, settings.config, task="clustering")
    items, token_ids, item_of_row = distinct_texts(model, texts)
    filled = item_of_row[item_of_row >= 0]
    notes += token_warnings(model, [items[item] for item in filled], [token_ids[item] for item in filled])
    if len(items) < (settings.num_clusters or 2):
        remedy = (
            f"Ask for fewer, or try another --encoder: {MULTILINGUAL_ENCODER} knows emoji and most scripts."
        )
        raise InputError(
            f"This encoder cannot tell the texts apart: it reads only {len(items)} distinct "
            f"item{'s' * (len(items) > 1)}, too few for {settings.num_clusters or 2} clusters. {remedy}"
        )
    seeding = Seeding.of(settings.seeds, model, item_of_row) if settings.seeds else None
    if settings.preset == "paper":
        from contrasort.trainers.sccl.presets import augmented, run_paper

        views = augmented(model, items, token_ids, settings)

    if not model.config.takes_vectors:
        encoder = model.config.encoder_name or "your encoder"
        logger.info("Embedding %s distinct texts with %s.", f"{len(items):,}", encoder)
    embeddings = embed_tokens(model, token_ids, cache=True, quantize=settings.quantize)
    if settings.preset == "paper":
        state = stages.start_from_kmeans(model, embeddings, settings)
    else:
        words = fit_words(model, token_ids, max_terms=_MAX_TERMS, ignore=_function_tokens(model))
        state = stages.cluster_frozen(model, embeddings, words, settings, seeding)
    state = state.with_log(TrainingLog(notes=tuple(notes)))
    is_chosen = is_auto and _is_worth_tuning(state, token_ids, seeding)
    if settings.preset == "paper":
        state = run_paper(state, views, settings)
    elif settings.preset == "full" or is_chosen:
        from contrasort.trainers.sccl.presets import train_on_pairs

        train = partial(train_on_pairs, items=items, settings=settings)
        stage = partial(full.tuned, state, train, settings, seeding)
        if is_chosen and seeding:
            stage = partial(full.tuned_if_it_gains, state, train, settings, seeding)
        state = or_fast(state, stage, is_chosen=is_chosen)
        settings = replace(settings, preset="full") if state.log.losses else settings
    inputs = Inputs.of_texts(texts, item_of_row, quantized=settings.quantize)
    return stages.finish(state, inputs, settings, untrained=embeddings, seeding=seeding)


def _with_preset(settings: SCCLSettings) -> SCCLSettings:
    """Fill in what the preset decides, and refuse what cannot work."""
    preset = resolve_preset(settings.preset)
    paper = preset == "paper"
    augmentation = settings.augmentation or ("contextual" if paper else FULL_AUGMENTATION)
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
        encoder=settings.encoder or (PAPER_ENCODER if paper else None),
        augmentation=augmentation,
        config=config,
    )


def _function_tokens(model: SCCLModel) -> list[int]:
    """Tokens that say how a thing is put and not what it is about: punctuation and English stop words."""
    return [
        token_id
        for token, token_id in ({} if model.preprocessor is None else model.preprocessor.get_vocab()).items()
        if token.lstrip("Ġ▁").lower() in ENGLISH_STOP_WORDS or not any(map(str.isalnum, token))
    ]


def _is_worth_tuning(fast: FitState, token_ids: list[list[int]], seeding: Seeding | None) -> bool:
    """Whether `auto` goes on: where that was measured to gain, and is soon done."""
    if seeding is None or fast.lesson is None or len(seeding.items) < _LEAST_KNOWN:
        return False
    if softmax(fast.lesson.logits, axis=1).max(axis=1).mean() < LEAST_GUESSED_RIGHT:
        return False
    length = float(np.mean([len(row) for row in token_ids]))
    steps = full.planned_steps(len(fast.sample), least=LEAST_STEPS)
    return is_soon_done(fast.model, length=length, steps=steps, embedded=len(token_ids))
