"""The one table of the methods. It holds names only, so reading it imports nothing."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Method:
    """What differs between the methods outside their own folders.

    Attributes:
        name: The suffix of its `configuration_*`, `modeling_*` and `train_*` files, and its card's template.
        config, model, estimator: The names of its classes.
        task: What the card calls its job.
        clusters: Whether it finds clusters, and not a taxonomy's categories.
        card_settings: The config values that the card lists.
    """

    name: str
    config: str
    model: str
    estimator: str
    task: str
    clusters: bool = True
    takes_images: bool = False
    card_settings: str

    @property
    def config_module(self) -> str:
        return f"contrasort.configuration.configuration_{self.name}"

    @property
    def model_module(self) -> str:
        return f"contrasort.modeling.modeling_{self.name}"


# By `model_type`.
METHODS = {
    "sccl": Method(
        name="sccl",
        config="SCCLConfig",
        model="SCCLModel",
        estimator="TextClusterer",
        task="Text clustering",
        card_settings="objective instance_weight clustering_weight temperature alpha pooling max_length",
    ),
    "hgclr": Method(
        name="hgclr",
        config="HGCLRConfig",
        model="HGCLRForHierarchicalClassification",
        estimator="HierarchicalClassifier",
        task="Hierarchical classification",
        clusters=False,
        card_settings="head decoding positives graph_encoder contrastive_weight keep_threshold pooling "
        "max_length",
    ),
    "contrastive-clustering": Method(
        name="cc",
        config="ContrastiveClusteringConfig",
        model="ContrastiveClusteringModel",
        estimator="ImageClusterer",
        task="Image clustering",
        takes_images=True,
        card_settings="objective assignment instance_temperature cluster_temperature entropy_weight pooling "
        "image_size",
    ),
}
