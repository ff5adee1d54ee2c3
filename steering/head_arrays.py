"""A model's clusters as arrays that can be rearranged, and then written back."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from contrasort.algorithms.prototypes import Prototypes
from contrasort.configuration.configuration_base import ContrasortConfig
from contrasort.configuration.configuration_clustering import ClusteringConfig
from contrasort.modeling.cluster_head import ClusterHead, Corrections
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.trainers.prototypes import read_prototypes, write_prototypes


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).cpu().numpy().copy()


@dataclass
class HeadArrays:
    """The contents of a `ClusterHead`, and what else a model holds for each cluster.

    Attributes:
        centres, gates: One linear score a row: its weights, then its word weights, then its bias.
        names: One a cluster; "" until it is named.
        sources: For each cluster, the model's cluster that it came from.
        corrections: A CPU copy of the head's stored corrections.
    """

    centres: np.ndarray
    owner: np.ndarray
    gates: np.ndarray
    gate_sides: np.ndarray
    prototypes: Prototypes
    names: list[str]
    sources: list[int]
    corrections: Corrections | None

    @classmethod
    def of(cls, model: ClusteringModel) -> "HeadArrays":
        head = model.head
        parts = (head.weight, head.word_weight, head.bias[:, None])
        scores = np.hstack([_array(part) for part in parts if part is not None])
        centres, gates = np.split(scores, [len(head.owner)])
        sides = np.zeros((len(centres), 0)) if head.gate_sides is None else _array(head.gate_sides)
        # Blank the default names ("cluster 3"), so that they are regenerated after renumbering.
        names = ["" if name == f"cluster {key}" else name for key, name in enumerate(model.config.names)]
        sources = list(range(len(names)))
        corrections = None if head.corrections is None else copy.deepcopy(head.corrections).cpu()
        prototypes = read_prototypes(head)
        return cls(centres, _array(head.owner), gates, sides, prototypes, names, sources, corrections)

    def add_cluster(self, centres: np.ndarray, gate_sides: np.ndarray, *, source: int) -> int:
        """Add a cluster of these `centres`, as yet without prototypes or a name, and return its id."""
        self.centres = np.vstack([self.centres, centres])
        self.gate_sides = np.vstack([self.gate_sides, gate_sides])
        self.owner = np.append(self.owner, [len(self.names)] * len(centres))
        self.names.append("")
        self.sources.append(source)
        return len(self.names) - 1

    def renumber(self, new_ids: np.ndarray) -> None:
        """Give cluster k the id `new_ids[k]`, or remove it if that is -1.

        Those that share an id merge, under the name of the first.
        """
        ids, firsts = np.unique(new_ids, return_index=True)
        self.owner, self.prototypes.owner = new_ids[self.owner], new_ids[self.prototypes.owner]
        kept, self.prototypes = self.owner >= 0, self.prototypes.take(self.prototypes.owner >= 0)
        self.centres, self.gate_sides, self.owner = (
            self.centres[kept],
            self.gate_sides[kept],
            self.owner[kept],
        )
        if (held := self.corrections) is not None:
            owner = torch.from_numpy(new_ids)[held.owner]
            held.hashes, held.owner = held.hashes[owner >= 0], owner[owner >= 0]
            self.corrections = held if len(held.owner) else None
        self.names = [self.names[first] for first in firsts[ids >= 0]]
        self.sources = [self.sources[first] for first in firsts[ids >= 0]]

    @torch.no_grad()
    def scores(
        self, model: ClusteringModel, features: np.ndarray, words: sparse.csr_matrix | None
    ) -> np.ndarray:
        """The logits that `model` would give adapted embeddings with this head, ignoring corrections."""
        head, terms = self._built(copy.copy(model.config)), None
        if words is not None:
            cells = words.tocoo()
            places = torch.from_numpy(np.stack([cells.row, cells.col]))
            terms = torch.sparse_coo_tensor(places, cells.data, cells.shape, check_invariants=True)
        return head.scores(torch.from_numpy(features), terms).numpy()

    def write(self, model: ClusteringModel) -> None:
        threshold = float(model.head.outlier_similarity)
        model.head = self._built(model.config).to(model.device)
        model.head.outlier_similarity.fill_(threshold)
        model.config.num_prototypes = write_prototypes(model.head, self.prototypes)
        model.inherit_clusters(torch.tensor(self.sources, device=model.device))

    def _built(self, config: ClusteringConfig) -> ClusterHead:
        """Update the sizes in `config`, and build a `ClusterHead` from these arrays."""
        config.num_clusters, config.num_centres = len(self.names), len(self.centres)
        config.num_gates = len(self.gates)
        # A review keeps a name such as "cluster 9" on a cluster whose id has changed, so it may be taken.
        spare = (
            name
            for key in range(len(self.names), 3 * len(self.names))
            if (name := f"cluster {key}") not in self.names
        )
        config.cluster_names = [
            name or (next(spare) if f"cluster {key}" in self.names else f"cluster {key}")
            for key, name in enumerate(self.names)
        ]
        config.num_corrections = 0 if self.corrections is None else len(self.corrections.owner)
        size = self.prototypes.means.shape[1]
        head, scores = ClusterHead(size, config), torch.from_numpy(np.vstack([self.centres, self.gates]))
        head.weight.copy_(scores[:, :size])
        head.bias.copy_(scores[:, -1])
        head.owner.copy_(torch.from_numpy(self.owner))
        if head.word_weight is not None:
            head.word_weight.copy_(scores[:, size:-1])
        if head.gate_sides is not None:
            head.gate_sides.copy_(torch.from_numpy(self.gate_sides))
        head.corrections = copy.deepcopy(self.corrections)
        return head


def training_run(config: ContrasortConfig) -> dict[str, Any]:
    """The config's training record, with defaults for a model that no recipe trained."""
    return {"preset": "unknown", "seed": 0, "losses": [], **(config.training_run or {})}


def record_changes(config: ContrasortConfig, counts: Mapping[str, int]) -> None:
    """Count the changes by kind for the model card, and drop the scores and levels that they invalidate."""
    run = config.training_run = training_run(config)
    for kind, count in counts.items():
        if count:
            settings, key = run.setdefault("settings", {}), f"{kind} after fitting"
            settings[key], run["scores"] = settings.get(key, 0) + count, {}
            if isinstance(config, ClusteringConfig):
                config.levels = None
            run.pop("test_scores", None)
