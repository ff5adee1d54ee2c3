"""The paper's augmentations, applied to a whole batch on the training device."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from contrasort.configuration.configuration_cc import ContrastiveClusteringConfig
from contrasort.modeling.modeling_image import ImageModel

_SMALL_SHARE = 3 / 8
_LEAST_PATCHES = 6


def small_side(model: ImageModel) -> int:
    """A side for views at a seventh of the cost, if the encoder reads any number of patches; or its own."""
    own, patch = model.config.image_size, getattr(model.encoder.config, "patch_size", None)
    if not isinstance(patch, int):
        return own
    side = min(own, patch * max(_LEAST_PATCHES, round(_SMALL_SHARE * own / patch)))
    try:
        with torch.no_grad():
            model.eval().embed(torch.zeros(1, 3, side, side, device=model.device))
    except (ValueError, RuntimeError):
        return own
    return side


class ImageViews:
    """Makes two views of each image, with the config's augmentations and the model's own normalisation.

    Args:
        processor: The model's image processor.
        side: That of the views, if not the model's own.
    """

    def __init__(self, config: ContrastiveClusteringConfig, processor: Any, side: int | None = None) -> None:
        self.size = side or config.image_size
        self.augmented_views = config.augmented_views
        self.augment = _augmentations(config, self.size)
        self.scale = 255 * processor.rescale_factor if processor.do_rescale else 255
        normalised = getattr(processor, "do_normalize", False)
        self.mean = torch.tensor(processor.image_mean if normalised else 0.0).view(-1, 1, 1)
        self.deviation = torch.tensor(processor.image_std if normalised else 1.0).view(-1, 1, 1)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> Tensor:
        """Map bytes, of any side, to (batch, 2, 3, size, size) pixel values.

        Args:
            images: (batch, 1, 3, side, side); or (batch, 2, …), where each view has an image of its own.
        """
        self.mean, self.deviation = self.mean.to(images.device), self.deviation.to(images.device)
        with torch.autocast(images.device.type, enabled=False):
            sources = (images.float() / 255).expand(-1, 2, -1, -1, -1).unbind(1)
            views = [self.augment(x) if view < self.augmented_views else x for view, x in enumerate(sources)]
            resized = torch.stack([self._resize(view) for view in views], dim=1)
            return (resized * self.scale - self.mean) / self.deviation

    def _resize(self, pixels: Tensor) -> Tensor:
        if pixels.shape[-1] == self.size:
            return pixels
        return F.interpolate(pixels, size=self.size, mode="bilinear", antialias=pixels.shape[-1] > self.size)


def _augmentations(config: ContrastiveClusteringConfig, size: int) -> nn.Sequential:
    from kornia import augmentation

    strength = config.jitter_strength
    steps: list[nn.Module] = []
    if config.crop_scale < 1:
        # Resampling crops the whole batch at once. The default slices it one image at a time.
        scale = (config.crop_scale, 1.0)
        steps.append(augmentation.RandomResizedCrop((size, size), scale=scale, cropping_mode="resample"))
    if config.flip_probability:
        steps.append(augmentation.RandomHorizontalFlip(p=config.flip_probability))
    if config.jitter_probability and strength:
        amounts = (0.8 * strength, 0.8 * strength, 0.8 * strength, 0.2 * strength)
        steps.append(augmentation.ColorJitter(*amounts, p=config.jitter_probability))
    if config.grey_probability:
        steps.append(augmentation.RandomGrayscale(p=config.grey_probability))
    if config.blur_probability:
        kernel = max(3, size // 10 | 1)  # The paper's 23 at 224 pixels.
        steps.append(
            augmentation.RandomGaussianBlur(
                kernel, (0.1, 2.0), border_type="replicate", p=config.blur_probability
            )
        )
    return nn.Sequential(*steps)
