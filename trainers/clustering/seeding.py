"""Starts clusters from a few labelled rows or from names, and keeps those rows in them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from contrasort.algorithms.geometry import links, membership, smooth, unit
from contrasort.algorithms.partition import Partition, find_partition
from contrasort.configuration.errors import InputError
from contrasort.inference.cluster_answers import adapted, head_answers
from contrasort.inference.text_embedding import embed_tokens
from contrasort.modeling.modeling_clustering import ClusteringModel
from contrasort.trainers.clustering.names import set_names
from contrasort.trainers.clustering.pinning import pin_rows
from contrasort.trainers.clustering.result import TrainingLog
from contrasort.trainers.clustering.seeds import Seeds
from contrasort.trainers.clustering.state import FitState

_ANCHORS = 5
_MOST_NAME_ANCHORS = 50
_SPREADING_ROUNDS = 20
_KMEANS_ROUNDS = 15
# A found cluster belongs to the seeds if it holds them at this share of the density in their own clusters.
_COVERED = 0.35


@dataclass(frozen=True, eq=False)
class Seeding:
    """Seeds, by distinct item.

    Attributes:
        items, labels: The known items, and each one's index in `names`.
        name_vectors: The encoder's embedding of each name that has no known item, by its index.
    """

    names: list[str]
    items: np.ndarray
    labels: np.ndarray
    name_vectors: dict[int, np.ndarray]

    @classmethod
    def of(cls, seeds: Seeds, model: ClusteringModel, item_of_row: np.ndarray) -> "Seeding":
        """Copies of an item that are labelled differently take their commonest label."""
        seeds.check_rows(len(item_of_row))
        count, distinct = len(seeds.names), int(item_of_row.max()) + 1
        if count > distinct:
            raise InputError(
                f"{count} clusters are named, but the input has only {distinct} distinct items. Name fewer."
            )
        given = np.array(seeds.name_of_row, np.int64)
        rows = np.flatnonzero((given >= 0) & (item_of_row[: len(given)] >= 0))
        votes = sparse.csr_matrix((np.ones(len(rows)), (item_of_row[rows], given[rows])), (distinct, count))
        items = np.unique(item_of_row[rows])
        labels = np.asarray(votes[items].argmax(axis=1)).ravel() if len(items) else items
        bare = np.setdiff1d(np.arange(count), labels).tolist()
        if bare and not hasattr(model, "tokenize"):
            raise InputError(
                f"No readable image is labelled {seeds.names[bare[0]]!r} alone. Label another, or drop it."
            )
        texts = [seeds.names[label].replace("_", " ") for label in bare]
        vectors: Any = embed_tokens(model, model.tokenize(texts)) if bare else []
        return cls(seeds.names, items, labels, dict(zip(bare, vectors, strict=True)))

    def partition(
        self,
        embeddings: np.ndarray,
        words: sparse.csr_matrix | None,
        count: int | None,
        *,
        sample: np.ndarray,
        seed: int,
    ) -> tuple[Partition, tuple[np.ndarray, np.ndarray]]:
        """As `find_partition` on the items in `sample`, with a cluster for each name; and the anchors.

        Three partitions vote, as each errs in its own way: the one found without seeds, seeded k-means,
        and label propagation over the neighbour graph.
        """
        vectors, named = unit(embeddings), len(self.names)
        found = find_partition(embeddings, words, count, seed=seed)
        smoothed = smooth(vectors, found.neighbours)
        present = np.isin(self.items, sample)
        anchors, labels = np.searchsorted(sample, self.items[present]), self.labels[present]
        anchors, labels = self._with_names(vectors + smoothed, anchors, labels, max(found.count, named))
        seeds = sample[anchors], labels
        if count is None:
            count = int(np.clip(named + _count_unseeded(found, anchors, labels, named), 2, len(vectors)))
            found = find_partition(embeddings, words, count, seed=seed)
        clusters = np.argsort(_match(found.clusters[anchors], labels, count))[found.clusters]
        for extra in range(named, count):  # The clusters that no seed claims anchor themselves.
            members = np.setdiff1d(np.flatnonzero(clusters == extra), anchors)
            central = members[np.argsort(-vectors[members] @ vectors[members].sum(axis=0))[:_ANCHORS]]
            anchors, labels = np.append(anchors, central), np.append(labels, [extra] * len(central))
        labels = labels.astype(np.int64)
        grown = _seeded_kmeans(smoothed, anchors, labels, count)
        spread = _spread_labels(found.neighbours, anchors, labels, count, fallback=grown)
        clusters = np.where(clusters == grown, clusters, spread)
        clusters[anchors] = labels
        for empty in np.setdiff1d(np.arange(count), clusters):
            clusters[np.flatnonzero(clusters == np.bincount(clusters).argmax())[-1]] = empty
        return replace(found, clusters=clusters, alternatives={}), seeds

    def _with_names(
        self, vectors: np.ndarray, anchors: np.ndarray, labels: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Let each bare name choose the rows that are most like it, and not more like another name."""
        if not self.name_vectors:
            return anchors, labels
        similarity = vectors @ unit(np.stack(list(self.name_vectors.values()))).T
        similarity -= similarity.mean(axis=0)  # Centred, as a vague name is close to everything.
        similarity -= (similarity.max(axis=1, keepdims=True) - similarity) * 2
        share = int(np.clip(len(vectors) / count / 5, 1, _MOST_NAME_ANCHORS))
        for column, label in enumerate(self.name_vectors):
            order = np.argsort(-similarity[:, column])
            chosen = order[~np.isin(order, anchors)][:share]
            anchors, labels = np.append(anchors, chosen), np.append(labels, [label] * len(chosen))
        return anchors, labels.astype(np.int64)

    def _clusters_of_names(self, state: FitState) -> np.ndarray:
        assert state.anchors is not None
        items, labels = state.anchors
        words = None if state.words is None else state.words[items]
        clusters = head_answers(state.model, state.embeddings[items], words)[0]
        return _match(clusters, labels, state.model.config.num_clusters)[: len(self.names)]

    @torch.no_grad()
    def pin(self, state: FitState) -> None:
        """Adjust the model's head, so that the known items are in their own clusters."""
        if len(self.items):
            features = unit(adapted(state.model, state.embeddings[self.items]))
            words = None if state.words is None else state.words[self.items]
            every = unit(adapted(state.model, state.sample_embeddings))
            wanted = self._clusters_of_names(state)[self.labels]
            pin_rows(state.model.head, features, words, wanted, every, state.sample_words)

    def name(self, state: FitState, clusters: np.ndarray) -> FitState:
        """Give the model's seeded clusters their names, and check the known items' final `clusters`."""
        own = self._clusters_of_names(state)
        set_names(state.model.config, dict(zip(own.tolist(), self.names, strict=True)), firm=True)
        if astray := int((clusters[self.items] != own[self.labels]).sum()):
            state = state.with_warning(
                f"{astray:,} of the {len(self.items):,} known items are not in the cluster of their label. "
                "To learn from many labels, use `contrasort train`."
            )
        summary = f"{len(self.names)} clusters, {len(self.items)} labelled items"
        return state.with_log(TrainingLog(settings={"seeds": summary}))


