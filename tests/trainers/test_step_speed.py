"""What keeps a GPU busy, checked without one."""

from contextlib import nullcontext

import pytest
import torch
from torch.utils.data import default_collate
from transformers import AutoConfig

import contrasort
from benchmarks.release_style import as_released
from contrasort.trainers.arguments import stage_arguments
from support.methods import METHODS, one_step, silence_gumbel_noise, tiny_case


@pytest.mark.parametrize("method", METHODS)
def test_a_step_reads_no_value_back_from_the_device(method, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # It knows no meta device.
    model, items = tiny_case(method)
    # A meta tensor has no values, so whatever would make a GPU wait is an error here.
    batch = {name: tensor.to("meta") for name, tensor in default_collate(items).items()}
    model.to("meta").train()(**batch).loss.backward()
    assert all(parameter.grad is not None for parameter in model.parameters() if parameter.requires_grad)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"])
def test_the_mask_made_for_training_hides_the_same_tokens(kind):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.5}
    config = contrasort.SCCLConfig(encoder_config=AutoConfig.for_model(kind, vocab_size=20, **sizes))
    model = contrasort.SCCLModel(config).eval()
    batch = model.training_batch([[5, 6, 7, 8, 9], [10, 11]])
    usual = model.embed(**batch)
    model.training = True  # Its encoder's dropout stays off.
    torch.testing.assert_close(model.embed(**batch), usual)


def test_training_batches_have_few_widths_and_stay_within_the_limit():
    model = tiny_case("sccl")[0]
    model.config.max_length = 20
    widths = [model.training_batch([[1] * size])["input_ids"].shape[1] for size in (1, 8, 9, 17, 20)]
    assert widths == [8, 8, 16, 20, 20]


def test_the_optimiser_is_fused():
    with stage_arguments({}, {}) as arguments:
        assert (
            contrasort.ContrastiveTrainer(tiny_case("sccl")[0], arguments)
            .create_optimizer()
            .defaults["fused"]
        )


@pytest.mark.parametrize("method", METHODS)
def test_a_compiled_step_is_one_graph_with_the_same_gradients(method, monkeypatch):
    silence_gumbel_noise(monkeypatch.setattr)
    torch._dynamo.reset()
    model, items = tiny_case(method)
    loss = torch.compile(model.train(), backend="eager", fullgraph=True)(**default_collate(items)).loss
    loss.backward()
    found = {"loss": loss, **{name: p.grad for name, p in model.named_parameters() if p.requires_grad}}
    torch.testing.assert_close(found, one_step(method), atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize(("method", "views"), [("sccl", 3), ("hgclr", 2)])
def test_the_releases_way_does_more_work_for_the_same_loss(method, views, monkeypatch):
    silence_gumbel_noise(monkeypatch.setattr)
    model, items = tiny_case(method)
    usual, shapes = model.train()(**default_collate(items)).loss, []
    as_released(model, views=views)
    model.encoder.register_forward_hook(
        lambda _, __, output: shapes.append(output.last_hidden_state.shape[:2])
    )
    torch.testing.assert_close(model(**default_collate(items)).loss, usual)
    assert shapes == [(len(items), model.config.max_length)] * views
