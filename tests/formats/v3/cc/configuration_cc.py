"""The config of Contrastive Clustering (Li et al., AAAI 2021)."""

from typing import Any

from transformers import AutoConfig, PreTrainedConfig

from .configuration_clustering import ClusteringConfig
from .errors import InputError

OBJECTIVES = ("joint", "instance", "cluster")
ASSIGNMENTS = ("cluster_head", "instance_centres", "centres")
POOLINGS = ("cls", "cls_mean")
# Depth to the kind of block, and the number of blocks in each stage.
RESNETS = {
    10: ("basic", [1, 1, 1, 1]),
    18: ("basic", [2, 2, 2, 2]),
    34: ("basic", [3, 4, 6, 3]),
    50: ("bottleneck", [3, 4, 6, 3]),
}
_PROBABILITIES = ("flip_probability", "jitter_probability", "grey_probability", "blur_probability")


def resnet_config(*, depth: int, width: int) -> PreTrainedConfig:
    """A standard ResNet whose first stage has `width` channels."""
    if depth not in RESNETS:
        raise InputError(f"resnet_depth must be one of {', '.join(map(str, RESNETS))}; got {depth}.")
    if width < 1:
        raise InputError(f"resnet_width must be above 0; got {width}.")
    block, depths = RESNETS[depth]
    first = width * (4 if block == "bottleneck" else 1)
    sizes = [first * 2**stage for stage in range(len(depths))]
    return AutoConfig.for_model(
        "resnet", embedding_size=width, hidden_sizes=sizes, depths=depths, layer_type=block
    )


class ContrastiveClusteringConfig(ClusteringConfig):
    """Shape, objective and views of a Contrastive Clustering model. The defaults are the paper's.

    Args:
        resnet_depth: 10, 18, 34 or 50, for the ResNet that is built when there is no `encoder_config`.
        resnet_width: The channels in its first stage.
        small_stem: Begin a ResNet with a 3x3 convolution of stride 1 and no max-pool, for small images.
        image_size: The side, in pixels, of what the encoder sees.
        pooling: `cls` is the encoder's own summary of an image: its class token or pooled features.
            `cls_mean` joins that to the mean of its patches.
        encoder_width: The width of that summary, for an encoder whose config does not give it.
        objective: `joint` trains both heads. The ablations are the `instance` or `cluster` head alone.
        assignment: What answers. `cluster_head` is the paper's argmax Y, `instance_centres` is k-means on
            Z, and `centres` is the head that is fitted on embeddings, as for texts. By default, whichever
            of the first two the objective trains.
        instance_temperature, cluster_temperature: The two losses' tau.
        entropy_weight: The weight of the term that keeps clusters from emptying.
        projection_size: The width of Z.
        augmented_views: How many of the two views are augmented; 1 and 0 are ablations.
        crop_scale: The least share of the area that a random crop keeps; 1 for no cropping.
        jitter_strength: The paper's s.
        flip_probability, jitter_probability, grey_probability, blur_probability: For each view.
    """

    model_type = "contrastive-clustering"

    num_clusters: int = 10
    resnet_depth: int = 34
    resnet_width: int = 64
    small_stem: bool = False
    image_size: int = 224
    pooling: str = "cls"
    encoder_width: int | None = None
    objective: str = "joint"
    assignment: str | None = None
    instance_temperature: float = 0.5
    cluster_temperature: float = 1.0
    entropy_weight: float = 1.0
    projection_size: int = 128
    augmented_views: int = 2
    crop_scale: float = 0.08
    flip_probability: float = 0.5
    jitter_probability: float = 0.8
    jitter_strength: float = 0.5
    grey_probability: float = 0.2
    blur_probability: float = 0.0

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config = resnet_config(depth=self.resnet_depth, width=self.resnet_width)
        if self.assignment is None:
            self.assignment = "instance_centres" if self.objective == "instance" else "cluster_head"
        super().__post_init__(**kwargs)

    def check(self) -> None:
        super().check()
        self.require_choice("objective", OBJECTIVES)
        self.require_choice("assignment", ASSIGNMENTS)
        self.require_choice("pooling", POOLINGS)
        self.require_positive("image_size", "instance_temperature", "cluster_temperature", "projection_size")
        self.require_positive("crop_scale")
        self.require_positive("entropy_weight", or_zero=True)
        limits = {"crop_scale": 1, "jitter_strength": 1.25, **dict.fromkeys(_PROBABILITIES, 1)}
        for name, limit in limits.items():
            if not 0 <= getattr(self, name) <= limit:
                raise InputError(f"{name} must be from 0 to {limit}; got {getattr(self, name)}.")
        if self.augmented_views not in (0, 1, 2):
            raise InputError(f"augmented_views must be 0, 1 or 2; got {self.augmented_views}.")
        if (self.objective, self.assignment) in (
            ("instance", "cluster_head"),
            ("cluster", "instance_centres"),
        ):
            raise InputError(
                f"The objective {self.objective!r} builds no head for the assignment {self.assignment!r}."
            )
        if self.small_stem and self.encoder_config.model_type != "resnet":
            raise InputError(f"small_stem needs a ResNet; the encoder is {self.encoder_config.model_type}.")

    @property
    def pooled_size(self) -> int:
        return (self.encoder_width or super().pooled_size) * (2 if self.pooling == "cls_mean" else 1)
