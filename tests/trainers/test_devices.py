"""What a faked device can show: little memory, no kernels, and the Trainer's flags for both."""

import multiprocessing
from types import SimpleNamespace

import pytest
import torch
from transformers import BertConfig

from contrasort import HierarchicalClassifier, ImageClusterer, SCCLConfig, SCCLModel, TextClusterer
from contrasort.modeling.modeling_image import _running_statistics_kept
from contrasort.runtime import processes
from contrasort.runtime.console import run_command
from contrasort.trainers.cc.finetuning import default_chunk
from contrasort.trainers.trainer import ContrastiveTrainer
from support.isolated import START_METHOD
from support.methods import METHODS, one_step, silence_gumbel_noise
from support.tiny_images import coloured_images
from support.tiny_taxonomy import labelled_texts


@pytest.fixture(params=METHODS)
def fit(request, text_encoder, image_encoder):
    """Fits a method's estimator with a preset and training arguments. Returns its answers."""

    def run(preset, **training):
        options = {"preset": preset, "training_args": {"max_steps": 2, **training}}
        if request.param == "cc":
            estimator, (items, labels) = (
                ImageClusterer(3, encoder=image_encoder, **options),
                coloured_images(),
            )
        else:
            kind = TextClusterer if request.param == "sccl" else HierarchicalClassifier
            estimator, (items, labels) = kind(encoder=text_encoder, **options), labelled_texts(60)
        return estimator.fit(items, labels).predict_columns(items)

    return run


def test_running_out_of_memory_keeps_the_fast_result(fit, monkeypatch, caplog):
    compute = ContrastiveTrainer.compute_loss

    def exhausted(self, model, inputs, **options):
        if "embeddings" not in inputs and "unit" not in inputs:  # The frozen stages do fit.
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return compute(self, model, inputs, **options)

    monkeypatch.setattr(ContrastiveTrainer, "compute_loss", exhausted)

    assert fit("full") == fit("fast")
    assert "Memory ran out during fine-tuning" in caplog.text


def test_a_batch_that_does_not_fit_is_taken_in_chunks_to_the_same_step(monkeypatch):
    wanted, compute, chunks = one_step("sccl"), ContrastiveTrainer.compute_loss, []

    def small_card(self, model, inputs, **options):
        chunks.append(model.chunk_size)
        if (model.chunk_size or 8) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return compute(self, model, inputs, **options)

    monkeypatch.setattr(ContrastiveTrainer, "compute_loss", small_card)

    torch.testing.assert_close(one_step("sccl"), wanted, atol=1e-5, rtol=1e-5)
    assert chunks == [None, 4, 2]


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("MPS backend out of memory")])
def test_running_out_elsewhere_names_the_remedy(capsys, error):
    def command():
        raise error

    assert run_command(command) == 1
    assert "--preset fast" in capsys.readouterr().err


@pytest.mark.parametrize(("gibibytes", "chunk"), [(8, 64), (80, 640)])
def test_images_are_chunked_to_the_card(monkeypatch, gibibytes, chunk):
    card = SimpleNamespace(total_memory=gibibytes * 2**30)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)

    assert default_chunk(SimpleNamespace(encoder_name="x", image_size=224), torch.device("cuda")) == chunk


def test_word_features_of_a_gpus_batch_stay_small():
    with torch.device("meta"):
        model = SCCLModel(SCCLConfig(encoder_config=BertConfig(num_hidden_layers=1), num_terms=100_000))

    sizes = [len(rows) for rows, _ in model.batches([[1, 2, 3]] * 20_000)]

    assert sum(sizes) == 20_000 and max(sizes) * 100_000 * 4 < 140 * 2**20


def test_a_card_without_kernels_leaves_the_work_to_the_cpu(monkeypatch, caplog):
    def no_kernel(*arguments, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setenv("ACCELERATE_USE_CPU", "false")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 7)
    monkeypatch.setattr(torch, "ones", no_kernel)

    assert processes.default_device().type != "cuda" and "no kernel image" in caplog.text


def test_each_process_of_a_launch_touches_only_its_own_card(monkeypatch):
    current, tried = [0], []
    monkeypatch.setenv("ACCELERATE_USE_CPU", "false")
    monkeypatch.setenv("LOCAL_RANK", "3")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "set_device", current.append)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current[-1])
    monkeypatch.setattr(processes, "_cuda_works", lambda index: not tried.append(index))

    assert processes.default_device() == torch.device("cuda", 3) and tried == [3]


@pytest.mark.parametrize("method", METHODS)
def test_gradient_checkpointing_recomputes_the_same_step(method, monkeypatch):
    silence_gumbel_noise(monkeypatch.setattr)
    calls = []
    count = torch.nn.modules.module.register_module_forward_pre_hook(lambda *_: calls.append(1))
    try:
        wanted, plain = one_step(method), len(calls)
        found = one_step(method, gradient_checkpointing=True)
    finally:
        count.remove()

    torch.testing.assert_close(found, wanted, atol=1e-5, rtol=1e-5)
    assert len(calls) > 2 * plain


def test_workers_may_be_spawned(fit):
    """As under "spawn", a fork server's worker inherits nothing from this process, and is sent a pickle."""
    wanted, earlier = fit("full"), multiprocessing.get_start_method()
    multiprocessing.set_start_method(START_METHOD, force=True)
    try:
        assert fit("full", dataloader_num_workers=1) == wanted
    finally:
        multiprocessing.set_start_method(earlier, force=True)


def test_fitting_needs_no_gradients_from_its_caller(fit):
    wanted = fit("full")
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert fit("full") == wanted


def test_shared_batch_statistics_count_a_replayed_chunk_once():
    layer = torch.nn.SyncBatchNorm(2).train()
    layer(torch.ones(4, 2))
    mean = layer.running_mean.clone()

    with _running_statistics_kept(layer):
        layer(torch.ones(4, 2))

    assert layer.num_batches_tracked == 1 and torch.equal(layer.running_mean, mean) and mean.all()
