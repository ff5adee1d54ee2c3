"""What the Contrastive Clustering recipe can be asked for."""

from dataclasses import dataclass

from contrasort.trainers.clustering.settings import ClusteringSettings

# The config values that the script takes as flags.
CONFIG_FLAGS = """objective entropy_weight instance_temperature cluster_temperature resnet_depth resnet_width
    small_stem image_size pooling augmented_views crop_scale flip_probability jitter_probability
    jitter_strength grey_probability blur_probability"""


@dataclass(frozen=True, kw_only=True)
class CCSettings(ClusteringSettings):
    """With the `paper` preset, no `encoder` means a new ResNet."""
