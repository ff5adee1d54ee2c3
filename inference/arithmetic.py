"""Chooses the CPU precision (float32, bfloat16 or int8), and builds a oneDNN copy of an encoder for it."""

import copy
import logging
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.activations import GELUActivation

from contrasort.inference.attention import use_plain_attention
from contrasort.modeling.modeling_base import ContrasortModel

logger = logging.getLogger(__name__)

Arithmetic = Literal["float32", "bfloat16", "int8"]

# Items times weights. Below this, copying the encoder and rechecking near ties cost more than bfloat16 saves.
LEAST_WORK = 3e9
# An input may be this many times the largest of the first batch before it is clipped.
_HEADROOM = 1.1
# oneDNN post-ops: (name, scalars, algorithm).
_GELU: tuple[str, list[float], str] = ("gelu", [], "none")
_PLAIN: tuple[str, list[float], str] = ("none", [], "")
# By a module's class: its linear layer, and the activation that only ever follows that.
_FUSED = {
    "BertIntermediate": ("dense", "intermediate_act_fn"),
    "RobertaIntermediate": ("dense", "intermediate_act_fn"),
    "XLMRobertaIntermediate": ("dense", "intermediate_act_fn"),
    "MPNetIntermediate": ("dense", "intermediate_act_fn"),
    "Dinov2MLP": ("fc1", "activation_fn"),
}


def _x86_flags() -> Mapping[str, Any]:
    """What the CPU can do; nothing unless oneDNN's x86 kernels can run on it."""
    flags = torch.cpu.get_capabilities()
    return flags if flags.get("avx2") and torch.backends.mkldnn.is_available() else {}


def _has_avx512(extension: str) -> bool:
    return (
        bool(_x86_flags().get(f"avx512_{extension}")) and torch.backends.cpu.get_cpu_capability() == "AVX512"
    )


def has_bfloat16() -> bool:
    """Whether the CPU has native bfloat16. Emulated, it is far slower than float32."""
    return _has_avx512("bf16")


def _mkl_leaves_avx512_unused() -> bool:
    """torch multiplies float32 with MKL, which keeps to AVX2 on AMD. Without AVX-512, it beats oneDNN."""
    return "AMD" in _x86_flags().get("cpu_name", "") and _has_avx512("f")


def is_possible(arithmetic: Arithmetic, device: torch.device) -> bool:
    if device.type != "cpu":
        return arithmetic == "float32"
    has_instructions = {"bfloat16": has_bfloat16(), "int8": bool(_x86_flags())}
    return arithmetic == "float32" or (has_instructions[arithmetic] and _kernel_works(arithmetic))


