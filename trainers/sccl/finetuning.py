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
from contrasort.algorithms.partition import Partition, kmeans
from contrasort.files.workspace import FIRST_PHASE
from contrasort.inference.cluster_answers import adapted
from contrasort.inference.text_embedding import TokenIds, embed_tokens
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.runtime.processes import on_main_process, process_count
from contrasort.trainers.arguments import ContrastiveArguments, stage_arguments
from contrasort.trainers.clustering.positives import draw_neighbours
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.stability import StopWhenStable
from contrasort.trainers.clustering.stages import Trained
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
        partition, sample: If set, only the `sample` is trained on, and a text's last view is that of a
            neighbour from its own cluster.
    """

    originals: TokenIds
    augmented: Sequence[TokenIds]
    partition: Partition | None = None
    sample: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.originals if self.sample is None else self.sample)

    def collate(self, indices: list[int], *, model: SCCLModel, objective: str) -> dict[str, Any]:
        """A batch of shape (texts, views, tokens)."""
        items = partners = np.asarray(indices)
        if self.partition is not None and self.sample is not None:
            items, partners = (
                self.sample[items],
                self.sample[draw_neighbours(self.partition, indices, 1)[:, 0]],
            )
        columns = [(self.originals, items), *((view, items) for view in self.augmented[:-1])]
        columns.append((self.augmented[-1], partners))
        if objective == "instance":
            columns = columns[-2:]
        elif objective == "clustering" and not model.config.consistency_weight:
            columns = columns[:1]
        token_ids = [view[chosen[place]] for place in range(len(indices)) for view, chosen in columns]
        batch = model.training_batch(token_ids)
        return {name: tensor.view(len(indices), len(columns), -1) for name, tensor in batch.items()} | {
            "objective": objective
        }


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
    # A preset's batch is the joint one, however many processes share it.
    defaults = {
        **defaults,
        "per_device_train_batch_size": max(1, defaults["per_device_train_batch_size"] // process_count()),
    }
    phases = (
        ["instance", "clustering"] if model.config.objective == "sequential" else [model.config.objective]
    )
    history: list[dict[str, float]] = []
    for objective in phases:
        with stage_arguments(defaults, overrides) as arguments:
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
    if not model.config.normalize_head_input:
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
