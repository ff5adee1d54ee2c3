"""Training throughput of `paper`, beside the same model run as the releases run. Use an idle machine.

Both start from the same weights and meet the same batches, in the recipes' own training functions.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import torch
from torch.utils.flop_counter import FlopCounterMode
from transformers import set_seed

from benchmarks.data import load_images, load_splits, load_texts
from benchmarks.plan import Plan
from benchmarks.release_style import RELEASE_TRAINING, as_released
from benchmarks.results import Row
from benchmarks.timing import with_ratios
from contrasort import HGCLRForHierarchicalClassification, SCCLModel
from contrasort.configuration.taxonomy import Taxonomy
from contrasort.inference.backbones import new_resnet_model
from contrasort.inference.encoders import DEFAULT_TEXT_ENCODER, load_text_model
from contrasort.inference.engine import inference
from contrasort.runtime.processes import default_device
from contrasort.trainers.arguments import stage_arguments
from contrasort.trainers.augmentation import make_views
from contrasort.trainers.cc import finetuning as image_training
from contrasort.trainers.hgclr.paper import train_on
from contrasort.trainers.hgclr.recipe import PAPER_ENCODER as HGCLR_ENCODER
from contrasort.trainers.sccl import finetuning as sccl_training
from contrasort.trainers.sccl.recipe import PAPER_ENCODER as SCCL_ENCODER
from contrasort.trainers.trainer import ContrastiveTrainer

RELEASE_ROW = "as the releases run"
# A product of two matrices of this side runs at about the device's peak.
_PEAK_SIDE = {"cpu": 1024, "cuda": 8192}
# Builds a model, in the release's style or not. Returns its training function, and an item's FLOPs.
Setup = Callable[[bool], tuple[Callable[[dict[str, Any]], Sequence[dict[str, float]]], float]]


def _now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_flops() -> float:
    device = default_device()
    side, dtype = (
        _PEAK_SIDE.get(device.type, 2048),
        torch.bfloat16 if device.type == "cuda" else torch.float32,
    )
    matrix, turns = torch.randn(side, side, device=device, dtype=dtype), []
    for _ in range(20):
        began = _now()
        (matrix @ matrix)[0, 0].item()
        turns.append(_now() - began)
    return 2 * side**3 / min(turns)


def _text_flops(model: Any, rows: list[list[int]], views: int) -> float:
    """A forward and a backward pass over a text's real tokens. Padding and the heads count for nothing."""
    config = model.encoder.config
    layers = [layer for name, layer in model.encoder.named_modules() if "pooler" not in name]
    weights = sum(layer.weight.numel() for layer in layers if isinstance(layer, torch.nn.Linear))
    attention = 2 * config.num_hidden_layers * config.hidden_size
    return 6 * views * sum(len(row) * (weights + attention * len(row)) for row in rows) / len(rows)


def _timed_steps(setup: Setup, release: bool, training: dict[str, Any], warm_up: int) -> Row:
    set_seed(0)
    train, flops = setup(release)
    marks, last = [], training["max_steps"]

    def mark(trainer: Any, *arguments: Any) -> Any:
        if trainer.state.global_step in (warm_up, last - 1):
            marks.append(_now())
        return step(trainer, *arguments)

    step = ContrastiveTrainer.training_step
    with patch.object(ContrastiveTrainer, "training_step", mark):
        history = train(training | {"save_strategy": "no", "logging_steps": last, "seed": 0})
    rate = (last - 1 - warm_up) * training["per_device_train_batch_size"] / (marks[1] - marks[0])
    return {"items_per_second": rate, "loss": history[-1]["loss"], "flops": rate * flops}


