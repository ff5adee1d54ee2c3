import pytest
import torch
from torch import nn
from transformers import AutoConfig, AutoModel
from transformers.activations import GELUActivation

from contrasort.inference import arithmetic
from contrasort.inference.arithmetic import FloatLinear, Int8Linear, accelerated
from contrasort.inference.attention import use_plain_attention

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "initializer_range": 0.3}


def relative_error(layer, inputs):
    quick = Int8Linear(layer)
    with torch.inference_mode():
        assert torch.equal(quick(inputs[:40]), layer(inputs[:40]))
        exact = layer(inputs[40:])
        return float((quick(inputs[40:]) - exact).norm() / exact.norm())


@pytest.mark.parametrize("bias", [True, False])
def test_a_huge_channel_does_not_flatten_the_others(bias):
    torch.manual_seed(0)
    layer, inputs = nn.Linear(64, 32, bias=bias), torch.randn(80, 5, 64)
    inputs[..., 3] *= 50
    layer.weight.data[:, 3] /= 50
    # One scale would have steps of about 340 / 255, and so an error of 1.3 / sqrt(12), or 38%.
    assert 0 < relative_error(layer, inputs) < 0.08


def test_the_largest_products_do_not_overflow_sixteen_bits():
    layer = nn.Linear(64, 8, bias=False)
    layer.weight.data.fill_(1)
    assert relative_error(layer, torch.ones(80, 64)) < 0.01


def test_a_first_batch_of_zeros_does_no_harm():
    torch.manual_seed(0)
    assert relative_error(nn.Linear(64, 32), torch.cat([torch.zeros(40, 64), torch.randn(40, 64)])) < 0.03


def test_the_copy_shares_the_tensors_and_leaves_the_encoder_alone():
    encoder = nn.Sequential(nn.Embedding(5, 8), nn.Sequential(nn.Linear(8, 8)))
    twin = accelerated(encoder, "int8")
    assert (type(encoder[1][0]), type(twin[1][0])) == (nn.Linear, Int8Linear)
    assert list(map(id, twin.parameters())) == list(map(id, encoder.parameters()))


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta", "mpnet", "dinov2"])
def test_gelu_joins_the_layer_before_it(kind):
    encoder = AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=9, **SHAPE))
    twin = accelerated(encoder, "int8")
    counts = [sum(isinstance(part, GELUActivation) for part in own.modules()) for own in (encoder, twin)]
    assert counts == [2, 0]


@pytest.mark.parametrize("kind", ["dinov2", "vit"])
def test_plain_attention_gives_the_encoders_own_states(kind):
    torch.manual_seed(0)
    encoder = AutoModel.from_config(AutoConfig.for_model(kind, image_size=16, patch_size=4, **SHAPE)).eval()
    pixels = torch.randn(3, 3, 16, 16)
    expected = encoder(pixels).last_hidden_state
    use_plain_attention(encoder.config)
    found = encoder(pixels).last_hidden_state
    assert 0 < (found - expected).abs().max() < 1e-4


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "xlm-roberta"])
@pytest.mark.parametrize("shortest", [3, 40])
def test_plain_attention_gives_a_text_encoders_states_with_and_without_padding(kind, shortest):
    torch.manual_seed(0)
    encoder = AutoModel.from_config(AutoConfig.for_model(kind, vocab_size=9, **SHAPE)).eval()
    ids, mask = torch.randint(2, 9, (30, 40)), torch.arange(40) < torch.randint(shortest, 41, (30, 1))
    expected = encoder(ids, mask.long()).last_hidden_state
    use_plain_attention(encoder.config)
    found = encoder(ids, mask.long()).last_hidden_state
    assert 0 < (found - expected)[mask].abs().max() < 1e-3


@pytest.mark.parametrize(
    ("cpu", "avx512", "layer"),
    [("AMD EPYC", True, FloatLinear), ("AMD EPYC", False, nn.Linear), ("Intel Xeon", True, nn.Linear)],
)
def test_float32_goes_to_onednn_only_where_mkl_would_waste_avx512(monkeypatch, cpu, avx512, layer):
    monkeypatch.setattr(arithmetic, "_x86_flags", lambda: {"avx2": True, "cpu_name": cpu})
    monkeypatch.setattr(arithmetic, "_has_avx512", lambda _: avx512)
    torch.manual_seed(0)
    encoder = AutoModel.from_config(AutoConfig.for_model("bert", vocab_size=9, **SHAPE)).eval()
    twin, ids = accelerated(encoder, "float32"), torch.randint(9, (3, 7))

    assert type(twin.encoder.layer[0].intermediate.dense) is layer
    with torch.inference_mode():
        torch.testing.assert_close(twin(ids)[0], encoder(ids)[0], atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    "broken", [None, lambda inputs, *_: torch.zeros(len(inputs), 32)], ids=["gone", "wrong"]
)
def test_a_torch_without_the_private_kernels_takes_the_plain_path(monkeypatch, broken):
    monkeypatch.setattr(arithmetic, "_kernel_works", arithmetic._kernel_works.__wrapped__)
    monkeypatch.setattr(arithmetic, "_x86_flags", lambda: {"avx2": True, "cpu_name": "AMD"})
    monkeypatch.setattr(arithmetic, "_has_avx512", lambda _: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", broken)
    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", broken)
    encoder = nn.Sequential(nn.Linear(8, 8))

    assert not any(arithmetic.is_possible(kind, torch.device("cpu")) for kind in ("bfloat16", "int8"))
    assert accelerated(encoder, "float32") is encoder