@cache
def _kernel_works(arithmetic: Arithmetic) -> bool:
    """Test the kernel on a small layer: torch's oneDNN operators are private, and may change."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        layer, inputs = nn.Linear(64, 32, device="cpu"), torch.linspace(-1, 1, 256, device="cpu").view(4, 64)
        try:
            fast = _fast_layer(layer, arithmetic, gelu=True)
            fast(inputs)  # int8 only calibrates on its first batch.
            return torch.allclose(fast(inputs).float(), F.gelu(layer(inputs)).float(), atol=0.1)
        except (AttributeError, RuntimeError, TypeError):
            logger.info(
                "This torch has no %s kernel that contrasort knows, so embedding is slower.", arithmetic
            )
            return False


def choose_arithmetic(model: ContrasortModel, items: int, *, quantize: bool) -> Arithmetic:
    """The fastest precision for embedding this many items. int8 is used only with `quantize`."""
    layers = (layer for layer in model.encoder.modules() if isinstance(layer, nn.Linear | nn.Conv2d))
    work = items * sum(layer.weight.numel() for layer in layers)
    if not work or model.dtype != torch.float32:
        return "float32"
    if quantize and is_possible("int8", model.device):
        return "int8"
    return "bfloat16" if work >= LEAST_WORK and is_possible("bfloat16", model.device) else "float32"


class FloatLinear(nn.Module):
    """A linear layer, and any GELU after it, as one oneDNN call on inputs rounded to `dtype`."""

    def __init__(self, layer: nn.Linear, *, gelu: bool = False, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.weight, self.bias, self._dtype = layer.weight, layer.bias, dtype
        self._activation = _GELU if gelu else _PLAIN
        self._packed = layer.weight.detach()
        if dtype != layer.weight.dtype:
            self._packed = torch.ops.mkldnn._reorder_linear_weight(self._packed.to(dtype))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(
            inputs.to(self._dtype), self._packed, self.bias, *self._activation
        )


class Int8Linear(nn.Module):
    """`FloatLinear` in int8, with outputs in `dtype`. Its first batch runs in float32, to calibrate.

    Outlier input channels are scaled down, and their weights up, as in SmoothQuant (Xiao et al., 2023).
    """

    def __init__(self, layer: nn.Linear, *, gelu: bool = False, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.weight, self.bias, self._dtype = layer.weight, layer.bias, dtype
        self._activation = _GELU if gelu else _PLAIN
        self._packed: Tensor | None = None

    def forward(self, inputs: Tensor) -> Tensor:
        if self._packed is None:
            self._calibrate(inputs.float())
            outputs = F.linear(inputs.float(), self.weight, self.bias)
            return F.gelu(outputs) if self._activation is _GELU else outputs
        # Casting truncates, so the offset adds half a step. Go through int16, the only fast cast from floats.
        spare = None if inputs.dtype == torch.float32 else inputs.float()
        scaled = torch.addcmul(self._offset, inputs if spare is None else spare, self._gain, out=spare)
        steps = scaled.clamp_(0, 255).short().byte()
        return torch.ops.onednn.qlinear_pointwise(
            *(steps, self._step, self._zero, self._packed, self._scales, self._weight_zeros, self.bias),
            *(1.0, 0, self._dtype, *self._activation),
        )

    def _calibrate(self, inputs: Tensor) -> None:
        rows = inputs.reshape(-1, inputs.shape[-1])
        ranges = rows.abs().amax(0)
        usual = max(float(ranges.median()), 1e-3 * float(ranges.max()), 1e-12)
        shrink = (ranges / usual).clamp(min=1).rsqrt()
        low, high = (_HEADROOM * float(bound) for bound in (rows * shrink).aminmax())
        low, high = min(low, 0), max(high, 0)
        self._step = (high - low) / 255 or 1 / 32
        self._zero = round(-low / self._step) if high > low else 128
        self._gain, self._offset = shrink / self._step, torch.full_like(shrink, self._zero + 0.5)
        weight = self.weight.detach() / shrink
        largest = 127 if _has_avx512("vnni") else 63  # Without VNNI, sums overflow.
        self._scales = weight.abs().amax(1).clamp(min=1e-12) / largest
        self._weight_zeros = torch.zeros_like(self._scales, dtype=torch.long)
        rounded = (weight / self._scales[:, None]).round().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(rounded, None)


def _fast_layer(layer: nn.Linear, arithmetic: Arithmetic, *, gelu: bool) -> nn.Module:
    dtype = torch.bfloat16 if rounds_activations(arithmetic) else torch.float32
    return (Int8Linear if arithmetic == "int8" else FloatLinear)(layer, gelu=gelu, dtype=dtype)


def rounds_activations(arithmetic: Arithmetic) -> bool:
    """Whether the copy must run under autocast to bfloat16."""
    return arithmetic != "float32" and has_bfloat16()


def accelerated(encoder: Any, arithmetic: Arithmetic) -> Any:
    """A faster inference-only copy that shares the weights. In int8, its first batch must run alone."""
    first = next(encoder.parameters(), None)
    if first is None or (first.device.type, first.dtype) != ("cpu", torch.float32):
        return encoder
    if arithmetic == "float32" and not (_mkl_leaves_avx512_unused() and _kernel_works(arithmetic)):
        return encoder
    twin = copy.deepcopy(encoder, {id(parameter): parameter for parameter in encoder.parameters()})
    for module in list(twin.modules()):
        if isinstance(module, nn.MultiheadAttention):  # It reads its layer's weights, and never calls it.
            continue
        fused, activation = _FUSED.get(type(module).__name__, ("", ""))
        for name, layer in list(module.named_children()):
            if type(layer) is nn.Linear:
                gelu = name == fused and isinstance(getattr(module, activation, None), GELUActivation)
                setattr(module, name, _fast_layer(layer, arithmetic, gelu=gelu))
                if gelu:
                    setattr(module, activation, nn.Identity())
    if rounds_activations(arithmetic) and hasattr(twin, "config"):
        use_plain_attention(twin.config)
    return twin