def _match(clusters: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """A cluster of its own for each of `count` labels, holding as many of its rows as can be."""
    shared = np.zeros((count, count))
    np.add.at(shared, (labels, clusters), 1)
    return linear_sum_assignment(shared, maximize=True)[1]


def _count_unseeded(found: Partition, anchors: np.ndarray, labels: np.ndarray, named: int) -> int:
    """How many of the found clusters are about something that the seeds are not."""
    count = max(found.count, named)
    own = _match(found.clusters[anchors], labels, count)[:named]
    held, sizes = (np.bincount(part, minlength=count) for part in (found.clusters[anchors], found.clusters))
    unseeded = held < _COVERED * sizes * held[own].sum() / max(sizes[own].sum(), 1)
    claimed = own[held[own] > 0]
    return int(unseeded.sum() - unseeded[claimed].sum())


def _seeded_kmeans(vectors: np.ndarray, anchors: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    centres = membership(labels, count) @ vectors[anchors]
    for _ in range(_KMEANS_ROUNDS):
        clusters = (vectors @ unit(centres).T).argmax(axis=1)
        clusters[anchors] = labels
        centres = membership(clusters, count) @ vectors
    return clusters


def _spread_labels(
    neighbours: np.ndarray, anchors: np.ndarray, labels: np.ndarray, count: int, *, fallback: np.ndarray
) -> np.ndarray:
    """Poisson label propagation from the anchors.

    Rows that no anchor reaches keep their `fallback`.
    """
    size, graph = len(neighbours), links(neighbours)
    graph = graph + graph.T
    degrees = np.asarray(graph.sum(axis=1))
    sources = np.zeros((size, count), np.float32)
    sources[anchors, labels] = 1 / np.bincount(labels)[labels]
    sources[anchors] -= sources[anchors].mean(axis=0)
    levels = np.zeros_like(sources)
    for _ in range(_SPREADING_ROUNDS):
        levels = (sources + graph @ levels) / degrees
    return np.where(levels.any(axis=1), levels.argmax(axis=1), fallback)
