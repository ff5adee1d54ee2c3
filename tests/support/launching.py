"""`accelerate launch` with the shipped config: two "machines" on the loopback address."""

import socket
from contextlib import ExitStack, contextmanager
from importlib.resources import files

from support.isolated import Python

CONFIGS = files("contrasort.trainers") / "launch_configs"


@contextmanager
def two_machines(*script, folder, **environment):
    """The two launchers, each of which runs `script` in one CPU process of a new interpreter."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = ["-m", "accelerate.commands.launch", "--config_file", CONFIGS / "several_machines.yaml"]
    launcher.append(f"--main_process_port={port}")
    environment |= {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    with ExitStack() as stack:
        yield [
            stack.enter_context(
                Python(*launcher, f"--machine_rank={rank}", *script, folder=folder, **environment)
            )
            for rank in (0, 1)
        ]
