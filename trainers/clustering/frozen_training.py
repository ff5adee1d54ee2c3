"""The contrastive stage of `fast`: the method's own loss on frozen embeddings, with neighbours as views."""

from collections.abc import Sequence

import numpy as np
import torch

from contrasort.algorithms.partition import Partition
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.trainer import ContrastiveTrainer

_ADAPTER_SIZE = 256
_BATCH_SIZE = 256
_EPOCHS = 4
_STEP_RANGE = (30, 80)
_LEARNING_RATE = 2e-3


def draw_neighbours(partition: Partition, indices: Sequence[int], count: int) -> np.ndarray:
    """(len(indices), count) random neighbours from each item's own cluster, or the item if it has none.

    The draw depends only on `indices`, so a resumed run meets the same views.
    """
    items = np.asarray(indices)
    candidates = partition.neighbours[items]
    same = partition.clusters[candidates] == partition.clusters[items, None]
    candidates = np.where(same, candidates, items[:, None])
    order = np.argsort(np.random.default_rng(indices).random(same.shape) - same, axis=1)
    return np.take_along_axis(candidates, order[:, np.arange(count) % order.shape[1]], axis=1)


def train_adapter(
    model: ClusteringModel, embeddings: np.ndarray, partition: Partition, *, seed: int
) -> ContrastiveTrainer:
    """Give `model` an adapter, and train it with the method's own layers. The encoder is not run."""
    model.config.adapter_size = _ADAPTER_SIZE
    torch.manual_seed(seed)
    model.build_adapter()

    def collate(indices: list[int]) -> dict[str, torch.Tensor]:
        views = np.column_stack([indices, draw_neighbours(partition, indices, 2)])
        return {"embeddings": torch.from_numpy(embeddings[views])}

    settings = {
        "max_steps": int(np.clip(_EPOCHS * len(embeddings) // _BATCH_SIZE, *_STEP_RANGE)),
        "per_device_train_batch_size": max(1, _BATCH_SIZE // process_count()),
        "learning_rate": _LEARNING_RATE,
        "logging_steps": 5,
        "save_strategy": "no",
        "bf16": False,
        "seed": seed,
    }
    trainable = [parameter for parameter in model.encoder.parameters() if parameter.requires_grad]
    model.encoder.requires_grad_(False)
    try:
        with stage_arguments(settings, {}) as arguments:
            trainer = ContrastiveTrainer(
                model,
                arguments,
                train_dataset=range(len(embeddings)),
                data_collator=collate,
                description="Training on frozen embeddings",
                quiet=True,
            )
            trainer.train()
    finally:
        for parameter in trainable:
            parameter.requires_grad_(True)
    return trainer
