"""What each process of `test_distributed.py` runs."""

import gc
import json
import sys
from pathlib import Path

import torch
from accelerate import PartialState
from safetensors.torch import save_file

from contrasort.files.images import read_images
from contrasort.inference.backbones import freeze_unused, load_image_model
from contrasort.modeling.modeling_base import ContrasortModel
from contrasort.trainers import train_hgclr, train_sccl
from contrasort.trainers.cc.recipe import fit_cc
from contrasort.trainers.cc.settings import CCSettings
from support.methods import METHODS, one_step, silence_gumbel_noise
from support.tiny_images import TINY_RESNET

gc.freeze()  # Or each `Trainer.train` walks all that was imported.
encoder, image_encoder, out = *sys.argv[1:], Path.cwd()

# The gradients of one joint batch of images are taken before the processes join up.
torch.manual_seed(0)
model, pixels = load_image_model(image_encoder, num_clusters=3), torch.randn(8, 2, 3, 16, 16)
freeze_unused(model)
trained = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
loss = model(pixel_values=pixels).loss
expected = torch.autograd.grad(loss, trained)

state = PartialState(cpu=True)
assert state.num_processes == 2
parallel = torch.nn.parallel.DistributedDataParallel(model)
shared = parallel(pixel_values=pixels.chunk(2)[state.process_index]).loss
shared.backward()
torch.testing.assert_close([shared, *(p.grad for p in trained)], [loss, *expected], atol=1e-5, rtol=1e-4)

images = [*read_images(out / "photos").images, b"junk"]
for preset, options in (("full", {"encoder": image_encoder}), ("paper", {"config": TINY_RESNET})):
    options |= {"num_clusters": 3, "keep_trained": True, "training": {"max_steps": 3}}
    fit = fit_cc(images, CCSettings(preset=preset, **options), unlabelled=images[:20])
    alone = [answer["confidence"] for answer in fit.model.predict(images[:-1])]
    assert list(fit.inputs.reasons) == [36]
    assert abs(fit.confidence - alone).max() < 2e-3
    weights = sum(tensor.double().sum().item() for tensor in fit.model.state_dict().values())
    (out / f"cc-{preset}-{state.process_index}.json").write_text(json.dumps([weights, fit.clusters.tolist()]))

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
