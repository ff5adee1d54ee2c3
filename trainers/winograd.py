"""3 x 3 convolutions by Winograd's method (Lavin and Gray, 2016), for training on a CPU.

A 4 x 4 tile of output takes 36 multiplications for each pair of channels in place of 144, and a 2 x 2 tile
16 in place of 36. A GPU's library does this by itself, but torch's CPU kernels do not.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_LEAST_CHANNELS = 64  # With fewer, transforming costs more than it saves.
_TILES_A_THREAD = 200  # As many at once as stay in cache.


class _Tiling:
    """The transforms for square tiles of output of one `side`, each read from a window that is 2 wider.

    Attributes:
        points: Polynomials are multiplied by their values here and at infinity. Points near 1 keep the
            rounding about as small as a plain convolution's.
        least_image: The side of the smallest image that gains by such tiles.
    """

    def __init__(self, points: tuple[float, ...], *, least_image: int) -> None:
        self.points, self.least_image, self.side = points, least_image, len(points) - 1
        self.of_kernel, self.of_tile = self._evaluation(3), self._evaluation(self.side)
        self.of_window = self._evaluation(self.side + 2).inverse().T

    def _evaluation(self, size: int) -> Tensor:
        """From the size x size coefficients of a polynomial in two variables to its values."""
        finite = torch.vander(torch.tensor(self.points, dtype=torch.float64), size, increasing=True)
        one_variable = torch.cat([finite, torch.eye(size, dtype=torch.float64)[-1:]])
        return torch.kron(one_variable, one_variable)

    def _transformed(self, images: Tensor, transform: Tensor, margin: int) -> Tensor:
        """(values, tiles, channels): the `transform` of each tile with this `margin` around it."""
        (channels, height, width), side = images.shape[1:], self.side
        padding = (0, 0, margin, margin + -width % side, margin, margin + -height % side)
        squares = F.pad(images.permute(0, 2, 3, 1), padding)
        squares = squares.unfold(1, side + 2 * margin, side).unfold(2, side + 2 * margin, side)
        cells = squares.permute(4, 5, 0, 1, 2, 3).reshape(transform.shape[1], -1)
        return (transform.to(cells) @ cells).view(len(transform), -1, channels)

    def convolve(
        self, images: Tensor, kernels: Tensor, factors: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Convolve by transformed `kernels`, of shape (values, channels in, channels out).

        Returns:
            The result; and, given `factors` of its shape, the gradient by `kernels` of their inner product.
        """
        (count, _, height, width), side, channels = images.shape, self.side, kernels.shape[2]
        rows, columns = -(-height // side), -(-width // side)
        result, gradient = images.new_empty(count, rows, side, columns, side, channels), torch.empty(0)
        step = max(1, _TILES_A_THREAD * torch.get_num_threads() // (rows * columns))
        for start in range(0, count, step):
            some = slice(start, start + step)
            windows = self._transformed(images[some], self.of_window, 1)
            tiles = self.of_tile.T.to(images) @ (windows @ kernels).flatten(1)
            result[some] = tiles.view(side, side, -1, rows, columns, channels).permute(2, 3, 0, 4, 1, 5)
            if factors is not None:
                pair = windows.mT, self._transformed(factors[some], self.of_tile, 0)
                gradient = gradient.baddbmm_(*pair) if start else torch.bmm(*pair)
        result = result.view(count, rows * side, columns * side, channels)[:, :height, :width]
        # Not a view, which autograd would not let a later layer change in place.
        return result.contiguous().permute(0, 3, 1, 2).detach(), gradient


_TILINGS = [_Tiling((0, 2 / 3, -2 / 3, 3 / 2, -3 / 2), least_image=24), _Tiling((0, 1, -1), least_image=6)]


def _kernels(weight: Tensor, transform: Tensor) -> Tensor:
    return (transform @ weight.flatten(0, 1).flatten(1).T).unflatten(1, weight.shape[:2])


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, tiling: _Tiling) -> Tensor:
        context.save_for_backward(images, weight)
        context.tiling = tiling
        return tiling.convolve(images, _kernels(weight, tiling.of_kernel.to(weight)).mT)[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        """The images' gradient is a convolution by the mirrored kernels. The weight's shares its windows."""
        images, weight = context.saved_tensors
        mirrored = context.tiling.of_kernel.to(weight).flip(1)
        of_images, of_kernels = context.tiling.convolve(gradient, _kernels(weight, mirrored), images)
        return of_images, (of_kernels.flatten(1).T @ mirrored).view(weight.shape), None


class _WinogradConv2d(nn.Conv2d):
    def forward(self, images: Tensor) -> Tensor:
        is_float32 = images.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        if self.training and is_float32 and not torch.compiler.is_compiling():
            for tiling in _TILINGS:
                if min(images.shape[2:]) >= tiling.least_image:
                    return _Convolution.apply(images, self.weight, tiling)
        return super().forward(images)


def _suits(layer: nn.Module) -> bool:
    return (
        type(layer) is nn.Conv2d
        and (layer.kernel_size, layer.stride, layer.padding, layer.dilation) == ((3, 3), *[(1, 1)] * 3)
        and (layer.groups, layer.padding_mode, layer.bias) == (1, "zeros", None)
        and min(layer.in_channels, layer.out_channels) >= _LEAST_CHANNELS
        and layer.weight.device.type == "cpu"
    )


@contextmanager
def winograd_convolutions(model: nn.Module) -> Iterator[None]:
    """Within the block, the layers of `model` that gain by it train by Winograd's method."""
    # With AVX-512, torch's own convolutions are the faster.
    is_slower = torch.backends.cpu.get_cpu_capability() == "AVX512"
    layers = [] if is_slower else list(filter(_suits, model.modules()))
    for layer in layers:
        layer.__class__ = _WinogradConv2d
    try:
        yield
    finally:
        for layer in layers:
            layer.__class__ = nn.Conv2d
