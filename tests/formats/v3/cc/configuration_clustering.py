"""What the text and image clustering configs share."""

from typing import Any

from .configuration_base import ContrasortConfig
from .errors import InputError


class ClusteringConfig(ContrasortConfig):
    """The clusters, and the shape of the head that assigns items to them.

    Args:
        num_clusters: The papers' K.
        cluster_names: One name a cluster. Without names, clusters are called by their number.
        descriptions, keywords: From a namer, keyed by cluster name.
        levels: `broad` maps clusters to groups in `of_cluster`. `fine` maps prototypes to groups in
            `of_prototype`, and groups to clusters in `owner`. Both have `names`, blank for unnamed groups.
        num_centres: The head's centres, if some cluster has several; 0 for one a cluster.
        num_gates: How many times a cluster was split after fitting.
        num_prototypes: How many mean vectors summarise the training items; 0 for one per cluster.
        num_corrections: How many items a user has put in a cluster.
        is_classifier: Whether the clusters are a user's categories, with paths for their names.
        normalize_head_input: Whether the head sees unit-length embeddings.
        adapter_size: The width of a residual layer on the embeddings, which models of format 1 may have.
    """

    num_clusters: int = 8
    cluster_names: list[str] | None = None
    descriptions: dict[str, str] | None = None
    keywords: dict[str, list[str]] | None = None
    levels: dict[str, dict[str, list[Any]]] | None = None
    num_centres: int = 0
    num_gates: int = 0
    num_prototypes: int = 0
    num_corrections: int = 0
    is_classifier: bool = False
    normalize_head_input: bool = False
    adapter_size: int = 0

    def check(self) -> None:
        super().check()
        if self.num_clusters < 2:
            raise InputError(f"num_clusters must be at least 2; got {self.num_clusters}.")
        if self.cluster_names is not None and len(self.cluster_names) != self.num_clusters:
            raise InputError(
                f"cluster_names must hold {self.num_clusters} names; got {len(self.cluster_names)}."
            )
        sizes = ("num_centres", "num_gates", "num_prototypes", "num_corrections", "adapter_size")
        self.require_positive(*sizes, or_zero=True)

    @property
    def names(self) -> list[str]:
        return self.cluster_names or [f"cluster {number}" for number in range(self.num_clusters)]