def _compare(plan: Plan, setup: Setup, *, batch: int, rate: float, **facts: object) -> Iterator[Row]:
    warm_up, steps = plan.by_size(quick=(0, 1), reduced=(1, 4), whole=(12, 30))
    training = {"per_device_train_batch_size": batch, "max_steps": warm_up + steps + 1, "learning_rate": rate}
    styles: dict[str, dict[str, Any]] = {RELEASE_ROW: RELEASE_TRAINING, "contrasort": {}}
    if default_device().type == "cuda":
        styles["contrasort --torch_compile"] = {"torch_compile": True}
    rows = [
        {**facts, "method": method, "batch": batch}
        | _timed_steps(setup, method == RELEASE_ROW, training | style, warm_up)
        for method, style in styles.items()
    ]
    peak = _peak_flops()
    for row in with_ratios(rows, "items_per_second"):
        yield {"share_of_peak": row.pop("flops") / peak} | row


def sccl(plan: Plan) -> Iterator[Row]:
    """SCCL's training throughput on StackOverflow, at 32 tokens."""
    texts = load_texts(plan.data, "stackoverflow", plan.by_size(quick=8, reduced=600, whole=None))[0]
    encoder = SCCL_ENCODER if plan.size == "whole" else DEFAULT_TEXT_ENCODER

    def setup(release: bool) -> Any:
        model = load_text_model(SCCLModel, encoder, max_length=32, pooling="mean", num_clusters=20)
        if release:
            as_released(model, views=3)
        originals, *augmented = map(model.tokenize, (texts, *make_views(texts, "deletion", rate=0.2, seed=0)))

        def train(training: dict[str, Any]) -> Sequence[dict[str, float]]:
            views = sccl_training.Views(originals, augmented)
            options: dict[str, Any] = {"head_rate_multiplier": 100, "stable_share": 0}
            return sccl_training.fine_tune(
                model, views, defaults=training, overrides={}, **options
            ).log.history

        return train, _text_flops(model, [*originals, *augmented[0], *augmented[1]], 3)

    batch = plan.by_size(quick=4, reduced=100, whole=400)
    return _compare(plan, setup, batch=batch, rate=1e-5, dataset="SCCL")


def hgclr(plan: Plan) -> Iterator[Row]:
    """HGCLR's training throughput on WOS, at 512 tokens."""
    examples = load_splits(plan.data, "wos")[0]
    encoder = HGCLR_ENCODER if plan.size == "whole" else DEFAULT_TEXT_ENCODER
    config: dict[str, Any] = {
        "taxonomy": Taxonomy(examples.end_counts()).nodes,
        "max_length": 16 if plan.quick else 512,
    }

    def setup(release: bool) -> Any:
        model = load_text_model(HGCLRForHierarchicalClassification, encoder, pooling="cls", **config)
        if release:
            as_released(model, views=2)
        rows = replace(examples, tokens=model.tokenize(examples.texts))

        def train(training: dict[str, Any]) -> Sequence[dict[str, float]]:
            with stage_arguments(training, {"save_strategy": "no"}) as arguments:
                return train_on(model, arguments, rows, rows.take([])).history

        return train, _text_flops(model, rows.tokens, 2)

    batch = plan.by_size(quick=2, reduced=4, whole=12)
    return _compare(plan, setup, batch=batch, rate=3e-5, dataset="HGCLR")


def cc(plan: Plan) -> Iterator[Row]:
    """Contrastive Clustering's training throughput on CIFAR-10, with ResNet-34 at 224 pixels."""
    images = load_images(plan.data, "cifar10", plan.by_size(quick=8, reduced=96, whole=None))[0]
    size = 32 if plan.quick else 224

    def setup(release: bool) -> Any:
        model = new_resnet_model(image_size=size)
        with FlopCounterMode(display=False) as counter, inference(model):
            model.embed(torch.zeros(1, 3, size, size, device=model.device))
        model._channels_last &= not release

        def train(training: dict[str, Any]) -> Sequence[dict[str, float]]:
            with stage_arguments(training, {}) as arguments:
                return image_training.fine_tune(model, images, arguments).history

        return train, 2 * 3 * counter.get_total_flops()

    batch = plan.by_size(quick=4, reduced=16, whole=256)
    return _compare(plan, setup, batch=batch, rate=3e-4, dataset="Contrastive Clustering")
