import random

import numpy as np
import pytest
import torch
from torch.utils.data import default_collate

from contrasort import ContrastiveTrainer, InputError
from contrasort.trainers import checkpoints
from contrasort.trainers.arguments import stage_arguments
from support.methods import METHODS, one_step, silence_gumbel_noise, tiny_case


def train(model, items, arguments, **options):
    with stage_arguments(
        {"max_steps": 1, "per_device_train_batch_size": 8, "save_strategy": "no"}, arguments
    ) as args:
        trainer = ContrastiveTrainer(model, args, train_dataset=items, **options)
        trainer.train()
    return trainer


def test_each_parameter_group_moves_at_its_own_rate():
    model, items = tiny_case("sccl")
    before = {name: parameter.detach().clone() for name, parameter in model.named_parameters()}
    train(model, items, {"learning_rate": 1e-3}, rate_multipliers={"projector": 10, "centroids": 100})
    moved = {
        name: (parameter - before[name]).abs().max().item() for name, parameter in model.named_parameters()
    }
    # Adam's first step is the learning rate times the sign of the gradient.
    assert moved["encoder.embeddings.LayerNorm.weight"] == pytest.approx(1e-3, rel=0.01)
    assert moved["projector.0.weight"] == pytest.approx(1e-2, rel=0.01)
    assert moved["centroids"] == pytest.approx(1e-1, rel=0.01)


def test_the_log_names_the_terms_that_make_up_the_loss(capsys):
    history = train(
        *tiny_case("sccl"), {"max_steps": 5, "logging_steps": 2, "per_device_train_batch_size": 3}
    ).history
    assert [row["step"] for row in history] == [2, 4, 5]
    for row in history:
        assert row["loss"] == pytest.approx(10 * row["instance_loss"] + row["clustering_loss"], rel=1e-5)
    assert capsys.readouterr().out == ""


def test_mixed_precision_trains_and_leaves_a_full_precision_model():
    model, items = tiny_case("sccl")
    seen = []
    model.projector.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    loss = train(model, items, {"bf16": True}).history[-1]["loss"]
    model(**default_collate(items))
    assert seen == [torch.bfloat16, torch.float32]
    assert loss == pytest.approx(one_step("sccl")["loss"].item(), rel=0.02)


def test_a_loss_that_is_not_a_number_stops_the_run():
    model, items = tiny_case("sccl")
    model.centroids.data[0] = torch.nan
    with pytest.raises(InputError, match="lower --learning_rate"):
        train(model, items, {})


@pytest.mark.parametrize("method", METHODS)
def test_cached_gradients_equal_plain_ones(method, monkeypatch):
    silence_gumbel_noise(monkeypatch.setattr)
    torch.testing.assert_close(one_step(method, chunk_size=3), one_step(method), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_gradient_caching_keeps_none_of_the_encoders_activations(method):
    model, items = tiny_case(method)

    def kept(chunk_size):
        sizes, inside = [], []
        model.train().chunk_size = chunk_size
        hooks = [
            model.encoder.register_forward_pre_hook(lambda *_: inside.append(True)),
            model.encoder.register_forward_hook(lambda *_: inside.clear()),
        ]
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: sizes.append(t.numel() * len(inside)) or t, lambda t: t
        ):
            model(**default_collate(items))
        for hook in hooks:
            hook.remove()
        return sum(sizes)

    assert kept(2) == 0 < kept(None)


@pytest.mark.parametrize("by_torch", [("cpu",), ()], ids=["torch's replay", "our own, as on MPS"])
def test_the_second_pass_of_gradient_caching_meets_the_same_dropout(monkeypatch, by_torch):
    monkeypatch.setattr("contrasort.modeling.recomputing._REPLAYED_BY_TORCH", by_torch)
    model, items = tiny_case("sccl", dropout=0.3)
    batch, gradients = default_collate(items), []
    for cached in (True, False):
        model.train().zero_grad()
        model.chunk_size = 100 if cached else None
        torch.manual_seed(1)
        model(**batch).loss.backward()
        gradients.append([parameter.grad.clone() for parameter in model.parameters()])
    torch.testing.assert_close(*gradients)


def test_training_state_round_trips_without_a_pickle(tmp_path):
    cpu = torch.device("cpu")
    optimizer = {
        "state": {0: {"step": torch.tensor(3.0)}},
        "param_groups": [{"betas": (0.9, 0.99), "fused": None}],
    }
    checkpoints.save_state({"optimizer": optimizer, "random": checkpoints.random_state(cpu)}, tmp_path)
    expected = random.random(), np.random.rand(), torch.rand(1)
    checkpoints.set_random_state(checkpoints.load_state(tmp_path, "random"), cpu)
    assert (random.random(), np.random.rand(), torch.rand(1)) == expected
    assert checkpoints.load_state(tmp_path, "optimizer") == optimizer
