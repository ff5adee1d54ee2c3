"""The training stages of SCCL's `full` and `paper`. `fast` never imports them, and so not the Trainer."""

from dataclasses import replace
from functools import partial
from typing import Any

from contrasort.inference.cluster_answers import head_answers
from contrasort.modeling.modeling_sccl import SCCLModel
from contrasort.runtime.processes import on_main_process
from contrasort.trainers.augmentation import make_views
from contrasort.trainers.clustering import full, stages
from contrasort.trainers.clustering.pairs import Pairs
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.state import FitState
from contrasort.trainers.economy import RATE_BY_WIDTH
from contrasort.trainers.sccl.finetuning import Views, fine_tune, fine_tune_on_pairs
from contrasort.trainers.sccl.settings import FULL_AUGMENTATION, LEAST_STEPS, SCCLSettings

_PAPER_TRAINING = {"max_steps": 3000, "per_device_train_batch_size": 400, "learning_rate": 1e-5}
_DROPOUT_TRAINING = {"max_steps": 1000}
# Given any of these, `full` trains with the paper's losses and heads.
_PAPER_LOSS_VALUES = {
    "objective",
    "instance_weight",
    "clustering_weight",
    "consistency_weight",
    "temperature",
    "alpha",
}
_HEADS_RATE = 2e-5


def augmented(
    model: SCCLModel, items: list[str], token_ids: list[list[int]], settings: SCCLSettings
) -> Views:
    """The texts `items`, with two views of each."""
    if settings.augmentation == "dropout":
        return Views(token_ids, [token_ids])
    first, second = on_main_process(
        lambda: make_views(
            model.main_texts(items),
            str(settings.augmentation),
            rate=settings.augmentation_rate,
            seed=settings.seed,
            models=settings.augmentation_models,
        )
    )
    return Views(token_ids, [model.tokenize(first), model.tokenize(second)])


def train_on_pairs(
    model: SCCLModel, pairs: Pairs, *, items: list[str], settings: SCCLSettings
) -> stages.Trained:
    """`full`'s training of `model`, on pairs of the distinct texts `items`."""
    settings = replace(settings, augmentation=settings.augmentation or FULL_AUGMENTATION)
    views = replace(augmented(model, items, model.tokenize(items), settings), pairs=pairs)
    rate = RATE_BY_WIDTH / model.config.embedding_size
    defaults = full.training_defaults(pairs, least_steps=LEAST_STEPS, rate=rate)
    if _PAPER_LOSS_VALUES & set(settings.config):
        return _trained(model, views, settings, defaults | {"learning_rate": _HEADS_RATE})
    return _trained(model, views, settings, defaults, on_pairs=True)


def _trained(
    model: SCCLModel,
    views: Views,
    settings: SCCLSettings,
    defaults: dict[str, Any],
    *,
    on_pairs: bool = False,
) -> stages.Trained:
    with_heads = partial(fine_tune, head_rate_multiplier=settings.head_rate_multiplier)
    embeddings, log = (fine_tune_on_pairs if on_pairs else with_heads)(
        model,
        views,
        defaults={"seed": settings.seed, "save_steps": 100, **defaults},
        overrides=settings.training,
        stable_share=settings.stable_share or 0,
    )
    augmentation = f"{settings.augmentation}, rate {settings.augmentation_rate}"
    return stages.Trained(embeddings, log + TrainingLog(settings={"augmentation": augmentation}))


def run_paper(start: FitState, views: Views, settings: SCCLSettings) -> FitState:
    def train(model: SCCLModel) -> stages.Trained:
        defaults = _PAPER_TRAINING | (_DROPOUT_TRAINING if settings.augmentation == "dropout" else {})
        embeddings, log = _trained(model, views, settings, defaults)
        if model.centroids is not None:
            log += TrainingLog(
                answers={"The trained centroids, before refitting": head_answers(model, embeddings)[0]}
            )
        return stages.Trained(embeddings, log)

    refit = partial(stages.refit_by_kmeans, seed=settings.seed)
    return stages.keep_better(start, train, refit=refit, always_keep=settings.keep_trained)
