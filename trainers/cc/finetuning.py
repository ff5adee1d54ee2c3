"""Trains an image model's encoder and heads on two views of each image."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import torch
import torch.distributed as dist
from torch.utils.data import ConcatDataset
from transformers import TrainerCallback

from contrasort.configuration.errors import InputError
from contrasort.inference.backbones import freeze_unused
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import ContrastiveArguments
from contrasort.trainers.cc.epochs import Epochs, Squares, collate
from contrasort.trainers.cc.views import ImageViews, small_side
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.economy import ExpectedTime
from contrasort.trainers.trainer import Batch, ContrastiveTrainer

logger = logging.getLogger(__name__)

_LEAST_BATCH = 2
# A laptop's memory holds the activations of this many pixels. Larger batches cache their gradients.
_CHUNK_PIXELS = 16 * 224 * 224
_CARD_BYTES_A_CHUNK = 2 * 2**30  # The default encoder's activations take under half of this.


def default_chunk(config: Any, device: torch.device, side: int | None = None) -> int | None:
    """How many images to encode at a time. Chunks change batch statistics, so `paper` has none on a GPU."""
    share = 1
    if device.type == "cuda":
        if not config.encoder_name:
            return None
        share = max(1, torch.cuda.get_device_properties(device).total_memory // _CARD_BYTES_A_CHUNK)
    return max(_LEAST_BATCH, share * _CHUNK_PIXELS // (side or config.image_size) ** 2)


def fine_tune(
    model: ContrastiveClusteringModel,
    images: Sequence[Any],
    arguments: ContrastiveArguments,
    *,
    unlabelled: Sequence[Any] = (),
    pairs: Pairs | None = None,
    pair_loss: bool = False,
    rate_multipliers: Mapping[str, float] | None = None,
    refit_head: Callable[[], None] | None = None,
    evaluator: Callable[[], Mapping[str, float]] | None = None,
) -> ContrastiveTrainer:
    """Train `model` in place, and return the finished Trainer.

    Args:
        images: Distinct, readable images.
        arguments: The batch size is lowered if there are too few images to fill a batch.
        unlabelled: More such images. Each epoch begins with a pass of the instance loss over them.
        pairs: Of `images`. If given, these are trained on, in small views where the encoder allows.
        pair_loss: Train the encoder alone, by the pair loss.
        refit_head: Called before each checkpoint and evaluation, for a head that gradients do not train.
        evaluator: Gives the scores of an evaluation. They are logged, and choose nothing.
    """
    processes = arguments.world_size
    fewest = min(len(pairs or images), len(unlabelled) or len(images))
    arguments.per_device_train_batch_size = min(arguments.per_device_train_batch_size, fewest // processes)
    arguments.train_sampling_strategy = "sequential"  # `Epochs` shuffles.
    batch_size = arguments.per_device_train_batch_size * processes
    if arguments.per_device_train_batch_size < _LEAST_BATCH:
        raise InputError(
            f"Training needs batches of at least {_LEAST_BATCH} images in each process; got "
            f"{arguments.per_device_train_batch_size}. Give more images, or a larger batch size."
        )
    if model.cluster_projector is not None and not pair_loss and batch_size < 2 * model.config.num_clusters:
        logger.warning(
            "Batches of %s images describe %s clusters poorly. Raise --per_device_train_batch_size.",
            batch_size,
            model.config.num_clusters,
        )
    both: Any = [images, unlabelled]
    side = model.config.image_size if pairs is None else small_side(model)
    squares = Squares(model, cast(Sequence[Any], ConcatDataset(both)), side)
    epochs = Epochs(
        squares,
        unlabelled=len(unlabelled),
        batch_size=batch_size,
        seed=arguments.data_seed,
        pairs=pairs,
    )
    views = ImageViews(model.config, model.preprocessor, side)

    def prepare(batch: Batch) -> Batch:
        others = {name: value for name, value in batch.items() if name != "images"}
        return {"pixel_values": views(batch["images"]), **others}

    def get_ready() -> None:
        _share_statistics(model)
        if refit_head:
            refit_head()

    if arguments.chunk_size is None and (chunk := default_chunk(model.config, model.device, side)):
        arguments.chunk_size = chunk if chunk < arguments.per_device_train_batch_size else None
    if pair_loss:
        model.requires_grad_(False).encoder.requires_grad_(True)
    freeze_unused(model)
    callbacks = [epochs, _BeforeAnswering(get_ready)]
    if pairs is not None:  # A step is three passes over two views of its batch.
        callbacks.append(ExpectedTime(len(images) * (model.config.image_size / side) ** 2 / (6 * batch_size)))
    if processes > 1 and model.device.type == "cuda":  # torch has no such layer for the CPU.
        model.encoder = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model.encoder)
    trainer = ContrastiveTrainer(
        model,
        arguments,
        train_dataset=epochs,
        data_collator=partial(collate, pairs=pairs if pair_loss else None),
        callbacks=callbacks,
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
