"""Trains an image model's encoder and heads on two views of each image."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
import torch.distributed as dist
from torch.utils.data import ConcatDataset
from transformers import TrainerCallback

from contrasort.algorithms.partition import Partition
from contrasort.configuration.errors import InputError
from contrasort.inference.backbones import freeze_unused
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import ContrastiveArguments
from contrasort.trainers.cc.epochs import Epochs, Squares, collate
from contrasort.trainers.cc.views import ImageViews
from contrasort.trainers.trainer import Batch, ContrastiveTrainer

logger = logging.getLogger(__name__)

_LEAST_BATCH = 2
# A laptop's memory holds the activations of this many pixels. Larger batches cache their gradients.
_CHUNK_PIXELS = 16 * 224 * 224
_CARD_BYTES_A_CHUNK = 2 * 2**30  # The default encoder's activations take under half of this.


def default_chunk(config: Any, device: torch.device) -> int | None:
    """How many images to encode at a time. Chunks change batch statistics, so `paper` has none on a GPU."""
    share = 1
    if device.type == "cuda":
        if not config.encoder_name:
            return None
        share = max(1, torch.cuda.get_device_properties(device).total_memory // _CARD_BYTES_A_CHUNK)
    return max(_LEAST_BATCH, share * _CHUNK_PIXELS // config.image_size**2)


def fine_tune(
    model: ContrastiveClusteringModel,
    images: Sequence[Any],
    arguments: ContrastiveArguments,
    *,
    unlabelled: Sequence[Any] = (),
    partition: Partition | None = None,
    rate_multipliers: Mapping[str, float] | None = None,
    refit_head: Callable[[], None] | None = None,
    evaluator: Callable[[], Mapping[str, float]] | None = None,
) -> ContrastiveTrainer:
    """Train `model` in place, and return the finished Trainer.

    Args:
        images: Distinct, readable images.
        arguments: The batch size is lowered if there are too few images to fill a batch.
        unlabelled: More such images. Each epoch begins with a pass of the instance loss over them.
        partition: Of `images`. If given, an image's second view is that of a neighbour in its cluster.
        refit_head: Called before each checkpoint and evaluation, for a head that gradients do not train.
        evaluator: Gives the scores of an evaluation. They are logged, and choose nothing.
    """
    processes = arguments.world_size
    fewest = min(len(images), len(unlabelled) or len(images))
    arguments.per_device_train_batch_size = min(arguments.per_device_train_batch_size, fewest // processes)
    arguments.train_sampling_strategy = "sequential"  # `Epochs` shuffles.
    batch_size = arguments.per_device_train_batch_size * processes
    if arguments.per_device_train_batch_size < _LEAST_BATCH:
        raise InputError(
            f"Training needs batches of at least {_LEAST_BATCH} images in each process; got "
            f"{arguments.per_device_train_batch_size}. Give more images, or a larger batch size."
        )
    if model.cluster_projector is not None and batch_size < 2 * model.config.num_clusters:
        logger.warning(
            "Batches of %s images describe %s clusters poorly. Raise --per_device_train_batch_size.",
            batch_size,
            model.config.num_clusters,
        )
    both: Any = [images, unlabelled]
    squares = Squares(model, cast(Sequence[Any], ConcatDataset(both)))
    epochs = Epochs(
        squares,
        unlabelled=len(unlabelled),
        batch_size=batch_size,
        seed=arguments.data_seed,
        partition=partition,
    )
    views = ImageViews(model.config, model.preprocessor)

    def prepare(batch: Batch) -> Batch:
        return {"pixel_values": views(batch["images"]), "instance_only": batch["instance_only"]}

    def get_ready() -> None:
        _share_statistics(model)
        if refit_head:
            refit_head()

    if arguments.chunk_size is None and (chunk := default_chunk(model.config, model.device)):
        arguments.chunk_size = chunk if chunk < arguments.per_device_train_batch_size else None
    freeze_unused(model)
    if processes > 1 and model.device.type == "cuda":  # torch has no such layer for the CPU.
        model.encoder = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model.encoder)
    trainer = ContrastiveTrainer(
        model,
        arguments,
        train_dataset=epochs,
        data_collator=collate,
        callbacks=[epochs, _BeforeAnswering(get_ready)],
        prepare_batch=prepare,
        rate_multipliers=rate_multipliers,
        evaluator=evaluator or dict,
        description="Fine-tuning" if model.config.encoder_name else "Training",
    )
    trainer.train()
    _share_statistics(model)
    model.requires_grad_(True)
    return trainer


class _BeforeAnswering(TrainerCallback):
    """Calls `action` whenever the Trainer is about to save or evaluate the model."""

    def __init__(self, action: Callable[[], None]) -> None:
        self.action = action

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if control.should_save or control.should_evaluate:
            self.action()

    on_epoch_end = on_step_end


def _share_statistics(model: ContrastiveClusteringModel) -> None:
    """Give every process the running statistics of the first, which are the ones that are saved."""
    if process_count() > 1:
        for buffer in model.encoder.buffers():
            dist.broadcast(buffer, src=0)
