"""What both clustering recipes can be asked for."""

from dataclasses import dataclass

from contrasort.trainers.clustering.seeds import Seeds
from contrasort.trainers.settings import Settings


@dataclass(frozen=True, kw_only=True)
class ClusteringSettings(Settings):
    """Adds the clusters that are wanted.

    Args:
        num_clusters: None finds the number.
        seeds: Clusters that the user already knows of.
        keep_trained: Keep the fine-tuned model even if the label-free check prefers its start.
    """

    num_clusters: int | None = None
    seeds: Seeds | None = None
    keep_trained: bool = False
