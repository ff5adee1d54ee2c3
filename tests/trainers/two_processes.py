"""What each process of `test_distributed.py` runs."""

import sys
from pathlib import Path

import torch
from accelerate import PartialState
from safetensors.torch import save_file

from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.trainers import train_hgclr, train_sccl
from support.methods import METHODS, one_step, silence_gumbel_noise

encoder, out = sys.argv[1], Path(sys.argv[2])
state = PartialState(cpu=True)
assert state.num_processes == 2

save = ContrasortModel.save_pretrained


def save_in_the_main_process_only(*args, **kwargs):
    assert state.is_main_process
    save(*args, **kwargs)


ContrasortModel.save_pretrained = save_in_the_main_process_only
for script in (train_sccl, train_hgclr):
    for preset in ("paper", "full"):
        folder = out / f"{script.__name__.rpartition('_')[2]}-{preset}"
        flags = ["--encoder", encoder, "--preset", preset, "--max_steps", "2", "--max_length", "12"]
        assert script.main([*flags, "--output_dir", str(folder)]) == 0

silence_gumbel_noise()
for method in METHODS:
    for chunk_size in (None, 3):
        result = one_step(method, processes=2, chunk_size=chunk_size)
        save_file(result, out / f"{method}-{chunk_size}-{torch.distributed.get_rank()}.safetensors")
