"""What `paper` and `full` share in fine-tuning: batches, validation by Macro-F1, and the selector's gamma."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from transformers import EarlyStoppingCallback, TrainerCallback

from contrasort.algorithms.geometry import multi_hot
from contrasort.configuration.configuration_hgclr import HGCLRConfig
from contrasort.files.examples import Examples
from contrasort.inference.engine import inference
from contrasort.inference.taxonomy_answers import answer_tokens, embed
from contrasort.modeling.modeling_hgclr import HGCLRForHierarchicalClassification as Model
from contrasort.modeling.positive_samplers import true_label_share
from contrasort.trainers.arguments import ContrastiveArguments
from contrasort.trainers.hgclr.evaluation import HEADLINE, score_answers
from contrasort.trainers.trainer import ContrastiveTrainer

KEEP_SHARE = 0.5
_SIMULATED_CELLS = 2_000_000
_SIMULATED_TEXTS = 200
_SAMPLE_TEXTS = 8
_SAMPLE_TOKENS = 96


def derive_keep_threshold(config: HGCLRConfig, examples: Examples, *, keep_share: float, seed: int) -> float:
    """The gamma at which an untrained selector keeps `keep_share` of these examples' tokens."""
    tree = config.tree()
    sample = examples.paths[:: math.ceil(len(examples) / _SIMULATED_TEXTS)]
    targets = torch.from_numpy(multi_hot([tree.encode(paths) for paths in sample], len(tree)).toarray())
    tokens = max(1, min(200, _SIMULATED_CELLS // targets.numel()))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        scores = torch.zeros(len(sample), tokens, len(tree))
        shares = true_label_share(scores, targets, temperature=config.gumbel_temperature)
    return min(0.99, shares.quantile(1 - keep_share).item())


def node_targets(model: Model, examples: Examples) -> sparse.csr_matrix:
    """(rows, k), multi-hot with every ancestor."""
    tree = model.config.tree()
    return multi_hot([tree.encode(paths) for paths in examples.paths], len(tree))


def fine_tune(
    model: Model,
    arguments: ContrastiveArguments,
    size: int,
    collate: Callable[[list[int]], dict[str, Tensor]],
    validation: Examples,
    *,
    rate_multipliers: Mapping[str, float],
    patience: int,
    callbacks: Sequence[TrainerCallback] = (),
) -> ContrastiveTrainer:
    """Train `model` on batches of `size` rows. If `arguments` ask for it, it ends at its best checkpoint."""

    def evaluate() -> dict[str, float]:
        answers = answer_tokens(model, validation.tokens, embed(model, validation.tokens))
        scores = score_answers(model, validation.paths, answers, nodes=model.config.tree().nodes)
        return {name: scores[name] for name in HEADLINE}

    trainer = ContrastiveTrainer(
        model,
        arguments,
        train_dataset=range(size),
        data_collator=collate,
        evaluator=evaluate if validation else dict,
        rate_multipliers=rate_multipliers,
        callbacks=[*callbacks, *[_Patience(patience)] * arguments.load_best_model_at_end],
        description="Fine-tuning",
    )
    trainer.train()
    return trainer


def schedule(overrides: Mapping[str, Any], *, validated: bool) -> dict[str, Any]:
    """Validate and save together: every epoch, unless the user gave a number of steps for either."""
    steps = overrides.get("eval_steps") or overrides.get("save_steps")
    when = overrides.get("eval_strategy") or overrides.get("save_strategy") or ("steps" if steps else "epoch")
    saving = {"save_strategy": when} | ({"save_steps": steps, "eval_steps": steps} if steps else {})
    if not validated or "no" in (when, overrides.get("save_strategy")):
        return saving
    best = {"load_best_model_at_end": True, "metric_for_best_model": "macro_f1", "greater_is_better": True}
    return saving | best | {"eval_strategy": when}


class _Patience(EarlyStoppingCallback):
    """Early stopping that starts counting once the model predicts anything at all.

    Every sigmoid begins by falling below the threshold, and F1 may stay 0 for several epochs.
    """

    def check_metric_value(self, args: Any, state: Any, control: Any, metric_value: float) -> None:
        if metric_value > 0:
            super().check_metric_value(args, state, control, metric_value)
        elif not state.best_metric:
            state.best_metric = None  # Of checkpoints that all score 0, the latest is the best.


def kept_tokens(model: Model, examples: Examples, *, seed: int) -> list[list[tuple[str, bool]]]:
    """One draw of the positive sample for a few texts: each token as written, and whether it is kept."""
    if model.selector is None or not getattr(model.preprocessor, "is_fast", False):
        return []
    tree, samples = model.config.tree(), []
    torch.manual_seed(seed)
    with inference(model):
        for row in np.random.default_rng(seed).permutation(len(examples))[:_SAMPLE_TEXTS]:
            text, limit = examples.texts[row], min(_SAMPLE_TOKENS, model.config.max_length)
            encoded = model.preprocessor(text, truncation=True, max_length=limit, return_offsets_mapping=True)
            words = model.encoder.get_input_embeddings()(
                torch.tensor([encoded["input_ids"]], device=model.device)
            )
            labels = torch.zeros(1, len(tree), device=model.device)
            labels[0, tree.encode(examples.paths[row])] = 1
            pieces, done = [], 0
            for (_, end), kept in zip(
                encoded["offset_mapping"], model.token_mask(words, labels)[0], strict=True
            ):
                if end > done:
                    pieces.append((text[done:end], bool(kept)))
                    done = end
            samples.append(pieces)
    return samples
