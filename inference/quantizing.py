"""Makes a copy of an encoder whose linear layers multiply in int8, for a CPU."""

import copy
import warnings
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# Names the method in the embedding cache. Change it whenever the method changes.
INT8_METHOD = "int8, smoothed"
# Weights use 7 bits, so that sums cannot overflow without VNNI.
_LARGEST_WEIGHT = 63


class Int8Linear(nn.Module):
    """A linear layer that calibrates on its first batch, in float32, and from then on uses int8.

    Outlier input channels are scaled down, and their weights up, as in SmoothQuant (Xiao et al., 2023).
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self._shrink = torch.ones(())
        self._packed: Any = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed is None:
            self._calibrate(inputs)
            return F.linear(inputs, self.weight, self.bias)
        return torch.ops.quantized.linear_dynamic(inputs * self._shrink, self._packed, False)

    def _calibrate(self, inputs: Tensor) -> None:
        ranges = inputs.reshape(-1, inputs.shape[-1]).abs().amax(0)
        usual = max(float(ranges.median()), 1e-3 * float(ranges.max()), 1e-12)
        self._shrink = (ranges / usual).clamp(min=1).rsqrt()
        weight = self.weight.detach() / self._shrink
        scales = weight.abs().amax(1).clamp(min=1e-12) / _LARGEST_WEIGHT
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # torch announces that this interface will move to torchao.
            rounded = torch.quantize_per_channel(
                weight, scales, torch.zeros_like(scales).long(), 0, torch.qint8
            )
            self._packed = torch.ops.quantized.linear_prepack(rounded, self.bias)


def quantized(encoder: nn.Module) -> nn.Module:
    """A copy for use without gradients, whose first batch must run alone. It shares the encoder's tensors."""
    twin = copy.deepcopy(encoder, {id(parameter): parameter for parameter in encoder.parameters()})
    for name, layer in list(twin.named_modules()):
        if type(layer) is nn.Linear:
            twin.set_submodule(name, Int8Linear(layer))
    return twin
