import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import contrasort
from benchmarks.random_models import Case
from contrasort.trainers import winograd


@pytest.fixture(autouse=True)
def without_avx512(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")


def with_gradients(convolve, images, weight, factors):
    result = convolve(images).mul_(factors)  # ResNets add their shortcuts in place.
    return result.detach(), *torch.autograd.grad(result.sum(), (images, weight))


@pytest.mark.parametrize("seed", range(10))
def test_any_shape_gives_the_plain_convolution_and_its_gradients(seed, monkeypatch):
    generator, _ = np.random.default_rng(seed), torch.manual_seed(seed)
    least = (6, 24)[seed % 2]
    count, inputs, outputs, height, width = generator.integers(
        (1, 64, 64, least, least), (5, 80, 80, least + 9, least + 9)
    ).tolist()
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    images = torch.randn(count, inputs, height, width, requires_grad=True)
    factors = torch.randn(count, outputs, height, width)
    wanted = with_gradients(
        lambda own: F.conv2d(own.double(), layer.weight.double(), padding=1), images, layer.weight, factors
    )
    monkeypatch.setattr(winograd, "_TILES_A_THREAD", 20)
    monkeypatch.delattr(F, "conv2d")
    with winograd.winograd_convolutions(layer):
        found = with_gradients(layer, images, layer.weight, factors)
    for own, exact in zip(found, wanted, strict=True):
        assert (own - exact).norm() < 3e-6 * exact.norm()


@pytest.mark.parametrize(
    "other",
    [
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"bias": True},
        {"padding_mode": "reflect"},
    ],
)
def test_other_kinds_of_convolution_are_left_alone(other):
    layer, images = nn.Conv2d(64, 64, 3, **{"padding": 1, "bias": False} | other), torch.randn(1, 64, 8, 8)
    wanted = layer(images)
    with winograd.winograd_convolutions(layer):
        assert torch.equal(layer(images), wanted)


def test_torchs_own_convolutions_are_kept_with_avx512(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    with winograd.winograd_convolutions(layer := nn.Conv2d(64, 64, 3, padding=1, bias=False)):
        assert type(layer) is nn.Conv2d


def test_the_trainer_uses_it_in_chunks_too_and_leaves_plain_layers(monkeypatch):
    calls, usual, losses = [], winograd._kernels, {}
    monkeypatch.setattr(winograd, "_kernels", lambda *given: calls.append(1) or usual(*given))
    for is_on in (False, True):
        torch.manual_seed(0)
        config = contrasort.ContrastiveClusteringConfig(resnet_depth=10, image_size=8, small_stem=True)
        model, pixels = contrasort.ContrastiveClusteringModel(config), torch.rand(8, 2, 3, 8, 8)
        case = Case(model, lambda items, pixels=pixels: {"pixel_values": pixels})
        steps = {"max_steps": 2, "logging_steps": 1, "optim": "sgd", "learning_rate": 1e-3}
        history = case.train(winograd=is_on, chunk_size=4, **steps).history
        losses[is_on] = [row["loss"] for row in history]
        assert bool(calls) == is_on
        assert {type(layer) for layer in model.modules() if isinstance(layer, nn.Conv2d)} == {nn.Conv2d}
    assert losses[True] == pytest.approx(losses[False], rel=1e-3)
    assert losses[True][1] < losses[True][0]
