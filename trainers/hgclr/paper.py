"""The published method: one linear head and the encoder, trained together from their start."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from contrasort.files.examples import Examples
from contrasort.inference.taxonomy_answers import cut, embed
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.runtime.processes import process_count
from contrasort.trainers.arguments import ContrastiveArguments, stage_arguments
from contrasort.trainers.hgclr import finetuning, validating
from contrasort.trainers.hgclr.run import HGCLRRun
from contrasort.trainers.record import trainer_settings
from contrasort.trainers.trainer import ContrastiveTrainer

_BASELINE_ROWS = 20_000
_BATCH = 12
_WARM_UP = 2_000
_PATIENCE = 6
# The published rate needs thousands of steps to lift any sigmoid past the threshold.
_ENOUGH_ROWS = 10_000
_MAX_HEAD_RATE_MULTIPLIER = 100.0


def run_paper(run: HGCLRRun) -> HGCLRRun:
    model, settings, train = run.model, run.settings, run.train
    sample = train.take(np.random.default_rng(settings.seed).permutation(len(train))[:_BASELINE_ROWS])
    untrained = embed(model, sample.tokens + run.validation.tokens, cache=True)
    run = validating.score_baseline(run, sample, *np.split(untrained, [len(sample)]))
    if len(train) < _ENOUGH_ROWS:
        start_at_base_rates(model, train)
    if "keep_threshold" not in settings.config:
        model.config.keep_threshold = finetuning.derive_keep_threshold(
            model.config, train, keep_share=settings.keep_share or finetuning.KEEP_SHARE, seed=settings.seed
        )
    multiplier = settings.head_rate_multiplier or float(
        np.clip((_ENOUGH_ROWS / len(train)) ** 2, 1, _MAX_HEAD_RATE_MULTIPLIER)
    )
    with stage_arguments(_defaults(run), settings.training) as arguments:
        patience = settings.patience or _PATIENCE
        trainer = train_on(model, arguments, train, run.validation, multiplier=multiplier, patience=patience)
    assert model.classifier is not None
    run = replace(
        run.with_facts(**trainer_settings(trainer), head_rate_multiplier=multiplier),
        history=trainer.history,
        losses=_losses(model),
        label_vectors=model.classifier.weight.detach().float().cpu().numpy(),
        kept_tokens=finetuning.kept_tokens(model, run.validation or train, seed=settings.seed),
    )
    return validating.calibrate(run, embed(model, run.validation.tokens))


def train_on(
    model: Model,
    arguments: ContrastiveArguments,
    train: Examples,
    validation: Examples,
    *,
    multiplier: float = 1.0,
    patience: int = _PATIENCE,
) -> ContrastiveTrainer:
    """Train on whole texts, with the classifier at `multiplier` times the encoder's rate."""
    token_ids, targets = cut(train.tokens, model.config.max_length), finetuning.node_targets(model, train)

    def collate(indices: list[int]) -> dict[str, Tensor]:
        batch = model.training_batch([token_ids[index] for index in indices])
        return batch | {"labels": torch.from_numpy(targets[indices].toarray())}

    rates = {"classifier": multiplier}
    return finetuning.fine_tune(
        model, arguments, len(train), collate, validation, rate_multipliers=rates, patience=patience
    )


def _defaults(run: HGCLRRun) -> dict[str, Any]:
    overrides, rows = run.settings.training, len(run.train)
    warm_up = _WARM_UP if rows >= _ENOUGH_ROWS else math.ceil(rows / _BATCH)
    if overrides.get("max_steps", 0) > 0:
        warm_up = min(warm_up, overrides["max_steps"] // 10)
    return {
        "seed": run.settings.seed,
        "per_device_train_batch_size": max(1, _BATCH // process_count()),
        "learning_rate": 3e-5,
        "warmup_steps": warm_up,
        "num_train_epochs": 100,
        **finetuning.schedule(overrides, validated=bool(run.validation)),
    }


def start_at_base_rates(model: Model, examples: Examples) -> None:
    """Set each node's bias to its log-odds in `examples`.

    From a bias of 0, the quickest way to lower every sigmoid is to give all texts one embedding, and a
    short run spends most of its steps recovering from that.
    """
    assert model.classifier is not None
    support = examples.support()
    counts = torch.tensor([support[path] for path in model.config.tree().nodes])
    model.classifier.bias.detach().copy_(((counts + 0.5) / (len(examples) + 1)).logit())


def _losses(model: Model) -> list[str]:
    config = model.config
    if config.positives == "none":
        return ["binary cross-entropy of the texts"]
    contrast = ["NT-Xent between texts and their positive samples"] if config.contrastive_weight else []
    return [
        f"binary cross-entropy of the texts and of their positive samples ({config.positives})",
        *contrast,
    ]
