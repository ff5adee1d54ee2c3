"""Builds an image model: around a pretrained encoder, or around a new ResNet."""

from typing import Any

import torch
from transformers import AutoConfig

from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
from contrasort.configuration.errors import InputError
from contrasort.inference.encoders import encoder_errors
from contrasort.inference.sentence_models import first_module
from contrasort.modeling.modeling_cc import ContrastiveClusteringModel
from contrasort.runtime.processes import default_device

DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small"
_SCRATCH_ONLY = ("resnet_depth", "resnet_width", "small_stem")


def new_resnet_model(**config_values: Any) -> ContrastiveClusteringModel:
    """The paper's model: an untrained ResNet on images squashed to a square and scaled to [0, 1]."""
    from transformers import ViTImageProcessorPil

    config = ContrastiveClusteringConfig(**config_values)
    model = ContrastiveClusteringModel(config)
    size = {"height": config.image_size, "width": config.image_size}
    model.preprocessor = ViTImageProcessorPil(size=size, do_normalize=False)
    return model.to(default_device()).eval()


def load_image_model(name: str, **config_values: Any) -> ContrastiveClusteringModel:
    """A new model around the pretrained vision encoder `name`, on the default device.

    The encoder's own image processor sets the resolution, unless `config_values` has an `image_size`.
    """
    if given := [key for key in _SCRATCH_ONLY if config_values.get(key)]:
        raise InputError(
            f"{given[0]} shapes a ResNet that is trained from scratch. Use it with --preset paper and "
            "without --encoder."
        )
    with encoder_errors(name):
        source = first_module(name)
        own = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if own.model_type == "timm_wrapper" or not hasattr(
            getattr(own, "vision_config", own), "num_channels"
        ):
            raise InputError(
                f"{name!r} is a {own.model_type} model, not a transformers image encoder. "
                f"Choose one with --encoder, such as {DEFAULT_IMAGE_ENCODER}."
            )
        cls = ContrastiveClusteringModel
        processor = cls.load_preprocessor(source)
        return cls.from_parts(name, cls.load_encoder(source), processor, **config_values).to(default_device())


def freeze_unused(model: ContrastiveClusteringModel) -> None:
    """Freeze what an embedding does not depend on, such as a mask token. It breaks distributed training."""
    parameters = [parameter for parameter in model.encoder.parameters() if parameter.requires_grad]
    side = model.config.image_size
    with torch.enable_grad():
        embedding = model.eval().embed(torch.zeros(1, 3, side, side, device=model.device))
        gradients = torch.autograd.grad(embedding.sum(), parameters, allow_unused=True)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.requires_grad_(gradient is not None)
