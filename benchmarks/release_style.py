"""Makes our own models train as the authors' releases do, as the yardstick for throughput.

The mathematics is unchanged. Only the work differs: float32, eager attention, padding to the maximum, a pass
for each view, and torch's own convolutions. Images get our augmentation, as if the release's loader workers
always kept up.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from contrasort.modeling.modeling_image import ImageModel
from contrasort.modeling.modeling_text import TextModel

RELEASE_TRAINING: dict[str, Any] = {"bf16": False, "fp16": False, "optim": "adamw_torch", "winograd": False}


def as_released(model: TextModel | ImageModel, *, views: int) -> None:
    """Change how this one `model` encodes a training batch that holds so many `views` of each item."""
    if isinstance(model, ImageModel):
        model._channels_last = False
        return
    usual, width = model.embed, model.config.max_length

    def embed(input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        if not model.training:
            return usual(input_ids, attention_mask)
        extra = width - attention_mask.shape[1]
        inputs = F.pad(input_ids, (0, 0, 0, extra) if input_ids.dim() == 3 else (0, extra))
        passes = zip(inputs.chunk(views), F.pad(attention_mask, (0, extra)).chunk(views), strict=True)
        return torch.cat([model._pool(*one) for one in passes])

    model.encoder.set_attn_implementation("eager")
    model.embed = embed  # type: ignore[method-assign]
