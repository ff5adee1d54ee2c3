"""The SCCL recipe: from texts to a fitted `SCCLModel`, for each preset."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from transformers import set_seed

from contrasort.algorithms.keywords import describe_clusters
from contrasort.configuration.configuration_sccl import SCCLConfig
from contrasort.configuration.errors import InputError
from contrasort.inference.cluster_answers import head_answers
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model, text_warnings
from contrasort.inference.text_embedding import distinct_texts, embed_rows
from contrasort.inference.words import fit_words, word_matrix
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.arguments import resolve_preset
from contrasort.trainers.augmentation import check_augmenter, make_views
from contrasort.trainers.clustering import stages
from contrasort.trainers.clustering.counts import check_count
from contrasort.trainers.clustering.result import UNTRAINED_ROW, Clustering
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.settings import ClusteringSettings
from contrasort.trainers.sccl.finetuning import Views, fine_tune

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


@dataclass(kw_only=True)
class SCCLSettings(ClusteringSettings):
    """Adds how texts are fine-tuned on.

    Attributes:
        augmentation: An augmenter, or several joined by `+`.
        head_rate_multiplier: The projector's and centroids' learning rate, as a multiple of the encoder's.
        stable_share: Stop once less than this share of the texts change cluster in 100 steps; 0 never stops.
    """

    augmentation: str | None = None
    augmentation_rate: float = 0.2
    augmentation_models: Sequence[str] | None = None
    head_rate_multiplier: float = 100.0
    stable_share: float | None = None


@dataclass
class TextClustering:
    """A finished run.

    Attributes:
        item_of_row: For each input row, its distinct item in `clustering`, or -1 if it is blank.
    """

    clustering: Clustering
    item_of_row: np.ndarray
    keywords: list[list[str]]


def fit_sccl(texts: Sequence[str], settings: SCCLSettings) -> TextClustering:
    """Cluster `texts`, in which "" is a blank row. Duplicates count once in training."""
    settings = _with_preset(settings)
    check_count(settings.num_clusters, len(set(texts) - {""}))
    set_seed(settings.seed)
    paper = settings.preset == "paper"
    model = load_text_model(SCCLModel, str(settings.encoder), **settings.config)
    items, rows, item_of_row = distinct_texts(model, texts)
    filled = item_of_row[item_of_row >= 0]
    notes = text_warnings(model, [items[item] for item in filled], [rows[item] for item in filled])
    check_count(settings.num_clusters, len(items))
    seeding = Seeding.of(settings.seeds, model, item_of_row) if settings.seeds else None
    views = None if settings.preset == "fast" else _views(model, items, rows, settings)

    logger.info("Embedding %s distinct texts with %s.", f"{len(items):,}", model.config.encoder_name)
    embeddings = embed_rows(model, rows, cache=True, quantize=settings.quantize)
    if paper:
        clustering = stages.start_from_kmeans(
            model, embeddings, num_clusters=settings.num_clusters, seed=settings.seed
        )
        clustering.stages[UNTRAINED_ROW] = head_answers(model, embeddings)[0]
    else:
        fit_words(model, rows, max_terms=_MAX_TERMS, ignore=_function_tokens(model))
        words = word_matrix(model, rows)
        clustering = stages.cluster_frozen(
            model,
            embeddings,
            words=words,
            num_clusters=settings.num_clusters,
            seed=settings.seed,
            seeding=seeding,
        )
    if views is not None:
        clustering = _fine_tuned(clustering, views, settings)
    clustering.notes = notes + clustering.notes
    if seeding:
        seeding.pin(clustering)
    stages.finish(clustering, np.bincount(filled), preset=settings.preset, seed=settings.seed)
    config = clustering.model.config
    config.cluster_names, keywords = describe_clusters(items, clustering.clusters, config.num_clusters)
    if seeding:
        seeding.name(clustering)
    return TextClustering(clustering, item_of_row, keywords)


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


def _views(model: SCCLModel, items: list[str], rows: list[list[int]], settings: SCCLSettings) -> Views:
    if settings.augmentation == "dropout":
        return Views(rows, [rows])
    first, second = on_main_process(
        lambda: make_views(
            items,
            str(settings.augmentation),
            rate=settings.augmentation_rate,
            seed=settings.seed,
            models=settings.augmentation_models,
        )
    )
    return Views(rows, [model.tokenize(first), model.tokenize(second)])


def _fine_tuned(start: Clustering, views: Views, settings: SCCLSettings) -> Clustering:
    defaults: dict[str, Any]
    if settings.preset == "paper":
        defaults = _PAPER_TRAINING | (_DROPOUT_TRAINING if settings.augmentation == "dropout" else {})
        refit: Any = partial(stages.refit_by_kmeans, seed=settings.seed)
    else:
        steps = _FULL_EPOCHS * len(start.sample) // _FULL_TRAINING["per_device_train_batch_size"]
        defaults = _FULL_TRAINING | {"max_steps": int(np.clip(steps, *_FULL_STEP_RANGE))}
        refit = stages.refit_by_self_training
        views = replace(views, partition=start.partition, sample=start.sample)
        start.stages["Before fine-tuning"] = head_answers(start.model, start.embeddings, start.words)[0]

    def train(model: SCCLModel) -> stages.Trained:
        trained = fine_tune(
            model,
            views,
            defaults={"seed": settings.seed, "save_steps": 100, **defaults},
            overrides=settings.training,
            head_rate_multiplier=settings.head_rate_multiplier,
            stable_share=settings.stable_share or 0,
        )
        trained.settings["augmentation"] = f"{settings.augmentation}, rate {settings.augmentation_rate}"
        if settings.preset == "paper" and model.centroids is not None:
            start.stages["The trained centroids, before refitting"] = head_answers(model, trained.embeddings)[
                0
            ]
        return trained

    return stages.keep_better(start, train, refit=refit, always_keep=settings.keep_trained)
