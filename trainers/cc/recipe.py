"""The Contrastive Clustering recipe: from images to a fitted model, for each preset."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from transformers import set_seed

from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
from contrasort.configuration.errors import InputError
from contrasort.files.images import ImageCollection, as_images
from contrasort.inference.backbones import DEFAULT_IMAGE_ENCODER, load_image_model, new_resnet_model
from contrasort.inference.cluster_answers import head_answers
from contrasort.inference.image_embedding import (
    DistinctImages,
    distinct_images,
    embed_again,
    embed_images,
    readable_images,
)
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.runtime.processes import default_device, process_count
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.cc import paper_heads
from contrasort.trainers.cc.finetuning import fine_tune
from contrasort.trainers.cc.settings import CCSettings
from contrasort.trainers.clustering import full, stages
from contrasort.trainers.clustering.counts import check_count
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import Clustering, Inputs, TrainingLog
from contrasort.trainers.clustering.seeding import Seeding
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import or_fast
from contrasort.trainers.record import describe_losses, trainer_settings
from contrasort.trainers.settings import resolve_preset

logger = logging.getLogger(__name__)

_PAPER_TRAINING = {"num_train_epochs": 1000, "per_device_train_batch_size": 256, "learning_rate": 3e-4}
# A pretrained encoder knows that colour and direction matter, and the paper's views would teach it otherwise.
_PRETRAINED_CONFIG = {
    "pooling": "cls",
    "crop_scale": 0.6,
    "flip_probability": 0.0,
    "jitter_strength": 0.25,
    "grey_probability": 0.0,
}
# Given any of these, `full` trains with the paper's losses and heads.
_PAPER_LOSS_VALUES = {"objective", "entropy_weight", "instance_temperature", "cluster_temperature"}
_LEAST_STEPS = 60
_FULL_RATE = 3e-5
_FULL_HEAD_RATES = dict.fromkeys(("instance_projector", "cluster_projector"), 50.0)


def fit_cc(
    images: ImageCollection | Sequence[Any],
    settings: CCSettings,
    *,
    unlabelled: Sequence[Any] = (),
    score: Callable[[np.ndarray], Mapping[str, float]] | None = None,
) -> Clustering:
    """Cluster `images`: paths, encoded bytes, PIL images or arrays. Copies count once in training.

    Args:
        unlabelled: Images that may belong to no cluster. Fine-tuning gives them the instance loss alone.
        score: Scores each input's cluster whenever the Trainer evaluates. It is logged, and chooses nothing.
    """
    settings = _with_preset(settings)
    given = as_images(images)
    if settings.seeds:
        settings.seeds.check_rows(len(given))
    found = distinct_images(given.images)
    _require_readable(found, settings)
    check_count(settings.num_clusters, len(found))
    set_seed(settings.seed)
    if settings.encoder is None:
        model = new_resnet_model(**settings.config)
    else:
        model = load_image_model(settings.encoder, **settings.config)
    name = model.config.encoder_name
    logger.info("Embedding %s distinct images with %s.", f"{len(found):,}", name or "an untrained ResNet")
    found, embeddings = embed_images(model, found, cache=name is not None, quantize=settings.quantize)
    _require_readable(found, settings)

    seeding = Seeding.of(settings.seeds, model, found.inverse) if settings.seeds else None
    training = ImageTraining(found, settings, unlabelled, score)
    if settings.preset == "paper":
        state = _paper(model, embeddings, training)
    else:
        state = stages.cluster_frozen(model, embeddings, None, settings, seeding)
    state = state.with_log(TrainingLog(notes=tuple(given.notes)))
    if settings.preset == "full":
        state = or_fast(
            state, partial(full.tuned, state, training.on_pairs, settings, seeding), is_chosen=False
        )
    inputs = Inputs(given.names, found.inverse, found.reasons, given.images, quantized=settings.quantize)
    return stages.finish(state, inputs, settings, untrained=embeddings, seeding=seeding)


def open_image_model(encoder: str | None) -> ContrastiveClusteringModel:
    """A new model that embeds images as `fast` does."""
    return load_image_model(encoder or DEFAULT_IMAGE_ENCODER, **_PRETRAINED_CONFIG)


def _with_preset(settings: CCSettings) -> CCSettings:
    """Fill in what the preset decides, and refuse what cannot work."""
    preset, encoder, config = resolve_preset(settings.preset), settings.encoder, dict(settings.config)
    if preset != "paper":
        encoder, config = encoder or DEFAULT_IMAGE_ENCODER, _PRETRAINED_CONFIG | config
        if config.setdefault("assignment", "centres") != "centres":
            raise InputError(f"The assignment {config['assignment']!r} is the paper's. Use --preset paper.")
    ContrastiveClusteringConfig(**config)
    return replace(settings, preset=preset, encoder=encoder, config=config)


def _require_readable(found: DistinctImages, settings: CCSettings) -> None:
    if found.reasons and len(found) < max(2, settings.num_clusters or 0):
        reason, count = Counter(found.reasons.values()).most_common(1)[0]
        raise InputError(
            f"Too few distinct images can be read ({len(found)}) for {settings.num_clusters or 2} clusters. "
            f"{len(found.reasons):,} are unreadable, {count:,} of them for this reason: {reason}. "
            "Check the files, or ask for fewer clusters."
        )


@dataclass(frozen=True)
class ImageTraining:
    """What fine-tuning needs besides a model."""

    found: DistinctImages
    settings: CCSettings
    unlabelled: Sequence[Any] = ()
    score: Callable[[np.ndarray], Mapping[str, float]] | None = None

    def on_pairs(self, model: ContrastiveClusteringModel, pairs: Pairs) -> stages.Trained:
        """`full`'s training of `model`."""
        defaults = full.training_defaults(pairs, least_steps=_LEAST_STEPS, rate=_FULL_RATE)
        pair_loss = not _PAPER_LOSS_VALUES & set(self.settings.config)
        return self.run(
            model,
            defaults | {"save_steps": 50},
            pairs=pairs,
            pair_loss=pair_loss,
            rate_multipliers=_FULL_HEAD_RATES,
        )

    def run(
        self, model: ContrastiveClusteringModel, defaults: dict[str, Any], **options: Any
    ) -> stages.Trained:
        def evaluate() -> Mapping[str, float]:
            if self.score is None:
                return {}
            clusters = head_answers(model, embed_again(model, self.found))[0]
            return self.score(np.append(clusters, -1)[self.found.inverse])

        # A preset's batch is the joint one, however many processes share it.
        batch_size = max(2, defaults["per_device_train_batch_size"] // process_count())
        defaults = defaults | {"per_device_train_batch_size": batch_size, "seed": self.settings.seed}
        images, extra = self.found.images, readable_images(self.unlabelled)
        with stage_arguments(defaults, self.settings.training, cpu_bf16="pairs" in options) as arguments:
            trainer = fine_tune(model, images, arguments, unlabelled=extra, evaluator=evaluate, **options)
        how = "fine-tuning the encoder" if model.config.encoder_name else "training from scratch"
        record = trainer_settings(trainer) | {"epochs": round(trainer.state.epoch or 0, 2)}
        if len(extra):
            record["unlabelled images"] = len(extra)
        losses = describe_losses(trainer.history, how)
        log = TrainingLog(history=trainer.history, losses=losses, settings={how: record})
        return stages.Trained(embed_again(model, self.found), log)


def _paper(model: ContrastiveClusteringModel, embeddings: np.ndarray, training: ImageTraining) -> FitState:
    """Train the paper's heads from nothing. K-means gives only the baseline, and any missing count."""
    settings = training.settings
    assignment, model.config.assignment = str(model.config.assignment), "centres"
    start = stages.start_from_kmeans(model, embeddings, settings)
    if settings.encoder is None and settings.num_clusters is None:
        start = start.with_warning(
            "An untrained ResNet is a poor guide to the number of clusters. Give --clusters."
        )
    if default_device().type == "cpu" and not {"max_steps", "num_train_epochs"} & set(settings.training):
        logger.warning("The paper's 1,000 epochs need a GPU. On a CPU, limit the steps or use --preset fast.")

    def train(model: ContrastiveClusteringModel) -> stages.Trained:
        set_seed(settings.seed)  # Only the main process ran k-means, and all must draw the same heads.
        model.start_afresh(assignment)
        refit = partial(paper_heads.refit_on_probe, model, training.found, seed=settings.seed)
        return training.run(model, _PAPER_TRAINING, refit_head=refit)

    refit = partial(paper_heads.refit, seed=settings.seed)
    if settings.encoder is not None:
        return stages.keep_better(start, train, refit=refit, always_keep=settings.keep_trained)
    # No label-free check here: an untrained ResNet's neighbour graph means nothing.
    return refit(stages.after_training(start, model, train(model)))
