import sys
from pathlib import Path

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file

from contrasort.inference.saving import load_model
from support.isolated import QUICK_START
from support.launching import CONFIGS, two_machines
from support.methods import METHODS, one_step, silence_gumbel_noise
from support.tiny_images import save_image_folder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs torch's CPU process groups")


@pytest.fixture(scope="module")
def results(text_encoder, image_encoder, tmp_path_factory):
    """What two processes have written. One launch serves every test, as it is slow to start."""
    out, script = tmp_path_factory.mktemp("two-processes"), Path(__file__).with_name("two_processes.py")
    save_image_folder(out / "photos")
    (out / "run.py").write_text(QUICK_START + script.read_text())
    with two_machines(
        "run.py", text_encoder, image_encoder, folder=out, PYTHONPATH=str(script.parents[1])
    ) as machines:
        for machine in machines:
            machine.finish()
    return out


@pytest.mark.parametrize("method", METHODS)
def test_two_processes_give_the_loss_and_gradients_of_the_joint_batch(results, method, monkeypatch):
    silence_gumbel_noise(monkeypatch.setattr)
    expected, files = one_step(method), list(results.glob(f"{method}-*.safetensors"))
    assert len(files) == 4  # Each process, with and without gradient caching.
    for file in files:
        torch.testing.assert_close(load_file(file), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["sccl-paper", "sccl-full", "hgclr-paper", "hgclr-full"])
def test_the_scripts_leave_a_model_that_predicts(results, name):
    model = load_model(results / name)
    assert model.config.training_run["hardware"].startswith("2 processes")
    assert 0 <= model.predict(["my kettle"])[0]["confidence"] <= 1


@pytest.mark.parametrize("preset", ["full", "paper"])
def test_two_processes_agree_on_the_image_model(results, preset):
    assert (results / f"cc-{preset}-0.json").read_text() == (results / f"cc-{preset}-1.json").read_text()


def test_accelerate_reads_the_config_for_one_machine():
    config = load_config_from_file(str(CONFIGS / "one_machine.yaml"))
    assert (config.num_machines, config.distributed_type) == (1, "MULTI_GPU")
