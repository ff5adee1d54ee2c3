import os
import socket
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from safetensors.torch import load_file

from contrasort.inference.saving import load_model
from support.methods import METHODS, one_step, silence_gumbel_noise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs torch's CPU process groups")
CONFIGS = files("contrasort.trainers") / "launch_configs"


@pytest.fixture(scope="module")
def results(text_encoder, tmp_path_factory):
    """Two "machines" on the loopback address, with one CPU process each, started with the shipped config."""
    out = tmp_path_factory.mktemp("two-processes")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--config_file",
        CONFIGS / "several_machines.yaml",
    ]
    script = [Path(__file__).with_name("two_processes.py"), text_encoder, out]
    environment = os.environ | {
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
    }
    machines = [
        subprocess.Popen(
            [*launcher, f"--main_process_port={port}", f"--machine_rank={rank}", *script], env=environment
        )
        for rank in (0, 1)
    ]
    try:
        assert [machine.wait(timeout=600) for machine in machines] == [0, 0]
    finally:
        for machine in machines:
            machine.terminate()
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


def test_accelerate_reads_the_config_for_one_machine():
    config = load_config_from_file(str(CONFIGS / "one_machine.yaml"))
    assert (config.num_machines, config.distributed_type) == (1, "MULTI_GPU")
