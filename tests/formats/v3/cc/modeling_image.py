"""From images to embeddings."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from transformers import AutoModel, PreTrainedModel
from transformers import initialization as init

# In transformers 5.17 the top-level name demands torchvision, which the Pillow backend does not need.
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from .configuration_cc import ContrastiveClusteringConfig
from .errors import InputError, first_line
from .image_decoding import UnreadableImage, decode_image
from .modeling_base import ContrasortModel, encoder_config_in
from .pooling import stages
from .threads import Item, Result, map_ahead

# On a CPU, a batch whose activations stay in cache is fastest. A GPU wants far more at once.
_CPU_BATCH_PIXELS = 4 * 224 * 224
_GPU_BATCH_PIXELS = 128 * 224 * 224
_MAX_BATCH = 512
_MAX_DECODERS = 8
_VECTOR_WIDTH = 16
# Shrinking by an integer factor first is fast, and looks the same if it leaves 3 times the target size.
_REDUCING_GAP = 3
# Scaling the short side of a sliver, such as a 1 x 20,000 spacer, up to the model's size takes gigabytes.
_MAX_ASPECT = 16


def read_ahead(work: Callable[[Item], Result], items: Iterable[Item], *, window: int) -> Iterator[Result]:
    """`map(work, items)` in threads that stay at most `window` items ahead of the consumer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pool = ThreadPoolExecutor(min(cores, _MAX_DECODERS), thread_name_prefix="contrasort-decode")
    with warnings.catch_warnings():
        # Pillow remarks on large images and odd metadata. What matters becomes an item's reason.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield from map_ahead(pool, work, items, window=window)


