"""The config of SCCL (Zhang et al., NAACL 2021)."""

from .configuration_base import TextConfig
from .configuration_clustering import ClusteringConfig

OBJECTIVES = ("joint", "instance", "clustering", "sequential")


class SCCLConfig(ClusteringConfig, TextConfig):
    """Shape and objective of an SCCL model. The defaults are those of the authors' release.

    Args:
        objective: `joint` trains both losses together. The ablations are `instance` or `clustering` alone,
            and `sequential`: the first, then the second from fresh centroids.
        instance_weight: The weight of the instance loss; the release's eta.
        clustering_weight: The weight of the clustering loss.
        consistency_weight: The weight of KL(q0 || q1) + KL(q0 || q2), an option of the first release.
        temperature: The instance loss's tau.
        alpha: The degrees of freedom of the Student-t assignment.
        projection_size: The width of the space in which the instance loss compares views.
    """

    model_type = "sccl"

    max_length: int = 32
    objective: str = "joint"
    instance_weight: float = 10.0
    clustering_weight: float = 1.0
    consistency_weight: float = 0.0
    temperature: float = 0.5
    alpha: float = 1.0
    projection_size: int = 128

    def check(self) -> None:
        super().check()
        self.require_choice("objective", OBJECTIVES)
        self.require_positive("temperature", "alpha", "projection_size")
        self.require_positive("instance_weight", "clustering_weight", "consistency_weight", or_zero=True)
