"""The positive pairs of `full`: an item and a neighbour, or an item and one that the user has placed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from contrasort.algorithms.teaching import surest
from contrasort.inference.cluster_answers import head_chances
from contrasort.trainers.clustering.state import FitState

_NEAREST = 5
_CANDIDATES = 32
_NEIGHBOUR_TEMPERATURE = 0.2
_TAUGHT_TEMPERATURE = 0.1


@dataclass(frozen=True, eq=False)
class Pairs:
    """Items, each with the candidates for its partner.

    Attributes:
        items, candidates: (pairs,) and (pairs, k), as indices among all the items of the fit.
        shares: (pairs, clusters), if the user has taught. Pairs of one cluster are then positives too.
    """

    items: np.ndarray
    candidates: np.ndarray
    temperature: float
    shares: np.ndarray | None = None

    @classmethod
    def of_neighbours(cls, state: FitState) -> Self:
        """Neighbours in another cluster count too: they are what can mend a cluster."""
        nearest = state.partition.neighbours[:, :_NEAREST]
        return cls(state.sample, state.sample[nearest], _NEIGHBOUR_TEMPERATURE)

    @classmethod
    def of_teaching(cls, state: FitState, known: np.ndarray, labels: np.ndarray, *, seed: int) -> Self:
        """Each cluster's surest items, with its `known` ones; where it has none, with their neighbours."""
        generator, sample, present = np.random.default_rng(seed), state.sample, np.isin(known, state.sample)
        rows, labels = np.searchsorted(sample, known[present]), labels[present]
        shares = head_chances(state.model, state.sample_embeddings, state.sample_words, capped=False)
        shares[rows] = labels[:, None] == np.arange(shares.shape[1])
        clusters, chosen = shares.argmax(axis=1), np.sort(surest(shares, np.arange(len(sample))))
        nearest = state.partition.neighbours[chosen, :_NEAREST]
        nearest = np.where(clusters[nearest] == clusters[chosen, None], nearest, chosen[:, None])
        candidates = nearest[:, np.arange(_CANDIDATES) % nearest.shape[1]]
        for label in np.unique(labels):
            own = clusters[chosen] == label
            candidates[own] = generator.choice(rows[labels == label], (own.sum(), _CANDIDATES))
        return cls(sample[chosen], sample[candidates], _TAUGHT_TEMPERATURE, shares[chosen])

    def __len__(self) -> int:
        return len(self.items)

    def draw(self, places: Sequence[int]) -> np.ndarray:
        """(len(places), 2) items. The draw depends only on `places`, so a resumed run meets the same."""
        columns = np.random.default_rng(places).integers(self.candidates.shape[1], size=len(places))
        return np.column_stack([self.items[places], self.candidates[places, columns]])

    def loss_inputs(self, places: Sequence[int]) -> dict[str, Any]:
        """What a model's call needs, beside the views, to give the pair loss of these pairs."""
        shares = {} if self.shares is None else {"shares": torch.from_numpy(self.shares[places])}
        return {"pair_temperature": self.temperature, **shares}