class ImageModel(ContrasortModel):
    """A model whose items are images: paths, encoded bytes, PIL images or arrays."""

    config_class = ContrastiveClusteringConfig
    main_input_name = "pixel_values"

    def __init__(self, config: ContrastiveClusteringConfig, encoder: PreTrainedModel | None = None) -> None:
        if encoder is None:
            encoder = AutoModel.from_config(config.encoder_config)
            if config.small_stem:
                stem = encoder.embedder
                first = stem.embedder.convolution
                stem.embedder.convolution = nn.Conv2d(
                    first.in_channels, first.out_channels, 3, 1, 1, bias=False
                )
                init.kaiming_normal_(stem.embedder.convolution.weight, mode="fan_out", nonlinearity="relu")
                stem.pooler = nn.Identity()
        elif config.small_stem:
            raise InputError(
                "small_stem would replace a pretrained layer. Use it only to train from scratch."
            )
        super().__init__(config, encoder)
        # Convolutions run up to twice as fast with channels last. But in that layout, torch's CPU backward
        # pass corrupts memory in a 1x1 convolution with fewer channels than a vector register holds.
        pointwise = (m for m in encoder.modules() if isinstance(m, nn.Conv2d) and m.kernel_size == (1, 1))
        self._channels_last = all(layer.in_channels >= _VECTOR_WIDTH for layer in pointwise)

    @classmethod
    def load_preprocessor(cls, source: str | os.PathLike[str], **hub_options: Any) -> Any:
        config = encoder_config_in(source, **hub_options)
        # Always Pillow: torchvision resizes a little differently, and answers must not depend on it.
        return AutoImageProcessor.from_pretrained(
            source, config=config, backend="pil", trust_remote_code=False, **hub_options
        )

    @classmethod
    def load_encoder(cls, name: str) -> PreTrainedModel:
        encoder = super().load_encoder(name)
        if hasattr(encoder.config, "vision_config"):  # CLIP and its kin: only the image tower is kept.
            tower = AutoModel.from_config(encoder.config.vision_config)
            getattr(tower, "vision_model", tower).load_state_dict(encoder.vision_model.state_dict())
            if isinstance(projection := getattr(encoder, "visual_projection", None), nn.Linear):
                tower.kept_projection = projection  # SigLIP's is inside the tower.
            encoder = tower
        if getattr(encoder.config, "mask_ratio", 0):  # A masked autoencoder hides patches at random.
            encoder.config.mask_ratio = 0.0
        return encoder

    @classmethod
    def _fit_backbone(cls, encoder: Any, preprocessor: Any, values: dict[str, Any]) -> dict[str, Any]:
        """The processor sets the resolution, unless `values` do. A trial run gives the encoder's width."""
        if "image_size" in values:
            _set_resolution(preprocessor, values["image_size"])
        side = _resolution(preprocessor)
        if isinstance(projection := encoder._modules.pop("kept_projection", None), nn.Linear) and (
            values.get("pooling", "cls") == "cls"
        ):
            stage = {"kind": "dense", "size": projection.out_features, "activation": "Identity"}
            values = {**values, "after_pooling": [stage | {"bias": projection.bias is not None}]}
            encoder.after_pooling = stages(projection.in_features, values["after_pooling"])
            encoder.after_pooling[0].linear = projection
        try:
            with torch.no_grad():
                width = _summarise(encoder.eval()(pixel_values=torch.zeros(1, 3, side, side)))[0].shape[1]
        except (ValueError, RuntimeError, TypeError, AttributeError) as error:
            raise InputError(
                f"This encoder cannot embed images of {side} x {side} pixels ({first_line(error)}). "
                "Choose another encoder, or leave the image size as it is."
            ) from error
        return {**values, "image_size": side, "encoder_width": width}

    def preprocess(self, item: Any) -> Tensor:
        """Decode one image into (3, height, width) pixel values, or raise `UnreadableImage`."""
        if self.preprocessor is None:
            raise InputError("This model has no image processor. Set `model.preprocessor`, or pass pixels.")
        image = decode_image(item)
        width, height = (min(side, _MAX_ASPECT * min(image.size)) for side in image.size)
        if (width, height) != image.size:
            left, top = (image.width - width) // 2, (image.height - height) // 2
            image = image.crop((left, top, left + width, top + height))
        if (factor := min(image.size) // (_REDUCING_GAP * self.config.image_size)) > 1:
            image = image.reduce(factor)
        return torch.from_numpy(np.asarray(self.preprocessor(image)["pixel_values"][0], np.float32))

    def batches(
        self, items: Sequence[Any], *, reasons: dict[int, str] | None = None
    ) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
        """Batches on the model's device, each with its items' indices. Decoding runs ahead, in threads.

        Args:
            reasons: Receives the index and cause of each unreadable item. Those are left out.
        """

        def attempt(item: Any) -> Tensor | str:
            try:
                return self.preprocess(item)
            except UnreadableImage as error:
                return str(error)

        def batch() -> tuple[list[int], dict[str, Tensor]]:
            return list(ready), {"pixel_values": torch.stack(list(ready.values())).to(self.device)}

        pixels = _CPU_BATCH_PIXELS if self.device.type == "cpu" else _GPU_BATCH_PIXELS
        size = min(_MAX_BATCH, max(1, pixels // self.config.image_size**2))
        ready: dict[int, Tensor] = {}
        for index, result in enumerate(read_ahead(attempt, items, window=max(2 * size, 2 * _MAX_DECODERS))):
            if isinstance(result, Tensor):
                ready[index] = result
            elif reasons is not None:
                reasons[index] = result
            if len(ready) == size:
                yield batch()
                ready.clear()
        if ready:
            yield batch()

    def embed(self, pixel_values: Tensor) -> Tensor:
        """Pool the encoder's output for (batch, 3, height, width) into (batch, d), not normalised."""
        replaying = False

        def encode(chunk: Tensor) -> Tensor:
            # Gradient caching encodes each chunk twice; batch norm's statistics must update only once.
            with _running_statistics_kept(self.encoder) if replaying else nullcontext():
                return self._pool(chunk)

        embeddings = self.in_chunks(encode, pixel_values)
        replaying = True
        return embeddings

    def _pool(self, pixel_values: Tensor) -> Tensor:
        pixel_values = pixel_values.to(self.encoder.dtype)
        if not torch.compiler.is_exporting():
            # On MPS, batch normalisation's backward pass is wrong in that layout.
            is_safe = self._channels_last and pixel_values.device.type != "mps"
            layout = torch.channels_last if is_safe else torch.contiguous_format
            pixel_values = pixel_values.contiguous(memory_format=layout)
        summary, patches = _summarise(self.encoder(pixel_values=pixel_values))
        parts = [summary, patches.mean(1)] if self.config.pooling == "cls_mean" else [summary]
        return self.after_pooling(torch.cat(parts, dim=1).float())


def _summarise(output: Any) -> tuple[Tensor, Tensor]:
    """An encoder's own (batch, width) summary of each image, and its (batch, patches, width) states."""
    states, summary = output.last_hidden_state, getattr(output, "pooler_output", None)
    if states.dim() == 4:  # A convolutional network's feature map.
        patches = states.flatten(2).transpose(1, 2)
        return patches.mean(1) if summary is None else summary.flatten(1), patches
    return states[:, 0] if summary is None else summary, states[:, 1:]


def _resolution(processor: Any) -> int:
    shapes = [processor(Image.new("RGB", size))["pixel_values"][0].shape for size in ((96, 64), (64, 96))]
    if len({side for shape in shapes for side in shape[1:]}) > 1:
        raise InputError("This encoder's image processor does not give squares of one size. Choose another.")
    return int(shapes[0][-1])


def _set_resolution(processor: Any, side: int) -> None:
    """Scale every size in `processor` alike, so that it gives `side` pixels."""
    if side < 1:
        raise InputError(f"image_size must be above 0; got {side}.")
    scale = side / _resolution(processor)
    for name in ("size", "crop_size"):
        if sizes := getattr(processor, name, None):
            scaled = {key: round(value * scale) for key, value in dict(sizes).items() if value}
            setattr(processor, name, type(sizes)(**scaled))


@contextmanager
def _running_statistics_kept(encoder: nn.Module) -> Iterator[None]:
    kinds = (nn.BatchNorm1d, nn.BatchNorm2d, nn.SyncBatchNorm)
    layers = [layer for layer in encoder.modules() if isinstance(layer, kinds) and layer.track_running_stats]
    earlier = [(layer.momentum, layer.num_batches_tracked) for layer in layers]
    for layer in layers:
        layer.momentum, layer.num_batches_tracked = 0.0, torch.zeros((), dtype=torch.long)
    try:
        yield
    finally:
        for layer, (momentum, count) in zip(layers, earlier, strict=True):
            layer.momentum, layer.num_batches_tracked = momentum, count
