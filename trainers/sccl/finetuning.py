"""Fine-tunes an SCCL model's encoder on views of its texts."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import TrainerCallback

from contrasort.algorithms.geometry import unit
from contrasort.algorithms.partition import kmeans
from contrasort.files.workspace import FIRST_PHASE
from contrasort.inference.cluster_answers import adapted
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.runtime.processes import on_main_process, process_count
from contrasort.trainers.arguments import ContrastiveArguments, stage_arguments
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.stability import StopWhenStable
from contrasort.trainers.clustering.stages import Trained
from contrasort.trainers.economy import BATCH, ExpectedTime, economising, window
from contrasort.trainers.record import describe_losses, trainer_settings
from contrasort.trainers.trainer import ContrastiveTrainer

logger = logging.getLogger(__name__)

_PROBE_ROWS = 2000
_SIMILARITY_ROWS = 200


@dataclass(frozen=True)
class Views:
    """Token ids of every text and of its augmentations, tokenised once.

    Attributes:
        augmented: Two augmentations, or just the originals again where dropout alone makes the views.
        pairs: If set, these are trained on, and a text's last view is that of its partner.
    """

    originals: TokenIds
    augmented: Sequence[TokenIds]
    pairs: Pairs | None = None

    def __len__(self) -> int:
        return len(self.originals if self.pairs is None else self.pairs)

    def collate(self, places: list[int], *, model: SCCLModel, objective: str) -> dict[str, Any]:
        """A batch of shape (texts, views, tokens)."""
        items, partners = (places, places) if self.pairs is None else self.pairs.draw(places).T
        columns = [(self.originals, items), *((view, items) for view in self.augmented[:-1])]
        columns.append((self.augmented[-1], partners))
        if objective == "instance":
            columns = columns[-2:]
        elif objective == "clustering" and not model.config.consistency_weight:
            columns = columns[:1]
        token_ids = [view[chosen[place]] for place in range(len(places)) for view, chosen in columns]
        return _by_text(model, token_ids, len(places)) | {"objective": objective}

    def collate_pairs(self, places: list[int], *, model: SCCLModel) -> dict[str, Any]:
        """A batch for the pair loss. A known text comes often, so each draw takes any of its views."""
        assert self.pairs is not None
        generator, items = np.random.default_rng([*places, 1]), self.pairs.draw(places).ravel()
        views = generator.integers(len(self.augmented), size=len(items))
        token_ids = [
            window(self.augmented[view][item], generator) for view, item in zip(views, items, strict=True)
        ]
        return _by_text(model, token_ids, len(places)) | self.pairs.loss_inputs(places)


def _by_text(model: SCCLModel, token_ids: TokenIds, texts: int) -> dict[str, Any]:
    return {name: rows.unflatten(0, (texts, -1)) for name, rows in model.training_batch(token_ids).items()}


class _FollowCentroids(TrainerCallback):
    """Keeps a nearest-centroid head on the trained centroids, so that every checkpoint predicts by q."""

    def __init__(self, model: SCCLModel) -> None:
        self.model = model
        self.scale = float(model.head.weight.norm() / (2 * model.centroids.detach().norm()))  # type: ignore[union-attr]

    def follow(self, *args: Any, **kwargs: Any) -> None:
        centroids = self.model.centroids.detach()  # type: ignore[union-attr]
        self.model.head.weight.copy_(2 * self.scale * centroids)
        self.model.head.bias.copy_(-self.scale * centroids.square().sum(1))

    on_step_end = follow


def fine_tune(
    model: SCCLModel,
    views: Views,
    *,
    defaults: Mapping[str, Any],
    overrides: Mapping[str, Any],
    head_rate_multiplier: float,
    stable_share: float,
) -> Trained:
    """Train with the config's objective. `sequential` gives each of its two phases half of the run."""
    settings: dict[str, Any] = {}
    if len(views.augmented) == 2:
        settings["cosine of a text with its views"] = similarity = _view_similarity(model, views)
        logger.info("Mean cosine of a text with its augmented views: %.3f.", similarity)
    phases = (
        ["instance", "clustering"] if model.config.objective == "sequential" else [model.config.objective]
    )
    history: list[dict[str, float]] = []
    for objective in phases:
        with stage_arguments(_shared(defaults), overrides) as arguments:
            if len(phases) == 2:
                arguments.max_steps = max(1, arguments.max_steps // 2) if arguments.max_steps > 0 else -1
                arguments.num_train_epochs /= 2
                _enter_phase(model, views, objective, arguments)
            trainer = ContrastiveTrainer(
                model,
                arguments,
                train_dataset=range(len(views)),
                data_collator=partial(views.collate, model=model, objective=objective),
                rate_multipliers=dict.fromkeys(("projector", "centroids"), head_rate_multiplier),
                callbacks=_callbacks(model, views, objective, stable_share),
                description="Fine-tuning",
            )
            trainer.train()
        done = history[-1]["step"] if history else 0
        history += [row | {"step": done + row["step"]} for row in trainer.history]
        settings[f"fine-tuning ({objective})"] = trainer_settings(trainer)
    model.requires_grad_(True)
    losses = describe_losses(history, "fine-tuning the encoder")
    return Trained(
        embed_tokens(model, views.originals), TrainingLog(history=history, losses=losses, settings=settings)
    )


def fine_tune_on_pairs(
    model: SCCLModel,
    views: Views,
    *,
    defaults: Mapping[str, Any],
    overrides: Mapping[str, Any],
    stable_share: float,
) -> Trained:
    """Train the encoder alone, by the pair loss."""
    model.requires_grad_(False).encoder.requires_grad_(True)
    expected = ExpectedTime(len(views.originals) / BATCH / 3)  # Embedding costs a third of training.
    with (
        stage_arguments(_shared(defaults), overrides, cpu_bf16=True) as arguments,
        economising(model, views.originals, keep_dropout=len(views.augmented) == 1),
    ):
        trainer = ContrastiveTrainer(
            model,
            arguments,
            train_dataset=range(len(views)),
            data_collator=partial(views.collate_pairs, model=model),
            callbacks=[expected, *_callbacks(model, views, "pairs", stable_share)],
            description="Fine-tuning",
        )
        trainer.train()
    log = TrainingLog(
        history=trainer.history,
        losses=describe_losses(trainer.history, "fine-tuning the encoder"),
        settings={"fine-tuning the encoder": trainer_settings(trainer)},
    )
    return Trained(embed_tokens(model, views.originals), log)


def _shared(defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A preset's batch is the joint one, however many processes share it."""
    size = max(1, defaults["per_device_train_batch_size"] // process_count())
    return {**defaults, "per_device_train_batch_size": size}


def _enter_phase(model: SCCLModel, views: Views, objective: str, arguments: ContrastiveArguments) -> None:
    assert model.projector is not None and model.centroids is not None
    if objective == "instance":
        arguments.output_dir = str(Path(arguments.output_dir) / FIRST_PHASE)
        model.centroids.requires_grad_(False)
        return
    model.projector.requires_grad_(False)
    embeddings = embed_tokens(model, views.originals)
    clusters = on_main_process(
        lambda: kmeans(embeddings, model.config.num_clusters, seed=arguments.seed).labels_
    )
    model.start_from(torch.from_numpy(embeddings), torch.from_numpy(clusters).long())


def _callbacks(model: SCCLModel, views: Views, objective: str, stable_share: float) -> list[TrainerCallback]:
    if objective == "instance":
        return []
    callbacks: list[TrainerCallback] = []
    if objective != "pairs" and not model.config.normalize_head_input:
        callbacks.append(_FollowCentroids(model))
    if stable_share:
        probe = views.originals[:: max(1, len(views.originals) // _PROBE_ROWS)]

        def assign() -> np.ndarray:
            embeddings = torch.from_numpy(adapted(model, embed_tokens(model, probe)))
            return torch.cdist(embeddings, model.centroids.detach().cpu()).argmin(1).numpy()  # type: ignore[union-attr]

        callbacks.append(StopWhenStable(assign, share=stable_share))
    return callbacks


def _view_similarity(model: SCCLModel, views: Views) -> float:
    """The paper's diagnosis of an augmenter: views that drift far from their text hurt clustering."""
    step = max(1, len(views.originals) // _SIMILARITY_ROWS)
    original, *others = (
        unit(embed_tokens(model, token_ids[::step])) for token_ids in (views.originals, *views.augmented)
    )
    return round(float(np.mean([(original * other).sum(axis=1) for other in others])), 3)
